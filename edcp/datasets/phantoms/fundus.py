"""Optic discs with vessels, as five cameras would show them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from edcp.datasets.phantoms.shapes import radius, smooth_noise, soften, unit_grid

RETINA, RIM, CUP, VESSEL = np.array(
    [(0.70, 0.33, 0.17), (0.88, 0.56, 0.31), (0.98, 0.82, 0.58), (0.52, 0.14, 0.09)], np.float32
)


@dataclass(frozen=True)
class Camera:
    """`blur` is a share of the picture's side, and `haze` the share of stray light, which lowers contrast."""

    gain: tuple[float, float, float]
    gamma: float
    haze: float
    vignette: float
    blur: float
    noise: float


CAMERAS = (
    Camera((0.95, 0.80, 0.60), 1.35, 0.00, 0.35, 0.004, 0.010),
    Camera((0.80, 0.95, 1.25), 1.05, 0.10, 0.20, 0.003, 0.008),
    Camera((1.10, 1.00, 0.85), 0.90, 0.05, 0.10, 0.006, 0.015),
    Camera((0.98, 1.10, 1.30), 0.75, 0.30, 0.05, 0.004, 0.008),
    Camera((0.80, 0.78, 0.45), 1.10, 0.15, 0.30, 0.009, 0.012),
)


def eye(
    random: np.random.Generator, size: tuple[int, ...], camera: Camera, zoom: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """A uint8 photograph (H, W, 3) and its labels. A `zoom` of 1 is a crop round the disc; less is a wider view."""
    scale = min(size) * zoom
    offset = random.uniform(-1, 1, 2) * (0.1 + 0.45 * (1 - zoom) / zoom)
    frame = unit_grid(size)
    grid = [axis * np.float32(side / scale) for axis, side in zip(frame, size, strict=True)]
    radii = random.uniform(0.44, 0.54) * np.array([1, random.uniform(0.88, 1)])
    disc = radius(grid, offset, radii) * (1 + 0.025 * smooth_noise(random, size, 6))
    cup = radius(grid, offset + random.uniform(-0.04, 0.04, 2), radii * random.uniform(0.42, 0.68))
    labels = np.where(cup < 1, 2, disc < 1).astype(np.uint8)

    image = RETINA * (1 + 0.05 * smooth_noise(random, size, 5) + 0.03 * smooth_noise(random, size, 24))[..., None]
    vessels = _vessels(random, size, np.array(size) / 2 + offset * scale / 2, scale)
    for colour, cover in ((RIM, (1 - disc) * 9 + 0.5), (CUP, (1 - cup) * 4 + 0.5), (VESSEL, 0.7 * vessels)):
        image += (colour - image) * cover.clip(0, 1)[..., None]
    return _photographed(random, image, radius(frame, (0, 0), (1, 1)), camera, zoom), labels


def _vessels(random: np.random.Generator, size: tuple[int, ...], centre: np.ndarray, scale: float) -> np.ndarray:
    """Winding, branching lines that leave the disc mostly upwards and downwards; drawn at twice the size."""
    canvas = Image.new("L", (size[1] * 2, size[0] * 2))
    pen = ImageDraw.Draw(canvas)
    growing = [(centre, turn + random.normal(0, 0.5), random.uniform(0.016, 0.03)) for turn in (0, np.pi) * 3]
    while growing:
        point, heading, width = growing.pop()
        bend = 0.0
        while width > 0.006 and (point >= 0).all() and (point < size).all():
            bend = 0.7 * bend + random.normal(0, 0.07)
            heading += bend
            step = point + 0.03 * scale * np.array([np.cos(heading), np.sin(heading)])
            pen.line([*(2 * point[::-1]), *(2 * step[::-1])], fill=255, width=max(round(2 * width * scale), 1))
            point, width = step, width * 0.985
            if random.random() < 0.07:
                growing.append((point, heading + random.choice([-0.8, 0.8]), width * 0.6))
    return np.asarray(canvas.reduce(2), np.float32) / 255


def _photographed(
    random: np.random.Generator, image: np.ndarray, field: np.ndarray, camera: Camera, zoom: float
) -> np.ndarray:
    sigma = camera.blur * min(field.shape) * zoom
    image = soften(image, (sigma, sigma, 0)) * (1 - camera.haze) + 0.6 * camera.haze
    image *= (1 - camera.vignette * field**2 / 2)[..., None]
    image = image.clip(0) ** camera.gamma * (camera.gain * random.uniform(0.94, 1.06, 3)).astype(np.float32)
    if zoom < 1:
        image[field > 1.05] = 0
    image += camera.noise * random.standard_normal(image.shape, np.float32)
    return (image.clip(0, 1) * 255).round().astype(np.uint8)
