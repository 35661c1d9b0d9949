"""Draw the README's picture, after the demo: python docs/phantoms.py results/demo/models/fundus/plain/A.safetensors"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch

import edcp
from edcp.datasets.phantoms.fundus import CAMERAS, eye

model = edcp.load_model(sys.argv[1])
figure, axes = plt.subplots(1, 6, figsize=(10, 2.15), layout="constrained")
for site, panels in ((1, axes[:3]), (3, axes[3:])):
    picture, labels = eye(np.random.default_rng(site), (64, 64), CAMERAS[site])
    image = torch.from_numpy(picture).movedim(-1, 0)[None].float()
    image = (image - image.min()) / (image.max() - image.min())
    masks = {
        "truth": [labels > 0, labels > 1],
        "not adapted": edcp.adapt(model, "source").regions(image)[0],
        "edcp-plus": edcp.adapt(model, "edcp-plus").regions(image)[0],
    }
    for panel, (title, regions) in zip(panels, masks.items(), strict=True):
        panel.imshow(picture, interpolation="bicubic")
        for region, colour in zip(regions, ("cyan", "blue"), strict=True):
            panel.contour(region, [0.5], colors=colour, linewidths=1.2)
        panel.set_title(title)
        panel.axis("off")
figure.supxlabel("Synthetic: phantoms from two cameras that the network has not seen", fontsize=9)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
