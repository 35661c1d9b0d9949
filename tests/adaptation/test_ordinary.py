"""A method in plain PyTorch gets all that the adapter gives the built-in ones."""

import copy
import json
import math
import random
import threading

import numpy as np
import pytest
import torch
from safetensors.torch import load, save
from torch import nn

import edcp
from edcp.adaptation.guard import DroppedStep
from tests.adaptation import by_hand
from tests.adaptation.ordinary import Busy, Tent
from tests.adaptation.tiny import Tiny, adapt, assert_close, assert_same, batch_norms, learned, seeded, stream, tiny

each_method = pytest.mark.parametrize("method", [Tent, Busy])


def plain_tent(model, cases, activation):
    optimiser = torch.optim.Adam(
        [weight for layer in batch_norms(model.train()) for weight in layer.parameters()], 0.02
    )
    for case in cases:
        yield (logits := model(case))
        by_hand.descend(optimiser, by_hand.entropy(logits, activation).mean())


def test_tent_equals_a_plain_loop_and_the_built_in_one(dims, activation, device):
    images = stream(4, dims)
    ours, built_in = (
        adapt(tiny(dims), each, device, activation=activation, learning_rate=0.02) for each in (Tent, "tent")
    )
    expected = torch.cat(list(plain_tent(tiny(dims), images.split(1), activation)))
    assert_close(ours(images), expected, 1e-4)
    assert_close(built_in(images), expected, 2e-3)
    for count in ("updates", "forward_passes", "backward_passes", "parameter_count"):
        assert getattr(ours, count) == getattr(built_in, count) > 0


@each_method
def test_the_callers_model_images_and_generators_are_untouched(method, dims, device):
    def generators():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()

    model, images = tiny(dims), stream(2, dims)
    before = generators()
    with torch.inference_mode():
        logits = (adapter := adapt(model, method, device))(images)
    assert_same(model.state_dict(), tiny(dims).state_dict())
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters()) and not model.training
    assert torch.equal(images, stream(2, dims)) and generators() == before and not logits.requires_grad
    assert torch.equal(adapter.unadapted_regions(images), adapt(model, "source", device).regions(images))


@each_method
@pytest.mark.parametrize("cut", range(5))
def test_a_stored_state_resumes_in_an_adapter_with_another_seed_and_past(method, cut, device):
    first, second, images = adapt(tiny(), method, device, seed=1), adapt(tiny(), method, device, seed=2), stream(7)
    for image in images[:cut]:
        first(image[None])
    second(images[:1])
    second.load_state_dict(load(save(first.state_dict())))
    assert_same(second.predict(images[:2]), first.predict(images[:2]), device)
    assert_same(second(images[cut:]), first(images[cut:]), device)
    assert (second.updates, second.forward_passes) == (first.updates, first.forward_passes)


def test_a_busy_method_runs_as_it_would_with_nothing_round_it():
    """Saving and restoring between its calls changes nothing."""

    class Steady(Busy):
        def forward(self, images):
            self.count -= 100
            return super().forward(images)

        def adapt(self, images):
            super().adapt(images)
            return self.forward(images)

    left_alone, restored = adapt(tiny(), Steady), adapt(tiny(), Steady)
    for image in stream(5).split(1):
        assert_same(restored(image), left_alone(image))
        restored.load_state_dict(restored.state_dict())


def test_seeds_resets_and_copies(device):
    adapter, images = adapt(tiny(), Busy, device, seed=1), stream(4)
    expected = adapter(images)
    adapter.reset(seed=2)
    assert (adapter(images) - expected).abs().max() > 0.01
    adapter.reset(seed=1)
    assert math.isnan(adapter.notes["loss"])
    assert_same(adapter(images[:2]), expected[:2], device)
    assert type(adapter.notes["loss"]) is float and adapter.notes["loss"] > 0
    assert_same(copy.deepcopy(adapter)(images[2:]), expected[2:], device)
    assert (adapter.forward_passes, adapter.backward_passes) == (6, 2)


def test_a_state_holds_only_what_has_changed():
    adapter = adapt(tiny(), Tent)
    adapter(stream(2))
    values = sum(each.numel() for name, each in learned(adapter).items() if name.startswith("state.self"))
    assert values == 3 * 64 + 8  # scales and shifts, Adam's two moments, and its counts


@pytest.mark.parametrize("base", [Tent, Busy])
@pytest.mark.parametrize("fault", ["weights", "number", "error", "image"])
@pytest.mark.parametrize("cut", [0, 3])
def test_a_bad_step_is_taken_back(base, fault, cut, device):
    class Faulty(base):
        def adapt(self, images):
            logits = super().adapt(images)
            if images.max() > 5:
                self.model.head.weight.data *= math.nan if fault == "weights" else 2
                self.score = float("nan") if fault == "number" else 1 / (fault != "error")
            return logits

    adapter, clean, images = adapt(tiny(), Faulty, device), adapt(tiny(), Faulty, device), stream(6)
    for image in images[:cut]:
        adapter(image[None]), clean(image[None])
    if fault in ("error", "image"):
        with pytest.raises(ZeroDivisionError if fault == "error" else edcp.InputError):
            adapter(images[:1] + (9 if fault == "error" else math.nan))
    else:
        with pytest.warns(DroppedStep):
            assert adapter(images[:1] + 9).isfinite().all()
        assert adapter.notes["step_dropped"]
        clean.load_state_dict(clean.state_dict() | {"random": adapter.state_dict()["random"]})
    assert_same(adapter(images[cut:]), clean(images[cut:]), device)
    assert adapter.updates == clean.updates == 6
    assert not adapter.notes["step_dropped"]


