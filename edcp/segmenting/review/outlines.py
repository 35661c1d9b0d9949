"""A region's outline as an SVG path."""

import contourpy
import numpy as np

# A long outline keeps only some of its points, which lie under a pixel apart.
POINTS_KEPT, LONGEST_STEP = 60, 4


def outline(region: np.ndarray) -> str:
    """In half pixels from the top left corner, so that every number is whole. Holes need the even-odd rule."""
    if not region.any():
        return ""
    parts = []
    for loop in contourpy.contour_generator(z=np.pad(region, 1), line_type="Separate").lines(0.5):
        points = np.rint(2 * np.asarray(loop)[:-1] - 1).astype(int)
        points = points[:: np.clip(len(points) // POINTS_KEPT, 1, LONGEST_STEP)]
        steps = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())).replace(" -", "-")
        parts.append(f"M{points[0, 0]} {points[0, 1]}l{steps}z")
    return "".join(parts)
