"""What the values stored in a mask stand for."""

import numpy as np
from PIL import ImageColor

from edcp.errors import InputError
from edcp.imaging.mask_values import colour_values

# Fundus masks drawn in three greys, whose edges may be blurred.
GREY_ENCODINGS = {"vptta": {255: 0, 128: 1, 0: 2}, "riga": {0: 0, 255: 1, 128: 2}, "rising": {0: 0, 128: 1, 255: 2}}
BLACK_AND_WHITE = "0=0,255=1"


def parse_encoding(encoding: str) -> dict[int, int]:
    """Map stored values to labels, from an encoding's name or from pairs such as `0=0,255=1` or `black=0,#f00=1`."""
    if encoding in GREY_ENCODINGS:
        return GREY_ENCODINGS[encoding]
    try:
        pairs = [
            (_stored_value(value), int(label)) for value, label in (pair.split("=") for pair in encoding.split(","))
        ]
    except ValueError:
        raise InputError(
            f"encoding {encoding!r} is neither {', '.join(GREY_ENCODINGS)} nor value=label pairs such as 0=0,255=1 "
            "or black=0,#ff0000=1"
        ) from None
    if len(dict(pairs)) < len(pairs) or not all(0 <= label <= 255 for _, label in pairs):
        raise InputError(f"encoding {encoding!r} must give each value one label, from 0 to 255")
    return dict(pairs)


def _stored_value(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return int(colour_values(np.array(ImageColor.getrgb(text.strip())[:3])))
