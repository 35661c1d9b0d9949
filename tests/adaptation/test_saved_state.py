import json
import math

import pytest
import torch
from safetensors.torch import load, save

from edcp import InputError
from tests.adaptation.tiny import LEARNERS, METHODS, adapt, assert_same, learned, stream, tiny

SMALL_BANKS = {"edcp": {"bank_size": 3}, "vptta": {"bank_size": 3, "neighbours": 2}}


@pytest.mark.parametrize("method", METHODS)
def test_a_stream_goes_on_from_its_stored_state(method, dims, device):
    first, second = (adapt(tiny(dims), method, device, seed=seed, **SMALL_BANKS.get(method, {})) for seed in (1, 2))
    images = stream(4, dims)
    first(images[:2])
    state = first.state_dict()
    expected = first(images[2:])
    second.load_state_dict(load(save(state)))
    assert_same(second(images[2:]), expected, device)
    assert_same(second.state_dict(), first.state_dict(), device)


def test_a_state_from_before_any_image_starts_afresh():
    adapter = adapt(tiny(), "edcp")
    state = load(save(adapter.state_dict()))
    expected = adapter(stream(2))
    adapter.load_state_dict(state)
    assert_same(adapter(stream(2)), expected)


def newer(state):
    header = json.loads(bytes(state["header"].tolist())) | {"version": 99}
    return state | {"header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)}


@pytest.mark.parametrize(
    ("origin", "spoil", "reason"),
    [
        ({"model": tiny(seed=1)}, dict, "another model"),
        ({"method": "grata"}, dict, "grata"),
        ({"learning_rate": 0.1}, dict, "options"),
        ({"activation": "sigmoid"}, dict, "activation"),
        ({}, newer, "version 99"),
        ({}, lambda _: tiny().state_dict(), "not an adapter's state"),
        ({}, lambda state: state | {"state.learned": state["state.learned"] * math.nan}, "damaged"),
        ({}, lambda state: {name: state[name] for name in state if name != "state.learned"}, "damaged"),
    ],
)
def test_a_foreign_or_damaged_state_is_refused_and_changes_nothing(origin, spoil, reason):
    other, adapter = adapt(**{"model": tiny(), "method": "tent"} | origin), adapt(tiny(), "tent")
    other(stream(2))
    adapter(stream(1))
    before = learned(adapter)
    with pytest.raises(InputError, match=reason):
        adapter.load_state_dict(spoil(other.state_dict()))
    assert_same(learned(adapter), before)


def as_version_2(state):
    header = json.loads(bytes(state["header"].tolist()))
    header["options"]["activation"] = header.pop("activation")
    shape = header.pop("shape")
    header |= {"version": 2, "kind": [shape[1], len(shape) - 2]}
    kept = {name: value for name, value in state.items() if not name.startswith("found.")}
    return kept | {"header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)}


@pytest.mark.parametrize("method", [*LEARNERS, "source", "norm"])
def test_a_state_of_version_2_goes_on_even_if_saved_again_before_any_image(method):
    first, second, third = (adapt(tiny(), method) for _ in range(3))
    first(stream(4)[:2])
    second.load_state_dict(as_version_2(first.state_dict()))
    third.load_state_dict(second.state_dict())
    expected = first(stream(4)[2:])
    assert_same([second(stream(4)[2:]), third(stream(4)[2:])], [expected] * 2)


def test_an_earlier_edcp_plus_starts_afresh_with_its_counts():
    adapter, fresh = adapt(tiny(), "edcp-plus"), adapt(tiny(), "edcp-plus")
    adapter(stream(2))
    state, passes = as_version_2(adapter.state_dict()), adapter.forward_passes
    header = json.loads(bytes(state["header"].tolist())) | {"options": {"gate": 0.5, "activation": "softmax"}}
    adapter.load_state_dict(state | {"header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)})
    assert adapter.forward_passes == passes
    assert_same(adapter(stream(2)), fresh(stream(2)))


def test_a_single_output_is_a_sigmoid_whether_or_not_that_was_said():
    model = tiny()
    model.head = torch.nn.Conv2d(8, 1, 1)
    unsaid, said = adapt(model, "tent"), adapt(model, "tent", activation="sigmoid")
    unsaid(stream(1))
    said.load_state_dict(unsaid.state_dict())
    adapt(model, "tent").load_state_dict(said.state_dict())
    assert_same(said(stream(1)), unsaid(stream(1)))
