import numpy as np
import pytest
from PIL import Image

from edcp.errors import InputError
from edcp.imaging.geometry import oriented_shape, whole_box
from edcp.imaging.preprocess import network_input
from edcp.imaging.read import read_mask, read_scan
from edcp.preprocessing import Preprocessing
from tests.imaging.dicom.made import PLANES, RADIOGRAPH, image, item, save, slices

BYTES = np.random.default_rng(0).integers(10, 200, (8, 8), dtype=np.uint8)
TWELVE = np.rint(BYTES * (4095 / 255)).astype(np.uint16)
SCALINGS = [
    {"intensity": "mean-std", "mean": [0.5], "std": [0.25]},
    {"intensity": "min-max"},
    {"intensity": "z-score"},
    {"intensity": "percentile"},
]


def palette(entries):
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = entries[::-1].astype("<u2").tobytes()
    return image(255 - BYTES, RADIOGRAPH, "PALETTE COLOR", **tags)


def with_table():
    table = item(LUTDescriptor=[256, 0, 12])
    table.add_new("LUTData", "US", np.rint(np.linspace(4095, 0, 256)).astype(int).tolist())
    return image(255 - BYTES, RADIOGRAPH, ModalityLUTSequence=[table])


def seen(path, **settings):
    scan = read_scan(path)
    return network_input(scan, whole_box(oriented_shape(scan)), Preprocessing(channels=1, size=(8, 8), **settings))


STORAGES = {
    "8 bits": image(BYTES, RADIOGRAPH),
    "12 bits": image(TWELVE, RADIOGRAPH, bits=12),
    "stray high bits": image(TWELVE | 0x8000, RADIOGRAPH, BitsStored=12, HighBit=11),
    "16 bits": image(BYTES * np.uint16(257), RADIOGRAPH),
    "12 bits said to be 16": image(TWELVE, RADIOGRAPH),
    "identity": image(TWELVE, RADIOGRAPH, bits=12, RescaleSlope=1, RescaleIntercept=0),
    "slope": image(TWELVE, RADIOGRAPH, bits=12, RescaleSlope=0.3, RescaleIntercept=0),
    "intercept": image(TWELVE, RADIOGRAPH, bits=12, RescaleSlope=2, RescaleIntercept=-1000),
    "signed throughout": image(TWELVE.astype(np.int16) - 2048, RADIOGRAPH, bits=12),
    "negative slope": image(4095 - TWELVE, RADIOGRAPH, bits=12, RescaleSlope=-1, RescaleIntercept=4095),
    "inverted": image(4095 - TWELVE, RADIOGRAPH, "MONOCHROME1", bits=12),
    "inverted, said twice": image(4095 - TWELVE, RADIOGRAPH, "MONOCHROME1", bits=12, PresentationLUTShape="INVERSE"),
    "signed": image(TWELVE.astype(np.int16), RADIOGRAPH, bits=13),
    "table": with_table(),
    "palette of bytes": palette(np.arange(256)),
    "shifted palette": palette(np.arange(256) * 256),
    "stretched palette": palette(np.arange(256) * 257),
    "grey as colour": image(np.dstack([TWELVE] * 3), RADIOGRAPH, "RGB", bits=12),
}


@pytest.mark.parametrize("name", STORAGES)
def test_a_network_sees_one_picture_however_it_is_stored(tmp_path, name):
    Image.fromarray(BYTES).save(tmp_path / "a.png")
    [path] = save([STORAGES[name]], tmp_path)
    for settings in SCALINGS:
        np.testing.assert_allclose(seen(path, **settings), seen(tmp_path / "a.png", **settings), atol=2e-3)


def test_an_inverted_series_is_turned_as_a_whole(tmp_path):
    save(slices(4095 - PLANES, colour="MONOCHROME1", bits=12, Modality="MR"), tmp_path)
    assert np.array_equal(read_scan(tmp_path).array.T, PLANES)


@pytest.mark.parametrize(
    ("marks", "tags"),
    [
        ([-2000], [("PixelPaddingValue", "SS", -2000)]),
        ([-2000], [("PixelPaddingValue", "US", 65536 - 2000)]),
        ([30000], [("PixelPaddingValue", "SS", 30000)]),
        ([-3000, -2500], [("PixelPaddingValue", "SS", -2000), ("PixelPaddingRangeLimit", "SS", -3000)]),
    ],
)
def test_padding_reads_as_the_air_round_the_patient(tmp_path, marks, tags):
    clean = PLANES[:3].astype(np.int16)
    clean[:, :4] = clean[0] = 0
    padded = clean.copy()
    padded[:, :2] = padded[0] = np.resize(marks, 36)
    files = slices(padded, RescaleSlope=1, RescaleIntercept=-1024)
    for file in files:
        for tag in tags:
            file.add_new(*tag)
    save(files, tmp_path)
    assert np.array_equal(read_scan(tmp_path).array.T, clean - 1024)


@pytest.mark.parametrize(("reader", "values", "padding"), [(read_scan, [3, 5, 9], 5), (read_mask, [0, 1, 2], 0)])
def test_tissue_and_labels_are_never_taken_for_padding(tmp_path, reader, values, padding):
    pixels = np.array([values] * 2, np.uint16)
    file = image(pixels)
    file.add_new("PixelPaddingValue", "US", padding)
    assert np.array_equal(reader(*save([file], tmp_path)).array, pixels)


def test_a_contradiction_about_black_is_refused_unless_the_values_have_a_unit(tmp_path):
    [path] = save([image(TWELVE, RADIOGRAPH, bits=12, PresentationLUTShape="INVERSE")], tmp_path)
    with pytest.raises(InputError, match="INVERSE"):
        read_scan(path)
    save(slices(PLANES, PresentationLUTShape="INVERSE"), tmp_path)
    assert np.array_equal(read_scan(tmp_path).array.T, PLANES)
