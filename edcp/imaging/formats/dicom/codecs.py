"""A pydicom decoding plug-in over imagecodecs. pydicom's own plug-in for lossless and 12-bit JPEG is under the GPL."""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

SYNTAXES = [
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    *uid.JPEGLSTransferSyntaxes,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
]


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(source)
        # pydicom looks for the sign at the stream's precision, which some writers round up to 16 bits.
        runner.set_option("jls_precision", min(runner.get_option("jls_precision", 16), runner.bits_stored))
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(source)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    else:
        if b"\xff\xd9" not in source[-16:]:
            raise ValueError("the JPEG data is truncated")  # libjpeg would fill the rest with grey
        # Naming one colour space twice keeps the samples as stored, for pydicom to convert.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(source, colorspace=space, outcolorspace=space)
    if runner.samples_per_pixel == 3:
        runner.set_option("planar_configuration", int(pixels.shape[-1] != 3))
    return np.asarray(pixels).astype(f"<u{runner.bits_allocated // 8}", copy=False).tobytes()
