"""Models of every habit: other normalisation, hooks, several outputs, probabilities, scripts and fixed sizes."""

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import edcp
from edcp import InputError
from tests.adaptation.by_hand import descend, entropy
from tests.adaptation.tiny import METHODS, Tiny, adapt, assert_close, assert_same, fitted, noise, seeded, stream, tiny

SOURCE = noise(4, 3, 16, 24)


class MapLayerNorm(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Moved(nn.Module):
    def __init__(self, *axes):
        super().__init__()
        self.axes = axes

    def forward(self, x):
        return x.movedim(*self.axes)


NORMS = {
    "instance": nn.InstanceNorm2d,
    "group": lambda width: nn.GroupNorm(2, width),
    "layer": lambda width: nn.Sequential(Moved(1, -1), nn.LayerNorm(width), Moved(-1, 1)),
    "layer on maps": MapLayerNorm,
    "batch with no statistics": lambda width: nn.BatchNorm2d(width, track_running_stats=False),
    "none": nn.Identity,
}


def normed(name):
    return seeded(lambda: Tiny(2, NORMS[name]).eval())


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("method", METHODS)
def test_each_method_runs_on_each_norm_or_says_what_it_needs(name, method):
    model = normed(name)
    edcp.measure_source(model, SOURCE.split(1))
    no_scales = name == "none" and method in ("tent", "cotta", "sar", "grata")
    if no_scales or (method in ("norm", "intent") and not name.startswith(("instance", "batch"))):
        with pytest.raises(InputError, match=f"{method} needs"):
            adapt(model, method)
        return
    logits = adapt(model, method).volume(stream(2))
    assert logits.shape == (2, 3, 16, 24) and logits.isfinite().all()
    if method == "source":
        assert_close(logits, torch.cat([model(image) for image in stream(2).split(1)]))


@pytest.mark.parametrize("name", ["instance", "group", "layer"])
def test_tent_learns_scales_and_shifts_even_where_the_layers_have_none(name):
    affine = {"instance": lambda width: nn.InstanceNorm2d(width, affine=True)}.get(name, NORMS[name])
    twin, expected = seeded(lambda: Tiny(2, affine)), []
    optimiser = torch.optim.Adam([weight for weight in twin.parameters() if weight.shape == (8,)], 0.02)
    for image in stream(3).split(1):
        expected.append(logits := twin(image))
        descend(optimiser, entropy(logits, "softmax").mean())
    assert_close(adapt(normed(name), "tent", learning_rate=0.02)(stream(3)), torch.cat(expected), 2e-3)


@pytest.mark.parametrize("method", ["edcp", "vptta"])
def test_source_statistics_are_asked_for_and_are_the_mean_over_the_cases(method):
    model = normed("instance")
    with pytest.raises(InputError, match="--source-scans"):
        adapt(model, method)
    edcp.measure_source(model, SOURCE.split(1))
    variance, mean = torch.var_mean(model.stem[0](SOURCE), (2, 3), correction=0)
    assert_close(model.source_statistics["stem.1"], torch.stack([mean.mean(0), variance.mean(0)]), 1e-5)
    adapter = adapt(model, method)
    adapter(SOURCE[:1])
    near = adapter.shift
    adapter(stream(1))
    assert adapter.updates == 2 and near < adapter.shift / 3


@pytest.mark.parametrize("method", ["source", "norm", "tent", "edcp"])
def test_a_batch_norm_with_an_activation_inside_is_the_two_apart(method):
    from timm.layers import BatchNormAct2d

    joined = fitted(lambda: Tiny(2, BatchNormAct2d), SOURCE)
    apart = fitted(lambda: Tiny(2, lambda width: nn.Sequential(nn.BatchNorm2d(width), nn.ReLU())), SOURCE)
    joined.down[2].inplace = apart.down[2].inplace = False
    assert_close(adapt(joined, method)(stream(3)), adapt(apart, method)(stream(3)), 2e-3)


class Hooked(nn.Module):
    """Its skip comes through a closure, and is cleared only at the end of a pass."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3, padding=1))
        self.head, self.skips = nn.Sequential(nn.BatchNorm2d(8), nn.Conv2d(8, 2, 1)), []
        self.encoder[0].register_forward_hook(lambda _, inputs, out: self.skips.append(out))

    def forward(self, x):
        deep = self.encoder(x)
        out = self.head(torch.cat([deep, self.skips[0]], 1))
        self.skips.clear()
        self.last = out
        return out


@pytest.mark.parametrize("method", ["source", "edcp"])
def test_skips_that_come_through_hooks(method):
    model = fitted(Hooked, SOURCE)
    expected = model(stream(3))
    adapter = adapt(model, method, **{"rate": 0} if method == "edcp" else {})
    for image, logits in zip(stream(3).split(1), expected.split(1), strict=True):
        assert_close(adapter(image), logits)
        assert adapter.shift > 0
    assert not model.skips and model.last is expected


class Standardised(nn.Conv2d):
    def forward(self, x):
        return self._conv_forward(x, self.weight / self.weight.view(8, -1).std(1).view(-1, 1, 1, 1), self.bias)


class Doing(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Casting(nn.Sequential):
    def forward(self, x):
        return super().forward(x.to(self[0].weight.dtype))


def round_(layer):
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), layer, nn.Conv2d(8, 2, 1))


HABITS = {
    "weight norm": lambda: round_(nn.utils.parametrizations.weight_norm(nn.Conv2d(8, 8, 1))),
    "pruned": lambda: round_(prune.l1_unstructured(nn.Conv2d(8, 8, 1), "weight", 0.3)),
    "views its weight": lambda: round_(Standardised(8, 8, 3, padding=1)),
    "pools its batch": lambda: round_(Doing(lambda x: x - x.view(len(x), -1).mean())),
    "changes its input": lambda: nn.Sequential(Doing(lambda x: x.sub_(0.5)), round_(nn.ReLU())),
    "reads a layer": lambda: Casting(*round_(nn.ReLU())),
    "data parallel": lambda: nn.DataParallel(round_(nn.ReLU())),
}


@pytest.mark.parametrize("name", HABITS)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 5e-4), ("bfloat16", 0.1)])
def test_a_model_that_runs_by_itself_runs_here(name, precision, tolerance):
    model, images = seeded(HABITS[name]).eval(), stream(2)
    expected = torch.cat([model(image.clone()) for image in images.split(1)])
    assert_close(adapt(model, "source", precision=precision).volume(images), expected, tolerance)
    for method in ("tent", "edcp"):
        (adapter := adapt(model, method, precision=precision))(images)
        assert adapter.updates == 2
    assert torch.equal(images, stream(2))


def returning(wrap):
    return nn.Sequential(tiny(), Doing(wrap))


@pytest.mark.parametrize(
    "wrap", [lambda y: {"aux": -y, "out": y}, lambda y: [y[..., ::2, ::2], y], lambda y: (y, y.mean((2, 3)), None)]
)
def test_the_one_output_that_can_be_the_masks_is_taken(wrap):
    assert_close(adapt(returning(wrap), "source")(stream(2)), tiny()(stream(2)))


@pytest.mark.parametrize(("wrap", "output"), [(lambda y: {"a": -y, "b": y}, "b"), (lambda y: (-y, y), -1)])
def test_of_several_outputs_the_user_chooses(wrap, output):
    with pytest.raises(InputError, match="output="):
        adapt(returning(wrap), "source")(stream(1))
    with pytest.raises(InputError, match="no output 7"):
        adapt(returning(wrap), "source", output=7)(stream(1))
    assert_close(adapt(returning(wrap), "source", output=output)(stream(1)), tiny()(stream(1)))


def written_into(y):
    out = torch.zeros_like(y)
    out[:, 1] = y[:, 1].sigmoid()
    return out


ENDINGS = [
    lambda y: y.softmax(1),
    lambda y: y.log_softmax(1),
    nn.functional.logsigmoid,
    lambda y: torch.cat([y[:, :1].sigmoid(), y[:, 1:]], 1),
    lambda y: (y.sigmoid() + (2 * y).sigmoid()).clamp(1e-6, 2) / 2,
    lambda y: 1 / (1 + (-y).exp()),
    lambda y: nn.functional.interpolate(y.sigmoid(), scale_factor=1.0, mode="bilinear"),
    lambda y: (y > 0).float(),
    torch.no_grad()(lambda y: y.sigmoid()),
    written_into,
]


@pytest.mark.parametrize("ending", ENDINGS)
def test_probabilities_are_never_read_as_logits(ending):
    for model in (returning(ending), torch.jit.trace(returning(ending), stream(1))):
        with pytest.raises(InputError, match="returns='probabilities'"):
            adapt(model, "source")(stream(1))


@pytest.mark.parametrize("ending", [lambda y: y / 1000 + 0.5, lambda y: (y - 100) * y.sigmoid()])
def test_logits_that_happen_to_be_small_or_negative_are_logits(ending):
    assert_close(adapt(returning(ending), "source")(stream(1)), ending(tiny()(stream(1))))


def test_probabilities_that_are_declared_adapt_as_their_logits_do(activation):
    squash = (lambda y: y.softmax(1)) if activation == "softmax" else torch.sigmoid
    options = {"activation": activation, "learning_rate": 0.01}
    found = adapt(returning(squash), "tent", returns="probabilities", **options)(stream(3))
    assert_close(squash(found), squash(adapt(tiny(), "tent", **options)(stream(3))), 2e-3)


@pytest.mark.parametrize("seal", [torch.jit.script, lambda model: torch.export.export(model, (stream(1),))])
def test_scripts_and_programs_run_with_the_methods_that_need_no_layers(seal):
    sealed = seal(tiny())
    assert_close(adapt(sealed, "source").volume(stream(3)), tiny()(stream(3)))
    for method in ("tent", "edcp"):
        with pytest.raises(InputError, match="access to the model's layers"):
            adapt(sealed, method)


@pytest.mark.parametrize("method", METHODS)
def test_a_model_of_one_size_adapts_and_reloads_its_state(method):
    model = fitted(lambda: nn.Sequential(Doing(lambda x: x + SOURCE[:1]), Tiny(2)), SOURCE)
    first, second = adapt(model, method), adapt(model, method)
    first(stream(2))
    second.load_state_dict(first.state_dict())
    assert_same(second(stream(1)), first(stream(1)))
    with pytest.raises(InputError, match="cannot take"):
        first.unadapted_regions(stream(1, shape=(3, 20, 20)))
