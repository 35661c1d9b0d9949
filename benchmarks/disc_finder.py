"""Measure the disc finder on raw Drishti-GS frames, against crops that were centred by the masks.

python benchmarks/disc_finder.py MODEL DRISHTI_FOLDER [--crops FOLDER] [--zooms 1 0.5 2] [--method NAME]

Every third frame was used to develop the finder, so the other two thirds are also reported alone.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from edcp.adaptation.adapter import adapt
from edcp.imaging.geometry import bounding_box, box_around, box_centre, box_sides, resize_labels
from edcp.imaging.masks import covered
from edcp.imaging.preprocess import network_input
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.restore import restore_labels
from edcp.imaging.scan import Scan
from edcp.networks.loading import load_model
from edcp.process import tune_process
from edcp.progress import progress
from edcp.segmenting.disc import is_whole_frame
from edcp.segmenting.run import finder_for

THREE_OF_FOUR_EXPERTS = 191


def read_labels(frame: Path, root: Path) -> np.ndarray:
    disc, cup = (
        read_mask(next(root.rglob(f"{frame.stem}_{region}segSoftmap.png"))).array >= THREE_OF_FOUR_EXPERTS
        for region in ("OD", "cup")
    )
    return disc.astype(np.uint8) + (disc & cup)


def zoomed(scan: Scan, labels: np.ndarray, zoom: float) -> tuple[Scan, np.ndarray]:
    height, width = (round(side * zoom) for side in scan.shape)
    picture = Image.fromarray(scan.array).resize((width, height), Image.Resampling.BILINEAR)
    return Scan(np.asarray(picture)), resize_labels(labels, (height, width))


def mean_dice(predicted: np.ndarray, truth: np.ndarray, regions: dict[str, tuple[int, ...]]) -> float:
    pairs = [(covered(predicted, members), covered(truth, members)) for members in regions.values()]
    count = np.count_nonzero
    return float(np.mean([200 * count(ours & theirs) / (count(ours) + count(theirs)) for ours, theirs in pairs]))


def measure(model_path: Path, root: Path, zooms: list[float], method: str, development_only: bool) -> pd.DataFrame:
    model = load_model(model_path)
    task, settings = model.task, model.task.preprocessing
    finder = finder_for(task, adapt(model, "source"))
    adapters = defaultdict(lambda: adapt(model, method))
    frames = list(enumerate(sorted(root.rglob("drishtiGS_???.png"), key=lambda path: path.name)))
    frames = frames[::3] if development_only else frames
    rows = []
    for index, frame in progress(frames, "Frames", len(frames)):
        original = read_scan(frame), read_labels(frame, root)
        for zoom in zooms:
            scan, labels = zoomed(*original, zoom)
            disc = bounding_box(labels)
            boxes = {
                "found": finder.box(scan),
                "mask, 800 px": box_around(box_centre(disc), 800 * zoom, scan.shape),
                "mask, sized": box_around(
                    box_centre(disc), box_sides(disc).mean() / settings.calibration.share, scan.shape
                ),
            }
            inside = is_whole_frame(scan.array) and np.count_nonzero(labels[boxes["found"]]) == np.count_nonzero(labels)
            rows.append({"held out": index % 3 > 0, "zoom": zoom, "inside": inside})
            for name, box in boxes.items():
                # Each kind of crop at each zoom is a stream of its own; `source` learns nothing and can be shared.
                adapter = adapters[method == "source" or (name, zoom)]
                regions = adapter.regions(torch.from_numpy(network_input(scan, box, settings))).numpy()
                rows[-1][name] = mean_dice(restore_labels(regions, scan, box, task), labels, task.regions)
    return pd.DataFrame(rows)


def summarise(rows: pd.DataFrame) -> str:
    columns = {name: (name, "mean") for name in ("found", "mask, 800 px", "mask, sized")}
    table = rows.groupby("zoom").agg(frames=("inside", "size"), inside=("inside", "sum"), **columns)
    return table.round(1).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--crops", type=Path, help="disc crops, in folders named `image`, to be recognised as crops")
    parser.add_argument("--zooms", type=float, nargs="+", default=[1, 0.5, 2])
    parser.add_argument("--method", default="source")
    parser.add_argument("--development-only", action="store_true")
    arguments = parser.parse_args()
    tune_process()
    rows = measure(arguments.model, arguments.frames, arguments.zooms, arguments.method, arguments.development_only)
    print(f"All frames\n{summarise(rows)}\nHeld-out frames\n{summarise(rows[rows['held out']])}")
    if arguments.crops:
        verdicts = [is_whole_frame(read_scan(path).array) for path in arguments.crops.rglob("image/*")]
        print(f"Crops recognised as crops: {verdicts.count(False)} of {len(verdicts)}")


if __name__ == "__main__":
    main()
