"""What a DICOM Segmentation says of its patient, study, source images and segments."""

from datetime import datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.valuerep import format_number_as_ds

# These must be there, if only empty.
PATIENT_AND_STUDY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex",
    "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
IF_STATED = (
    "IssuerOfPatientID", "PatientIdentityRemoved", "DeidentificationMethod",
    "DeidentificationMethodCodeSequence", "StudyDescription", "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)  # fmt: skip
BINARY = {
    "SegmentationType": "BINARY", "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0,
}  # fmt: skip
# Viewers list series by number, so this one comes after its source.
SERIES_NUMBER = 9000
SEGMENT = "ReferencedSegmentNumber", "SegmentIdentificationSequence"
POSITION = "ImagePositionPatient", "PlanePositionSequence"


def described(source: Dataset, instances: list[Dataset], shared: Dataset, is_placed: bool) -> Dataset:
    """A new series in the study of `source`, with neither segments nor frames yet."""
    if not source.get("SeriesInstanceUID"):
        raise ValueError("it has no SeriesInstanceUID for a segmentation to refer to")
    now, organisation = datetime.now(), uid.generate_uid(None)
    file = item(
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=uid.generate_uid(None),
        StudyInstanceUID=_own_or_made(source, "StudyInstanceUID"),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality="SEG",
        SeriesNumber=SERIES_NUMBER,
        InstanceNumber=1,
        SeriesDescription="edcp segmentation",
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel="SEGMENTATION",
        ContentDescription="Predicted by a network, and not reviewed",
        ContentCreatorName="",
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        Manufacturer="edcp",
        ManufacturerModelName="edcp",
        DeviceSerialNumber="0",
        SoftwareVersions=version("edcp"),
        LossyImageCompression=source.get("LossyImageCompression") or "00",
        ReferencedSeriesSequence=[
            item(SeriesInstanceUID=source.SeriesInstanceUID, ReferencedInstanceSequence=list(map(_whole, instances)))
        ],
        SharedFunctionalGroupsSequence=[shared],
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer=tag_for_keyword(index),
                FunctionalGroupPointer=tag_for_keyword(group),
            )
            for index, group in ([SEGMENT, POSITION] if is_placed else [SEGMENT])
        ],
        **dict.fromkeys(PATIENT_AND_STUDY, ""),
        **BINARY,
    )
    if is_placed:
        file.update(
            item(FrameOfReferenceUID=_own_or_made(source, "FrameOfReferenceUID"), PositionReferenceIndicator="")
        )
    else:
        file.PatientOrientation = source.get("PatientOrientation", "")
    for keyword in (*PATIENT_AND_STUDY, *IF_STATED):
        if keyword in source:
            file.add(source[keyword])
    file.SpecificCharacterSet = "ISO_IR 192"  # UTF-8, for the regions' names
    file.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    return file


def segment(number: int, name: str, algorithm: str, colour: list[int]) -> Dataset:
    """A task knows only its regions' names, so each is coded as tissue."""
    return item(
        SegmentNumber=number,
        SegmentLabel=name,
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName=algorithm[:64],
        SegmentedPropertyCategoryCodeSequence=[code("85756007", "SCT", "Tissue")],
        SegmentedPropertyTypeCodeSequence=[code("85756007", "SCT", "Tissue")],
        RecommendedDisplayCIELabValue=colour,
    )


def reference_to(source: Dataset, frame: int | None) -> Dataset:
    if not (source.get("SOPClassUID") and source.get("SOPInstanceUID")):
        raise ValueError("it has no SOPClassUID or SOPInstanceUID for a segmentation to refer to")
    return item(
        ReferencedSOPClassUID=source.SOPClassUID,
        ReferencedSOPInstanceUID=source.SOPInstanceUID,
        SpatialLocationsPreserved="YES",
        PurposeOfReferenceCodeSequence=[code("121322", "DCM", "Source image for image processing operation")],
        **({} if frame is None else {"ReferencedFrameNumber": frame + 1}),
    )


def code(value: str, scheme: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def item(**elements: Any) -> Dataset:
    made = Dataset()
    for keyword, value in elements.items():
        is_decimal = dictionary_VR(keyword) == "DS"  # which holds at most 16 characters
        setattr(made, keyword, list(map(format_number_as_ds, np.ravel(value).tolist())) if is_decimal else value)
    return made


def _whole(reference: Dataset) -> Dataset:
    return item(**{name: reference.get(name) for name in ("ReferencedSOPClassUID", "ReferencedSOPInstanceUID")})


def _own_or_made(source: Dataset, keyword: str) -> str:
    """Anonymisers drop UIDs that a segmentation needs. All those of one series then get the same."""
    return source.get(keyword) or uid.generate_uid(entropy_srcs=[keyword, source.SeriesInstanceUID])
