"""Measure the disc finder on raw Drishti-GS frames, clean and as `frame_variants.py` spoils them.

python benchmarks/disc_finder.py MODEL DRISHTI_FOLDER [--crops FOLDER] [--others FOLDER...] [--zoom 0.5]

The finder was developed on every second picture. The others are measured, with variants that it was not developed on.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from frame_variants import SEEN, UNSEEN
from PIL import Image

from edcp.adaptation.wrapping import adapt
from edcp.imaging.geometry import resize_labels
from edcp.imaging.masks import covered
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.scan import Scan
from edcp.inference.case import predict
from edcp.inference.preparation import preparer_for
from edcp.networks.loading import load_model
from edcp.process import tune_process
from edcp.progress import progress
from edcp.segmenting.measures import region_sizes
from edcp.segmenting.run import finder_for

THREE_OF_FOUR_EXPERTS = 191


class Segmenter:
    """The steps of `edcp segment --method source`."""

    def __init__(self, path: Path) -> None:
        model = load_model(path)
        self.task, self.adapter, self.prepare = model.task, adapt(model, "source"), preparer_for(model)
        self.finder = finder_for(self.task, self.adapter)

    def __call__(self, scan: Scan, truth: np.ndarray | None = None) -> dict[str, float]:
        box = self.finder.box(shown := self.finder.shown(scan))
        images, restore = self.prepare(shown, box)
        labels = restore(predict(self.adapter, images, self.task).logits)
        ratio = region_sizes(labels, scan, self.task)["vertical_cup_to_disc_ratio"]
        row = {"searched": labels[box].size < labels.size, "ratio": np.nan if ratio is None else ratio}
        if truth is not None and truth.any():
            count = np.count_nonzero
            pairs = [(covered(labels, members), covered(truth, members)) for members in self.task.regions.values()]
            row["dice"] = np.mean([200 * count(ours & true) / (count(ours) + count(true)) for ours, true in pairs])
            row["inside"] = int(row["searched"] and count(truth[box]) == count(truth))
        return row


def read_frame(path: Path, root: Path, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    disc, cup = (
        read_mask(next(root.rglob(f"{path.stem}_{region}segSoftmap.png"))).array >= THREE_OF_FOUR_EXPERTS
        for region in ("OD", "cup")
    )
    height, width = (round(side * zoom) for side in disc.shape)
    picture = Image.fromarray(read_scan(path).array).resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(picture), resize_labels(disc.astype(np.uint8) + (disc & cup), (height, width))


def measure_frames(segment: Segmenter, root: Path, zoom: float, development: bool) -> pd.DataFrame:
    paths = sorted(root.rglob("drishtiGS_???.png"), key=lambda path: path.name)[not development :: 2]
    rows = []
    for path in progress(paths, "Frames", len(paths)):
        frame, found = read_frame(path, root, zoom), {}
        for name, variant in (SEEN if development else UNSEEN).items():
            picture, truth = variant(*frame)
            found[name] = row = segment(Scan(picture), truth)
            rows.append({"variant": name, "change": abs(row["ratio"] - found["clean"]["ratio"]), **row})
    columns = {"frames": ("ratio", "size"), "inside": ("inside", "sum"), "dice": ("dice", "mean")}
    changes = {"ratios": ("ratio", "count"), "median_change": ("change", "median"), "most": ("change", "max")}
    return pd.DataFrame(rows).groupby("variant", sort=False).agg(**columns, **changes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("frames", type=Path, nargs="?")
    parser.add_argument("--crops", type=Path, nargs="*", default=[], help="sites' disc crops, in folders named `image`")
    parser.add_argument("--others", type=Path, nargs="*", default=[], help="the same, of no eye; 50 of each are taken")
    parser.add_argument("--zoom", type=float, default=1)
    parser.add_argument("--development", action="store_true", help="the pictures and variants that shaped the finder")
    arguments = parser.parse_args()
    tune_process()
    segment = Segmenter(arguments.model)
    if arguments.frames:
        print(measure_frames(segment, arguments.frames, arguments.zoom, arguments.development).round(3).to_string())
    for folder in arguments.crops + arguments.others:
        paths = sorted(folder.rglob("image/*"))[not arguments.development :: 2]
        paths = paths if folder in arguments.crops else paths[:: max(1, len(paths) // 50)][:50]
        rows = pd.DataFrame([segment(read_scan(path)) for path in paths])
        print(f"{folder.name}: of {len(rows)}, {rows['searched'].sum()} searched, {rows['ratio'].count()} with a ratio")


if __name__ == "__main__":
    main()
