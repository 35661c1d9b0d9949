"""MONAI's own transforms are the oracle."""

import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import AsDiscrete, Rotate, Spacing

from edcp.networks.importers.bundle import quicker


@pytest.mark.parametrize("seed", range(24))
def test_a_change_of_spacing_and_its_inverse_are_monais(seed, monkeypatch):
    random, calls, by_axis = np.random.default_rng(seed), [], quicker._by_axis
    monkeypatch.setattr(quicker, "_by_axis", lambda *given: calls.append(1) or by_axis(*given))
    dims, mode = random.integers(2, 4), "nearest" if seed % 4 == 0 else "bilinear"
    affine = np.diag([*random.uniform(0.7, 3, 3) * random.choice([-1, 1], 3), 1])
    image = MetaTensor(
        torch.tensor(random.normal(size=(2, *random.integers(4, 12, dims))), dtype=torch.float32), affine
    )
    padding, corners = str(random.choice(["border", "zeros", "reflection"])), bool(random.integers(2))
    spacing = Spacing(random.uniform(0.7, 2, dims), mode=mode, padding_mode=padding, align_corners=corners)

    def both_ways():
        there = spacing(image.clone())
        return there.clone(), spacing.inverse(there)

    with quicker.Quicker():
        results = both_ways()
    for found, expected in zip(results, both_ways(), strict=True):
        torch.testing.assert_close(found.as_tensor(), expected.as_tensor())
        torch.testing.assert_close(found.affine, expected.affine)
    assert len(calls) == 2 * (mode == "bilinear")


@pytest.mark.parametrize("transform", [Rotate(0.3), AsDiscrete(argmax=True), torch.argmax])
def test_a_turn_and_tied_classes_are_as_they_were(transform):
    image = MetaTensor(torch.randint(3, (4, 9, 8), generator=torch.Generator().manual_seed(0)).float())
    with quicker.Quicker():
        found = transform(image)
    assert torch.equal(found, transform(image))
