import pytest
import yaml

from edcp.errors import InputError
from edcp.tasks import TASKS, load_task

LIVER = {"regions": {"liver": [1, 2], "lesion": [2]}, "preprocessing": {"size": [64, 64]}}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_the_same_by_name_and_as_a_file(tmp_path, name):
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(TASKS[name].model_dump(mode="json"), sort_keys=False))
    assert load_task(tmp_path / "task.yaml") == load_task(name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"activation": "softmax"}, "cannot share a label"),
        ({"regions": {"=SUM(A1)": [1]}}, "region name"),
        ({"regions": {"liver": [0]}}, "regions.liver.0"),
        ({"regions": {"liver": []}}, "regions.liver"),
        ({"network": "unet3d"}, "cannot take the layout 'picture'"),
        ({"norm": "instance"}, "needs the network 'small-unet'"),
        ({"mirror": [2]}, "axes 0 to 1"),
        ({"mirror": [1, 1]}, "at most once"),
        ({"average_mirrors": True}, "needs the axes"),
        ({"windows": {"size": [8, 8, 8]}}, "windows.size needs 2"),
        ({"preprocessing": {"spacing": [1, 1]}}, "need the layout"),
        ({"preprocessing": {"layout": "volume", "spacing": [1, 1]}}, "spacing needs 3"),
        ({"preprocessing": {"layout": "volume", "axes": "RLS"}}, "such as RAS"),
        ({"preprocessing": {"channel_names": ["t1", "T1"]}}, "twice"),
        ({"preprocessing": {"nonzero": True}}, "z-score"),
        ({"score_per_slice": True}, "needs the layout"),
        ({"preprocessing": {"size": [8, 8, 8]}}, "size needs 2"),
        ({"preprocessing": {"size": [8, 8], "sise": 1}}, "preprocessing.sise"),
        ({"preprocessing": {"size": [8, 8], "window": [0, 1]}}, "go together"),
        ({"preprocessing": {"size": [8, 8], "intensity": "mean-std", "mean": [0], "std": [1]}}, "each channel"),
    ],
)
def test_a_wrong_task_is_refused_with_its_cause(tmp_path, change, cause):
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(LIVER | change))
    with pytest.raises(InputError, match=cause):
        load_task(tmp_path / "task.yaml")


@pytest.mark.parametrize("regions", ["regions: {a: [1]}\nregions: {b: [2]}", "regions:\n  a: [1]\n  a: [2]"])
def test_a_repeated_key_is_refused(tmp_path, regions):
    (tmp_path / "task.yaml").write_text(f"{regions}\npreprocessing: {{size: [8, 8]}}")
    with pytest.raises(InputError, match=r"task\.yaml.*duplicate key"):
        load_task(tmp_path / "task.yaml")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="fundus, brats"):
        load_task("fundis")


def test_a_lone_label_needs_no_brackets_and_preprocessing_has_its_defaults(tmp_path):
    (tmp_path / "task.yaml").write_text("regions: {liver: 1}")
    task = load_task(str(tmp_path / "task.yaml"))
    assert (task.regions, task.preprocessing.layout) == ({"liver": (1,)}, "picture")


@pytest.mark.parametrize(
    ("preprocessing", "advice"),
    [
        ({"intensity": "percentile", "percentile": 0.995}, "write 99.5"),
        ({"clip_top": 0.98}, "write 0.02"),
        ({"intensity": "mean-std", "mean": [123.7, 116.3, 103.5], "std": [58.4, 57.1, 57.4]}, "divide both by 255"),
    ],
)
def test_a_value_in_the_wrong_unit_is_refused(tmp_path, preprocessing, advice):
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(LIVER | {"preprocessing": preprocessing}))
    with pytest.raises(InputError, match=advice):
        load_task(tmp_path / "task.yaml")