def test_a_window_that_gives_nan_is_noted_too(device):
    class Fragile(Tent):
        def forward(self, images):
            return self.model(images) * (5 - images.max()).sqrt()

    adapter, images = adapt(tiny(), Fragile, device), stream(2)
    adapter.learn(images)
    assert not adapter.notes["step_dropped"]
    with pytest.warns(DroppedStep):
        assert adapter.predict(images + 9).isfinite().all()
    assert adapter.notes["step_dropped"]


def test_a_long_case_is_learned_from_once_and_its_samples_statistics_serve_it_all(device):
    slices = stream(40)
    ours, built_in = (adapt(tiny(), method, device, learning_rate=0) for method in (Tent, "tent"))
    assert_close(ours.volume(slices), built_in.volume(slices))
    assert ours.backward_passes == 1


@each_method
@pytest.mark.parametrize("windows", [False, True])
def test_frozen_predicts_as_the_adapter_did(method, windows, dims, device):
    adapter, images = adapt(tiny(dims), method, device), stream(4, dims).to(device)
    adapter.learn(images[:2]) if windows else adapter(images[:2])
    frozen, expected = adapter.frozen(), adapter.predict(images[2:])
    adapter(images)
    for _ in range(2):
        assert_close(frozen.eval()(images[2:]), expected, 1e-5)


@pytest.mark.parametrize("windows", [False, True])
def test_frozen_exports_also_at_a_size_that_needs_padding(windows):
    adapter, image = adapt(tiny(), Tent), stream(1, shape=(3, 13, 17))
    adapter.learn(stream(2)) if windows else adapter(stream(2))
    assert_close(torch.export.export(adapter.frozen(), (image,)).module()(image), adapter.predict(image))


def test_a_map_of_one_pixel_keeps_the_sources_statistics_as_in_the_built_in_one():
    images = stream(3, shape=(3, 2, 2))
    assert_close(adapt(tiny(), Tent)(images), adapt(tiny(), "tent", learning_rate=0.02)(images), 2e-3)


class Named(Tiny):
    def forward(self, x, features=False):
        return self.stem(x) if features else {"aux": x[..., ::2], "out": super().forward(x)}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", ["named", "script", "hooked"])
def test_the_model_and_its_copies_give_logits_at_any_size(form):
    class Learning(edcp.Method):
        def setup(self, image):
            self.teacher, self.optimiser = copy.deepcopy(self.model), torch.optim.SGD(self.model.parameters(), 0.005)

        def adapt(self, images):
            assert form != "named" or self.model(images, features=True).shape[1] == 8
            self.model(images).square().mean().backward()
            self.optimiser.step()
            return self.teacher(images)

    model, images = seeded(lambda: Named(2)) if form == "named" else tiny(), stream(2, shape=(3, 13, 17))
    if form == "hooked":
        model.register_forward_hook(lambda _, inputs, logits: (2 * logits, None))
    model = torch.jit.trace(model, stream(1)) if form == "script" else model
    adapter, source, resumed = adapt(model, Learning), adapt(model, "source"), adapt(model, Learning)
    assert_close(adapter(images), source(images))
    resumed.load_state_dict(adapter.state_dict())
    assert_same(resumed.predict(images), adapter.predict(images))
    assert (adapter.predict(images) - source(images)).abs().max() > 0.01


def test_it_runs_in_float32_and_says_so():
    adapter = adapt(tiny(), Tent, precision="bfloat16")
    assert adapter.precision == "float32"
    assert_same(adapter(stream(2)), adapt(tiny(), Tent)(stream(2)))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"adapt": lambda self, images: setattr(self, "lock", threading.Lock())}, "new lock in self.lock"),
        ({"adapt": lambda self, images: images[:, 0]}, r"adapt must return logits of shape \(1, 3, 16, 24\)"),
        ({"adapt": lambda self, images: self.note(loss=1)}, "must list 'loss'"),
        ({"adapt": lambda *_: None, "forward": torch.enable_grad()(Tent.adapt)}, "Learn in `adapt`"),
    ],
)
def test_what_cannot_work_is_named(members, message):
    with pytest.raises(edcp.InputError, match=message):
        adapt(tiny(), type("Wrong", (Tent,), members))(stream(1))


def test_a_state_of_an_edited_method_or_a_damaged_one_is_refused_and_nothing_is_lost():
    def edited(extra):
        def setup(self, image):
            Tent.setup(self, image)
            vars(self).update(extra)

        adapter = adapt(tiny(), type("Mine", (Tent,), {"setup": setup}))
        adapter(stream(2))
        return adapter

    adapter, state = edited({}), edited({}).state_dict()
    layout = json.loads(bytes(state["state.layout"].tolist()))
    layout["nodes"]["new"] = {"class": "pathlib PosixPath", "contents": []}
    for wrong in (
        edited({"extra": nn.Linear(1, 1)}).state_dict(),
        {name: value for name, value in state.items() if not name.endswith("params/0")},
        state | {"state.layout": torch.tensor(list(json.dumps(layout).encode()), dtype=torch.uint8)},
        state | {"state.layout": state["state.layout"][:9]},
    ):
        with pytest.raises(edcp.InputError, match="another version of the method"):
            adapter.load_state_dict(wrong)
    assert_same(adapter(stream(2)), edited({})(stream(2)))
