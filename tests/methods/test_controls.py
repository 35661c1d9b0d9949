"""InTEnt and the plain average over views, against their formulas."""

import copy

import torch

from tests.adaptation import by_hand
from tests.adaptation.tiny import adapt, assert_close, batch_norms, stream, tiny


def test_intent(dims, activation, device):
    model, image, own = tiny(dims), stream(1, dims), []
    training = copy.deepcopy(model).train()
    for layer in batch_norms(training):
        layer.register_forward_pre_hook(
            lambda _, x: own.append(torch.var_mean(x[0][0].flatten(1).detach(), 1, correction=0))
        )
    training(image)
    outputs, entropies = [], []
    for share in (0, 0.2, 0.4, 0.6, 0.8, 1):
        mixed = copy.deepcopy(model)
        for layer, (variance, mean) in zip(batch_norms(mixed), own, strict=True):
            layer.running_mean.lerp_(mean, share), layer.running_var.lerp_(variance, share)
        logits = mixed(image).detach()
        inside, entropy = (
            logits.argmax(1) > 0 if activation == "softmax" else logits > 0,
            by_hand.entropy(logits, activation),
        )
        outputs.append(by_hand.probabilities(logits, activation))
        entropies.append(torch.stack([entropy[inside].mean(), entropy[~inside].mean()]).nanmean())
    scores = -torch.stack(entropies)
    weights = ((scores - scores.min()) / (scores.max() - scores.min())).softmax(0)
    found = adapt(model, "intent", device, activation=activation)(image)
    assert_close(by_hand.probabilities(found, activation), torch.tensordot(weights, torch.stack(outputs), 1), 2e-3)


def test_views_mirror_only_what_may_be_mirrored(monkeypatch):
    monkeypatch.setattr("edcp.methods.views.GAMMAS", (1.0,))
    monkeypatch.setattr("edcp.methods.views.ZOOMS", (1.0,))
    model, images = tiny(), stream(2)
    expected = (3 * model(images).softmax(1) + model(images.flip(2)).flip(2).softmax(1)) / 4
    assert_close(adapt(model, "views", mirror=[0])(images).softmax(1), expected)
