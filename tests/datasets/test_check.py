import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edcp.cli.main import app
from edcp.datasets.build import checked_cases
from edcp.datasets.check import find_problems
from edcp.datasets.sources import Source
from edcp.errors import InputError
from edcp.tasks import TASKS


@pytest.fixture
def manifest(tmp_path):
    def write(*rows, header="image,mask,domain"):
        (tmp_path / "cases.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "cases.csv"

    return write


@pytest.fixture
def eyes(save, noise, disc):
    """Rows of ten sound cases, with masks as in the VPTTA archive."""
    for n in range(10):
        save(f"i{n}.png", noise(48, 48, 3))
        save(f"m{n}.png", np.uint8([255, 128, 0])[disc])
    return [f"i{n}.png,m{n}.png,{'AB'[n % 2]}" for n in range(10)]


@pytest.mark.parametrize("options", [[], ["--task", "fundus"], ["--task", "fundus", "--encoding", "vptta"]])
def test_every_problem_is_listed_in_one_pass(tmp_path, eyes, manifest, save, noise, disc, options):
    (tmp_path / "i0.png").unlink()
    (tmp_path / "m0.png").write_text("not a picture")
    save("i1.png", noise(40, 48, 3))
    save("m1.png", np.uint8([255, 128, 77])[disc])
    save("m3.png", np.uint8([0, 255, 128])[disc])
    save("copy.bmp", np.asarray(Image.open(tmp_path / "i4.png")))
    save("other.png", noise(48, 48, 3))
    path = manifest(*eyes, eyes[5], "copy.bmp,m4.png,B", "other.png,m6.png,A", "x.png,,A")
    result = CliRunner().invoke(app, ["check", str(path), *options])
    expected = [
        "line 15: no mask",
        "i0.png: no such file",
        "m0.png: the file is truncated, or is not a picture",
        "i1.png: the mask is 48x48, but its image is 40x48",
        "m1.png: unknown labels 77",
        "m3.png: wrong mask encoding",
        "i5.png: duplicate, listed",
        "copy.bmp: duplicate, with the same pixels",
        "m6.png: duplicate, the mask of both",
        "Problems: 9.",
    ]
    assert [text for text in expected if text not in result.stdout] == []
    assert result.exit_code == 1


def test_sound_manifest_passes_and_nothing_is_written(tmp_path, eyes, manifest):
    path = manifest(*eyes)
    before = set(tmp_path.iterdir())
    result = CliRunner().invoke(app, ["check", str(path)])
    assert (result.exit_code, result.stdout) == (0, "Cases: 10 (A 5, B 5). Patients: 10. Problems: 0.\n")
    assert "encoding vptta" in result.stderr
    assert set(tmp_path.iterdir()) == before


def test_checked_cases_have_canonical_masks(tmp_path, eyes, manifest, disc):
    cases = checked_cases(manifest(*eyes), TASKS["fundus"], tmp_path / "converted", domain="B")
    assert [case.name for case in cases] == [f"B-i{n}" for n in (1, 3, 5, 7, 9)]
    assert all(np.array_equal(Image.open(case.mask), disc) for case in cases)
    with pytest.raises(InputError, match="10 problems"):
        checked_cases(manifest(*eyes), TASKS["fundus"], tmp_path / "converted", encoding="riga")
    with pytest.raises(InputError, match="no domain 'Z', only A, B"):
        checked_cases(manifest(*eyes), TASKS["fundus"], tmp_path / "converted", domain="Z")


def test_volumes_are_checked_for_affine_labels_and_leaks(manifest, save, noise):
    labels = np.resize(np.uint8([0, 1, 2, 4]), (4, 4, 4))
    for name in "abcd":
        save(f"{name}.nii", noise(4, 4, 4), np.diag([1, 1, 2 if name == "a" else 1, 1]))
    save("nan.nii", np.full((4, 4, 4), np.nan, np.float32))
    for name, values in {"m": labels, "n": labels.clip(0, 3), "o": labels}.items():
        save(f"{name}.nii", values)
    rows = "a.nii,m.nii,T1,1", "b.nii,m.nii,T2,1", "c.nii,m.nii,T3,2", "d.nii,n.nii,T1,3", "nan.nii,o.nii,T1,4"
    problems = find_problems(manifest(*rows, header="image,mask,domain,patient"), TASKS["brats"])
    for problem, cause in zip(problems, ("affine", "unknown labels 3", "non-finite", "patients 1 and 2"), strict=True):
        assert cause in problem


def test_users_own_task_is_checked_by_its_file(tmp_path, manifest, save, noise):
    save("i.png", noise(8, 8))
    save("m.png", np.eye(8, dtype=np.uint8) * 9)
    (tmp_path / "task.yaml").write_text("regions: {a: [9], b: [3]}\npreprocessing: {size: [32, 32]}")
    command = ["check", str(manifest("i.png,m.png,A"))]
    assert "labels are not checked" in CliRunner().invoke(app, command).stderr
    result = CliRunner().invoke(app, [*command, "--task", str(tmp_path / "task.yaml")])
    assert "no mask shows the region b" in result.stdout


def test_built_manifest_changes_with_the_content_of_one_case(eyes, manifest, build, save, noise):
    source = Source(path=manifest(*eyes), exclude=("*-i9",))
    before = build("fundus", source)
    save("i2.png", noise(48, 48, 3))
    assert len(before) == 9
    assert [case.name for case in set(build("fundus", source)) - set(before)] == ["A-i2"]
    with pytest.raises(InputError, match="duplicate"):
        build("fundus", Source(path=manifest(*eyes, eyes[0])))
