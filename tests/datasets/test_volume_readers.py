import nibabel
import numpy as np
import pytest

from edcp.datasets.manifests.splits import Split, split_cases
from edcp.datasets.sources import Source
from edcp.errors import InputError

TUMOUR = np.resize(np.uint8([0, 1, 2, 4]), (4, 4, 4))
OLD, NEW = ("_t1", "_t1ce", "_t2", "_flair"), ("-t1n", "-t1c", "-t2w", "-t2f")


def labels_of(case):
    return np.asarray(nibabel.load(case.mask).dataobj)


@pytest.fixture
def visit(tmp_path, save, noise):
    def write(name, endings=OLD, labels=TUMOUR, suffix=".nii.gz", mask=None, parent="set"):
        for ending in endings:
            save(f"{parent}/{name}/{name}{ending}{suffix}", noise(4, 4, 4).astype(np.int16) * 128)
        if labels is not None:
            save(f"{parent}/{name}/{mask or name + endings[0][0] + 'seg'}{suffix}", labels)
        return Source(layout="brats", path=tmp_path / "set")

    return write


@pytest.mark.parametrize(
    ("name", "endings", "labels"),
    [
        ("Brats18_TCIA01_201_1", OLD, TUMOUR),
        ("BraTS20_Training_001", OLD, TUMOUR.astype(np.int16)),
        ("BraTS2021_00002", OLD, TUMOUR.astype(np.float32)),
        ("BraTS-GLI-00002-000", NEW, TUMOUR.clip(0, 3)),
    ],
)
def test_each_brats_release_gives_four_domains_and_one_labelling(visit, build, name, endings, labels):
    cases = build("brats", visit(name, endings, labels))
    assert [case.domain for case in cases] == ["T1", "T1ce", "T2", "FLAIR"]
    assert [case.image.name for case in cases] == [f"{name}{ending}.nii.gz" for ending in endings]
    assert len({case.patient for case in cases}) == 1
    assert all(np.array_equal(labels_of(case), TUMOUR) for case in cases)


def test_kaggles_copy_with_its_odd_mask_and_unlabelled_folder(visit, build):
    visit("BraTS20_Validation_001", labels=None, suffix=".nii", parent="set/BraTS2020_ValidationData")
    visit("BraTS20_Training_001", labels=TUMOUR.clip(0, 2), suffix=".nii")
    cases = build("brats", visit("BraTS20_Training_355", suffix=".nii", mask="W39_1998.09.19_Segm"))
    assert {case.mask.name for case in cases} == {"BraTS20_Training_001_seg.nii", "W39_1998.09.19_Segm.nii"}


def test_two_visits_are_one_patient(visit, build):
    visit("BraTS-GLI-00002-000", NEW, TUMOUR.clip(0, 3))
    cases = build("brats", visit("BraTS-GLI-00002-001", NEW, TUMOUR.clip(0, 3)))
    assert [case.patient for case in cases] == ["BraTS-GLI-00002"] * 8


def test_faults_of_brats_are_listed_together(visit, build):
    visit("Brats18_a_1", labels=TUMOUR.clip(0, 3))
    visit("Brats18-00002-000", NEW, TUMOUR)
    visit("Brats18_b_1", OLD[1:])
    with pytest.raises(InputError, match="4 problems") as error:
        build("brats", visit("Brats18_c_1", labels=None))
    for cause in ("unknown labels 3", "unknown labels 4", "b_1_t1.nii.gz: no such", "c_1_seg.nii.gz: no such"):
        assert cause in str(error.value)


@pytest.fixture
def heart(tmp_path, save, noise):
    def write(name, values=(820, 420, 500, 205, 550, 600, 850), affine=None, stray=0):
        labels = np.zeros((8, 5, 5), np.int16)
        labels[:7, 2, 2], labels[7, 4, 4] = values, stray
        save(f"set/{name[:-5]}/{name}_image.nii.gz", noise(8, 5, 5), affine)
        save(f"set/{name[:-5]}/{name}_label.nii.gz", labels, affine)
        return Source(layout="mmwhs", path=tmp_path / "set")

    return write


def test_mmwhs_keeps_four_structures_on_the_scans_own_grid(heart, save, noise, build):
    sagittal = np.array([[0, 0, 2, 5], [-1, 0, 0, 6], [0, 1, 0, 7], [0, 0, 0, 1]])
    save("set/ct_test/ct_test_2001_image.nii.gz", noise(8, 5, 5))
    heart("ct_train_1001")
    heart("mr_train_1002", stray=500)
    cases = build("heart", heart("mr_train_1010", (820, 421, 500, 205, 550, 600, 850), sagittal))
    assert [case.domain for case in cases] == ["CT", "MR", "MR"]
    for case in cases:
        assert labels_of(case)[:, 2, 2].tolist() == [1, 2, 3, 4, 0, 0, 0, 0]
        assert np.count_nonzero(labels_of(case)) == 4
    assert np.array_equal(nibabel.load(cases[2].mask).affine, sagittal)


def test_mmwhs_refuses_an_unknown_label(heart, build):
    with pytest.raises(InputError, match="unknown labels 422"):
        build("heart", heart("ct_train_1001", (820, 422, 500, 205, 550, 600, 850)))


def test_mmwhs_twins_stay_on_one_side(heart, build):
    for number in (1001, 1002, 1003, 1005, 1012):
        heart(f"ct_train_{number}")
    cases = build("heart", heart("ct_train_1020"))
    for seed in range(20):
        for names in split_cases(cases, Split(seed=seed))["CT"].values():
            numbers = {name[-4:] for name in names}
            assert ("1001" in numbers, "1005" in numbers) == ("1020" in numbers, "1012" in numbers)


def test_brats_leaves_other_sets_and_never_mixes_releases(tmp_path, save, noise, build):
    def visit(name):
        for sequence in ("t1", "t1ce", "t2", "flair"):
            save(f"set/{name}/{name}_{sequence}.nii.gz", noise(4, 4, 4))
        save(f"set/{name}/{name}_seg.nii.gz", np.resize(np.uint8([0, 1, 2, 4]), (4, 4, 4)))

    def patients(**options):
        return {case.patient for case in build("brats", Source(layout="brats", path=tmp_path / "set", **options))}

    visit("clinic_01")
    assert patients() == {"clinic_01"}
    visit("BraTS20_Training_001")
    assert patients() == {"BraTS20_Training_001"}
    visit("Brats18_CBICA_1")
    assert patients(exclude=["*Brats18*"]) == {"BraTS20_Training_001"}
    with pytest.raises(InputError, match="BRATS18 and BRATS20"):
        patients()
