"""Brains with a tumour in four sequences, and chests with a heart in CT and MR. Axes run right, anterior, superior."""

import numpy as np

from edcp.datasets.phantoms.shapes import radius, smooth_noise, soften, unit_grid

# Air, white matter, grey matter, fluid, oedema, enhancing tumour, core.
BRAIN_LABELS = np.array([0, 0, 0, 0, 2, 4, 1], np.uint8)
BRAIN_CONTRASTS = {
    "T1": (0, 620, 470, 170, 380, 330, 210),
    "T1ce": (0, 600, 480, 170, 390, 1050, 230),
    "T2": (0, 330, 450, 1050, 800, 620, 950),
    "FLAIR": (0, 360, 440, 110, 860, 690, 500),
}
# Air, fat, lung, spine, then RV, RA, PA, MYO, LV, LA, AA with MM-WHS's labels.
CHEST_LABELS = np.array([0, 0, 0, 0, 600, 550, 850, 205, 500, 420, 820], np.int16)
CHEST_CONTRASTS = {
    "CT": (-1000, -100, -500, 700, 20, 0, 30, 170, 560, 370, 760),
    "MR": (10, 160, 30, 200, 250, 230, 260, 340, 800, 570, 950),
}
HEART_PARTS = (
    ((0.22, 0.24, -0.20), (0.24, 0.20, 0.30)),
    ((0.36, -0.06, 0.00), (0.18, 0.18, 0.24)),
    ((-0.16, 0.28, 0.42), (0.11, 0.11, 0.22)),
    ((-0.16, 0.06, -0.24), (0.36, 0.36, 0.42)),
    ((-0.16, 0.06, -0.22), (0.25, 0.25, 0.31)),
    ((-0.16, -0.2, 0.26), (0.3, 0.26, 0.24)),
    ((0.18, 0.14, 0.28), (0.21, 0.21, 0.3)),
)


def brain(random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
    """The index of each voxel's tissue."""
    grid = unit_grid(size)
    head = radius(grid, (0, 0, 0), np.array([0.70, 0.85, 0.92]) * random.uniform(0.93, 1.03, 3))
    tissue = (head < 1).astype(np.uint8)
    tissue[(head < 1) & (head + 0.12 * smooth_noise(random, size, 16) > 0.8)] = 2
    for side in (-1, 1):
        tissue[radius(grid, (0.1 * side, 0, 0.1), (0.06, random.uniform(0.2, 0.3), 0.22)) < 1] = 3
    centre = random.uniform((0.12, -0.3, -0.2), (0.28, 0.3, 0.2)) * (random.choice([-1, 1]), 1, 1)
    tumour = radius(grid, centre, random.uniform((0.3, 0.33, 0.45), (0.4, 0.45, 0.6)))
    tumour *= 1 + 0.1 * smooth_noise(random, size, 6)
    for index, reach in ((4, 1.0), (5, 0.68), (6, 0.4)):
        tissue[(tumour < reach) & (head < 0.97)] = index
    return tissue


def brain_scan(random: np.random.Generator, tissue: np.ndarray, sequence: str) -> np.ndarray:
    """Skull-stripped, on an arbitrary scale, as in BraTS."""
    image = _acquired(random, tissue, BRAIN_CONTRASTS[sequence], bias=0.05, noise=18) * random.uniform(0.5, 3)
    return np.where(tissue > 0, image.clip(1), 0).astype(np.int16)


def chest(random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
    """The index of each voxel's tissue."""
    grid = unit_grid(size)
    tissue = (radius(grid, (0, 0, 0), (0.98, 0.9, 9)) < 1).astype(np.uint8)
    for side in (-1, 1):
        tissue[radius(grid, (0.62 * side, -0.1, 0.1), (0.26, 0.52, 1.1)) < 1] = 2
    tissue[radius(grid, (0, -0.7, 0), (0.13, 0.13, 9)) < 1] = 3
    shift, scale = random.uniform(-0.06, 0.06, 3), random.uniform(0.9, 1.1, 3)
    for index, (centre, radii) in enumerate(HEART_PARTS, 4):
        place = centre * scale + shift + random.uniform(-0.015, 0.015, 3)
        tissue[radius(grid, place, radii * scale * random.uniform(0.95, 1.05)) < 1] = index
    return tissue


def chest_scan(random: np.random.Generator, tissue: np.ndarray, modality: str) -> np.ndarray:
    """CT in Hounsfield units; MR as magnitudes under a coil's uneven field."""
    if modality == "CT":
        return _acquired(random, tissue, CHEST_CONTRASTS["CT"], bias=0.01, noise=20).clip(-1024).astype(np.int16)
    return np.abs(_acquired(random, tissue, CHEST_CONTRASTS["MR"], bias=0.12, noise=30)).astype(np.int16)


def _acquired(
    random: np.random.Generator, tissue: np.ndarray, contrast: tuple[int, ...], bias: float, noise: float
) -> np.ndarray:
    levels = (contrast * random.uniform(0.95, 1.05, len(contrast))).astype(np.float32)
    image = soften(levels[tissue], 0.5)
    image *= 1 + bias * smooth_noise(random, tissue.shape, 3)
    image += noise * random.standard_normal(tissue.shape, np.float32)
    return image
