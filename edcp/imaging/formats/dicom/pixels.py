"""From stored pixels to the values that they stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, iter_pixels

from edcp.imaging.formats.dicom import codecs
from edcp.imaging.formats.dicom.frames import Tags
from edcp.imaging.values import white_of

PLUGIN = "edcp"
NEAR_ZERO_SHARE = 0.02

for _syntax in codecs.SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (codecs.__name__, "decode_frame"))


@dataclass
class Plane:
    """`extent` is the values of black and white, where the values have no unit of their own."""

    values: np.ndarray
    padding: np.ndarray | None = None
    extent: tuple[float, float] | None = None


def planes_of(header: Dataset, indices: Sequence[int], is_picture: bool) -> Iterator[Plane]:
    plugin = PLUGIN if header.file_meta.TransferSyntaxUID in codecs.SYNTAXES else ""
    decoded = iter_pixels(header, indices=indices, decoding_plugin=plugin)
    for index, stored in zip(indices, decoded, strict=True):
        stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
        if header.PhotometricInterpretation == "PALETTE COLOR":
            yield Plane(_coloured(stored, header))
        elif stored.ndim == 3:
            yield Plane(stored, extent=(0, _brightest(stored, header)))
        else:
            yield _grey(stored, Tags(header, index), is_picture)


def fill_padding(planes: Sequence[Plane]) -> None:
    """Give the pixels that only mark the outside of the image the value of its background.

    That is its lowest real value, or zero if that is nearly zero: scaling takes zero for background.
    """
    if all(plane.padding is None for plane in planes):
        return
    real = (plane.values if plane.padding is None else plane.values[~plane.padding] for plane in planes)
    extremes = [extreme for values in real if values.size for extreme in (float(values.min()), float(values.max()))]
    lowest, highest = min(extremes, default=0), max(extremes, default=0)
    background = 0 if 0 < lowest < NEAR_ZERO_SHARE * highest else lowest
    for plane in planes:
        if plane.padding is not None:
            # A padding value among the real ones is a mistake in the header, and marks tissue too.
            plane.values[plane.padding & ((plane.values < lowest) | (plane.values > highest))] = background


def _coloured(indices: np.ndarray, header: Dataset) -> np.ndarray:
    """Most palettes hold bytes in entries of 16 bits: as they are, shifted or stretched."""
    colours = apply_color_lut(indices, header)[..., :3]
    if colours.max() < 256:
        return colours.astype(np.uint8)
    return colours if (colours % 256).any() and (colours % 257).any() else (colours >> 8).astype(np.uint8)


def _grey(stored: np.ndarray, tags: Tags, is_picture: bool) -> Plane:
    header = tags.header
    plane = Plane(_rescaled(stored, tags), _padding(stored, header))
    is_inverted = header.PhotometricInterpretation == "MONOCHROME1"
    if header.get("PresentationLUTShape") == "INVERSE" and not is_inverted and not _has_unit(tags):
        raise ValueError(
            "MONOCHROME2 and the PresentationLUTShape INVERSE disagree on whether low values are black; "
            "set the shape to IDENTITY if they are, or else PhotometricInterpretation to MONOCHROME1"
        )
    if stored.dtype.kind == "f":
        plane.values = -plane.values if is_inverted else plane.values
    elif (is_picture or is_inverted) and not _has_unit(tags):
        ends = _rescaled(_codes(stored, header, is_picture), tags)
        plane.extent = black, white = float(ends.min()), float(ends.max())
        if is_inverted:
            plane.values = np.float32(black + white) - plane.values.astype(np.float32)
    return plane


def _has_unit(tags: Tags) -> bool:
    """Hounsfield units and activity mean the same however they are stored or shown."""
    is_measured = tags.get("Modality") in ("CT", "PT") and (tags.header.BitsStored > 8 or _rescale(tags) != (1, 0))
    return is_measured or tags.get("RescaleType") == "HU"


def _codes(stored: np.ndarray, header: Dataset, is_picture: bool) -> np.ndarray:
    """The stored values from black to white. Most signed images leave their negative half unused."""
    bottom, top = 0, 2 ** (header.BitsStored - header.PixelRepresentation) - 1
    has_table = bool(header.get("ModalityLUTSequence"))
    if is_picture:
        padding = _padding(stored, header)
        real = stored if padding is None else np.where(padding, 0, stored)
        if real.min() < -top / 16:
            bottom = -top - 1
        elif not has_table:
            top = _brightest(real, header)
    return np.arange(bottom, top + 1) if has_table else np.array([bottom, top])


def _brightest(stored: np.ndarray, header: Dataset) -> int:
    """Writers say 16 bits when they do not know, so such a picture is judged by its values, as a PNG is."""
    top = 2 ** (header.BitsStored - header.PixelRepresentation) - 1
    return top if header.BitsStored != 16 else min(top, int(white_of(stored.clip(0).astype(np.uint16))))


def _rescale(tags: Tags) -> tuple[float, float]:
    return float(tags.get("RescaleSlope") or 1), float(tags.get("RescaleIntercept") or 0)


def _rescaled(stored: np.ndarray, tags: Tags) -> np.ndarray:
    if table := tags.header.get("ModalityLUTSequence"):
        table[0].LUTDescriptor = [*table[0].LUTDescriptor[:2], 16]  # pydicom knows no entries of 10 to 15 bits
        return apply_modality_lut(stored.astype(np.int32), tags.header)
    slope, intercept = _rescale(tags)
    return stored if (slope, intercept) == (1, 0) else (stored * slope + intercept).astype(np.float32)


def _padding(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    prefix = {"f4": "Float", "f8": "DoubleFloat"}.get(stored.dtype.str[1:], "")
    given = [header.get(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit")]
    if given[0] is None:
        return None
    # The cast mends a signed value that was written as unsigned.
    ends = np.array([end for end in given if end is not None]).astype(stored.dtype)
    return (stored >= ends.min()) & (stored <= ends.max())
