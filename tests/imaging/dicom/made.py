"""Generated DICOM files."""

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid

from edcp.imaging.formats.dicom.files import is_dicom
from edcp.imaging.formats.dicom.grouping import group_files
from edcp.imaging.read import read_scan

PLANES = np.random.default_rng(0).integers(0, 2000, (12, 34, 36), dtype=np.uint16)
AXIAL, CORONAL, OBLIQUE = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 0.8, 0.6, 0, 0.6, -0.8]
RADIOGRAPH = uid.DigitalXRayImageStorageForPresentation


def item(**tags):
    made = Dataset()
    made.update(tags)
    return made


def image(pixels, kind=uid.CTImageStorage, colour="MONOCHROME2", bits=None, **tags):
    file = item(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), SeriesInstanceUID="1.2.3")
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if pixels is not None:
        file.set_pixel_data(pixels, colour, bits or 8 * pixels.itemsize)
    file.update(tags)
    return file


def position(height, directions=AXIAL):
    return np.round([10, -20, 30] + height * np.cross(directions[:3], directions[3:]), 4).tolist()


def slices(planes=PLANES[:5], heights=None, directions=AXIAL, first_number=1, **tags):
    common = {
        "ImageOrientationPatient": directions,
        "PixelSpacing": [0.5, 2],
        "SliceThickness": 2,
        "Modality": "CT",
    } | tags
    return [
        image(plane, ImagePositionPatient=position(height, directions), InstanceNumber=number, **common)
        for number, (plane, height) in enumerate(zip(planes, heights or range(0, 99, 2), strict=False), first_number)
    ]


def enhanced(planes, heights, groups=lambda _: {}, directions=OBLIQUE):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 2], SliceThickness=2)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=directions)],
    )
    frames = [
        item(PlanePositionSequence=[item(ImagePositionPatient=position(height, directions))], **groups(index))
        for index, height in enumerate(heights)
    ]
    tags = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    return image(planes, uid.EnhancedMRImageStorage, Modality="MR", **tags)


def save(files, folder, name="IM{}"):
    folder.mkdir(exist_ok=True)
    paths = [folder / name.format(index) for index in range(len(files))]
    for file, path in zip(files, paths, strict=True):
        file.save_as(path, enforce_file_format=True)
    return paths


def grouped(folder):
    """The series of a folder, and the files set aside by name. No file is ever in neither, or in both."""
    files = sorted(filter(is_dicom, folder.iterdir()))
    series, aside = group_files(files)
    assert sorted([*{path for one in series for path in one.files}, *(file.path for file in aside)]) == files
    assert len({(one.path, one.key) for one in series}) == len(series)
    return series, {file.path.name: file for file in aside}


def planes_of(series):
    return read_scan(series.path, series).array.T


def assert_as_itk(scan, source):
    expected = sitk.ReadImage([str(path) for path in source] if isinstance(source, list) else str(source))
    np.testing.assert_array_equal(scan.array.T, sitk.GetArrayFromImage(expected))
    for voxel in [(0, 0, 0), (3, 0, 0), (0, 3, 0), (0, 0, 3)]:
        found = (scan.affine @ [*voxel, 1])[:3] * [-1, -1, 1]
        np.testing.assert_allclose(found, expected.TransformIndexToPhysicalPoint(voxel), atol=1e-3)
