import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from edcp.errors import InputError
from edcp.imaging.read import read_scan
from edcp.segmenting.inputs import find_inputs
from tests.imaging.dicom.made import CORONAL, PLANES, enhanced, grouped, image, item, planes_of, save, slices

SCREEN = uid.SecondaryCaptureImageStorage
NO_SCANS = {
    "marked localizer": slices(PLANES[:1], directions=CORONAL, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[0],
    "unmarked localizer": slices(PLANES[:1], directions=CORONAL)[0],
    "report": image(None, uid.XRayRadiationDoseSRStorage),
    "contours": image(None, uid.RTStructureSetStorage),
    "segmentation": slices(PLANES[:1], kind=uid.SegmentationStorage)[0],
    "dose grid": slices(PLANES[:1], kind=uid.RTDoseStorage)[0],
    "private": image(None, "1.3.12.2.1107.5.9.1"),
    "no position": image(PLANES[0], ImageType=["DERIVED", "SECONDARY"]),
    "saved screen": image(PLANES[0], SCREEN, Modality="CT", SeriesInstanceUID="9", ImageType=["", "", "SCREEN SAVE"]),
    "dose screen": image(PLANES[0], SCREEN, Modality="CT", SeriesInstanceUID="9", SeriesDescription="Dose Report"),
}


@pytest.mark.parametrize("name", NO_SCANS)
def test_what_is_no_scan_is_set_aside_and_the_series_keeps_its_uid(tmp_path, name):
    save([NO_SCANS[name], *slices()], tmp_path)
    [series], aside = grouped(tmp_path)
    assert (series.key, list(aside), aside["IM0"].is_fault) == ("1.2.3", ["IM0"], False)
    np.testing.assert_array_equal(read_scan(tmp_path).array.T, PLANES[:5])


def test_an_index_a_copy_and_an_empty_note_are_no_faults(tmp_path):
    FileSet().write(tmp_path)
    first, *_ = save(slices(), tmp_path)
    (tmp_path / "IM0 (1)").write_bytes(first.read_bytes())
    (tmp_path / "DONE").touch()
    [series], aside = grouped(tmp_path)
    assert {name: file.is_fault for name, file in aside.items()} == {"DICOMDIR": False, "DONE": False, "IM0 (1)": False}
    np.testing.assert_array_equal(planes_of(series), PLANES[:5])


@pytest.mark.parametrize("keyword", ["EchoTime", "AcquisitionNumber", "PatientID"])
def test_another_scan_that_reuses_the_uids_is_no_copy(tmp_path, keyword):
    first, second = slices(**{keyword: "1"}), slices(**{keyword: "2"})
    for one, other in zip(first, second, strict=True):
        other.SOPInstanceUID = one.SOPInstanceUID
    save(first + second, tmp_path)
    series, aside = grouped(tmp_path)
    assert ([len(one.files) for one in series], aside) == ([5, 5], {})


def test_a_series_is_named_after_its_folder_and_a_single_file_after_itself(tmp_path):
    save(slices(EchoTime=2) + slices(EchoTime=4, first_number=6), tmp_path / "t1")
    save([image(PLANES[0]), *slices(PLANES[:1], SeriesInstanceUID="1.2.4")], tmp_path / "others", "eye{}.DCM")
    inputs = find_inputs([tmp_path], lambda _: "")
    assert [item.name for item in inputs] == ["others/eye0", "others/eye1", "t1_echo-1", "t1_echo-2"]


def test_a_three_plane_localizer_is_known_by_its_name(tmp_path):
    save(slices(SeriesDescription="3-pl Loc") + slices(directions=CORONAL, SeriesDescription="3-pl Loc"), tmp_path)
    series, aside = grouped(tmp_path)
    assert (len(series), len(aside)) == (0, 10)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("echo", {"EchoTime": 2.4}, {"EchoTime": 4.8}),
        ("type", {"ImageType": ["ORIGINAL", "PRIMARY", "M"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        ("time", {"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2}),
        ("acquisition", {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
        ("acquisition", {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2, "heights": [1, 3, 5, 7, 9]}),
        ("acquisition", {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2, "heights": [4.3, 6.3, 8.3, 10.3, 12.3]}),
        ("stack", {}, {"directions": CORONAL}),
        ("stack", {"PatientID": "a"}, {"PatientID": "b", "heights": range(10, 20, 2)}),
        ("volume", {}, {}),
    ],
)
def test_each_acquisition_of_a_series_is_a_scan(tmp_path, name, first, second):
    files = slices(**first) + slices(PLANES[5:10], first_number=6, **second)
    save([files[index] for index in np.random.default_rng(0).permutation(10)], tmp_path)
    series = sorted(grouped(tmp_path)[0], key=lambda one: one.key)
    assert [one.key for one in series] == [f"1.2.3_{name}-1", f"1.2.3_{name}-2"]
    np.testing.assert_array_equal(np.concatenate([planes_of(one) for one in series]), PLANES[:10])
    with pytest.raises(InputError, match=f"holds 2.*{name}-1"):
        read_scan(tmp_path)


def test_an_acquisition_number_that_changes_along_the_scan_splits_nothing(tmp_path):
    files = slices(PLANES[:6]) + slices(PLANES[6:], first_number=7)
    for index, file in enumerate(files):
        file.AcquisitionNumber = index // 2
    save(files, tmp_path)
    assert [len(one.files) for one in grouped(tmp_path)[0]] == [6, 6]


def test_an_echo_that_lacks_its_last_slice_is_refused(tmp_path):
    save(slices(EchoTime=2) + slices(PLANES[:4], EchoTime=4), tmp_path)
    whole, short = grouped(tmp_path)[0]
    assert len(planes_of(whole)) == 5
    with pytest.raises(InputError, match="missing"):
        planes_of(short)


@pytest.mark.parametrize(
    "content",
    [
        lambda index: {"MREchoSequence": [item(EffectiveEchoTime=index % 2 + 1)]},
        lambda index: {"FrameContentSequence": [item(StackID=str(index % 2))]},
        lambda index: {"FrameContentSequence": [item(TemporalPositionIndex=index % 2 + 1)]},
        lambda _: {},
    ],
)
def test_the_frames_of_one_file_may_be_several_scans(tmp_path, content):
    [path] = save([enhanced(PLANES[:8], [0, 0, 2, 2, 4, 4, 6, 6], content)], tmp_path)
    first, second = grouped(tmp_path)[0]
    assert first.path == second.path == path
    np.testing.assert_array_equal([planes_of(first), planes_of(second)], [PLANES[:8:2], PLANES[1:8:2]])


def test_each_frame_of_a_film_is_a_picture(tmp_path):
    save([image(PLANES[:3], uid.UltrasoundMultiFrameImageStorage)], tmp_path)
    assert np.array_equal([planes_of(one).T for one in grouped(tmp_path)[0]], PLANES[:3])


@pytest.mark.parametrize("by_type", [True, False])
def test_a_mosaic_is_refused(tmp_path, by_type):
    [file] = slices(PLANES[:1], ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC" if by_type else "ND"])
    if not by_type:
        file.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 4)
    save([file], tmp_path)
    with pytest.raises(InputError, match="mosaic"):
        read_scan(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("end", "name", "is_compressed"), [(0, "1.2.3-IM{}", False), (2, "1.2.{}", True)])
def test_an_end_slice_cut_anywhere_never_gives_a_shorter_volume(tmp_path, end, name, is_compressed):
    files = slices(PLANES[:3, :4, :4])
    if is_compressed:
        files[end].compress(uid.RLELossless)
    path = save(files, tmp_path, name)[end]
    whole = path.read_bytes()
    for content in [bytes(len(whole)), *(whole[:kept] for kept in range(0, len(whole) - 8, 5))]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            read_scan(tmp_path)


@pytest.mark.parametrize(("shuffled", "spoiled"), [(False, [False, True]), (True, [True, True])])
def test_an_empty_file_spoils_the_series_that_it_may_belong_to(tmp_path, shuffled, spoiled):
    files = slices() + slices(PLANES[:7], SeriesInstanceUID="1.2.4")
    save(files[::2] + files[1::2] if shuffled else files, tmp_path)[-1].write_bytes(b"")
    series, aside = grouped(tmp_path)
    assert [bool(one.fault) for one in series] == spoiled
    assert aside["IM11"].is_fault
