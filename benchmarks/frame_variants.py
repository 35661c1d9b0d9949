"""Fundus frames as clinics and picture editors leave them. Each variant takes and gives a picture and its labels."""

import io
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

Frame = tuple[np.ndarray, np.ndarray]
LINES = "DOE, JANE  F 61\n2024-03-15 10:42 OD"


def written(picture, labels, places=((0.02, 0.02),), colour="white", size=0.035, box=None) -> Frame:
    image = Image.fromarray(picture)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(round(size * image.height))
    for across, down in places:
        place = across * image.width, down * image.height
        if box:
            draw.rectangle(draw.textbbox(place, LINES, font), box)
        draw.text(place, LINES, colour, font, stroke_width=round(size * image.height / 40))
    return np.asarray(image), labels


def surrounded(picture, labels, colour=255, margin=0.0) -> Frame:
    field = ndimage.minimum_filter(ndimage.binary_fill_holes(picture[..., 0] > 12), 5)
    pad = round(margin * len(picture))
    picture = np.where(field[..., None], picture, np.uint8(colour))
    return np.pad(picture, [(pad, pad), (pad, pad), (0, 0)], constant_values=colour), np.pad(labels, pad)


def cut(picture, labels, height=0.8, width=0.68) -> Frame:
    box = tuple(
        slice(round(n * (1 - part) / 2), round(n * (1 + part) / 2))
        for n, part in zip(labels.shape, (height, width), strict=True)
    )
    return picture[box], labels[box]


def near_the_edge(picture, labels, colour=0) -> Frame:
    """A smaller field, whose rim passes close to the disc as in a photograph of the macula."""
    rows, columns = np.ogrid[: labels.shape[0], : labels.shape[1]]
    row, column = ndimage.center_of_mass(labels > 0)
    radius = 0.36 * labels.shape[1]
    column += (1 if column < labels.shape[1] / 2 else -1) * 0.6 * radius
    inside = (np.hypot(rows - row, columns - column) < radius) & (picture[..., 0] > 12)
    return np.where(inside[..., None], picture, np.uint8(colour)), labels


def as_jpeg(picture, labels) -> Frame:
    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=75)
    return np.asarray(Image.open(buffer)), labels


def painted_out(picture, labels, paint="retina") -> Frame:
    """`retina` is the mean colour round the disc, and `blend` runs smoothly into it."""
    radius = np.sqrt(np.count_nonzero(labels) / np.pi)
    distance = ndimage.distance_transform_edt(labels == 0)
    patch = distance < 0.3 * radius
    if paint == "retina":
        paint = np.median(picture[~patch & (distance < 0.8 * radius)], axis=0)
    elif paint == "blend":
        known = np.dstack([picture * ~patch[..., None], ~patch]).astype(np.float32)
        for _ in range(3):
            known = ndimage.uniform_filter(known, (radius, radius, 1))
        paint = known[..., :3] / np.maximum(known[..., 3:], 1e-6)
    return np.where(patch[..., None], np.uint8(np.clip(paint, 0, 255)), picture), labels * 0


def chain(*steps):
    def run(*frame):
        for step in steps:
            frame = step(*frame)
        return frame

    return run


# The finder was developed on these, and on every second frame.
SEEN = {
    "clean": chain(),
    "white name": written,
    "black text on a white label": partial(written, colour="black", box="white"),
    "white surround": surrounded,
    "cut to a square": cut,
    "disc painted out": painted_out,
    "disc painted white": partial(painted_out, paint=255),
}
CORNERS = (0.01, 0.01), (0.7, 0.01), (0.01, 0.88), (0.7, 0.88)
UNSEEN = {
    "clean": chain(),
    "yellow text in four corners": partial(written, places=CORNERS, colour="yellow", size=0.028),
    "large text, JPEG": chain(partial(written, places=[(0.5, 0.82)], size=0.055), as_jpeg),
    "blue text on a light label, JPEG": chain(partial(written, places=CORNERS[3:], colour="navy", box="#ddd"), as_jpeg),
    "grey surround with a margin, JPEG": chain(partial(surrounded, colour=200, margin=0.15), as_jpeg),
    "white surround, black text": chain(surrounded, partial(written, colour="black")),
    "cut to 4:3": partial(cut, height=0.68, width=0.78),
    "cut, with a name on the retina": chain(cut, written),
    "disc near the rim": near_the_edge,
    "disc near the rim, white surround": partial(near_the_edge, colour=255),
    "disc blended out": partial(painted_out, paint="blend"),
    "disc painted black": partial(painted_out, paint=0),
}
