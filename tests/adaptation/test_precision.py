import pytest
import torch

from edcp.adaptation.statistics import Mixed
from edcp.hardware import choose_precision
from tests.adaptation.tiny import METHODS, adapt, assert_close, explored, learned, stream, tiny


@pytest.mark.parametrize("method", METHODS)
def test_bfloat16_is_close_to_float32_and_learns_in_float32(method, device):
    adapter = adapt(tiny(), method, device, precision="bfloat16")
    logits, expected = adapter(stream(3)), adapt(tiny(), method, device)(stream(3))
    assert (adapter.precision, logits.dtype) == ("bfloat16", torch.float32)
    assert (logits - expected).norm() < 0.03 * expected.norm()
    assert all(value.itemsize >= 4 for value in learned(adapter).values() if value.is_floating_point())


def test_bfloat16_leaves_the_first_convolution_and_all_statistics_in_float32(dims, device):
    model, image, rule = tiny(dims), stream(1, dims), Mixed(0.5)
    network = explored(model, image, "bfloat16", device)
    network(image.to(device), rule)
    variance, mean = torch.var_mean(model.stem[0](image)[0].flatten(1), 1, correction=0)
    assert_close(rule.seen[network.layers[0]], (mean, variance), 3e-5)
    assert {value.dtype for moments in rule.seen.values() for value in moments} == {torch.float32}
    assert network.runner.backends[4] is not None


@pytest.mark.parametrize(("native", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_bfloat16_is_chosen_only_where_it_is_native(native, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert choose_precision("auto", torch.device("cpu")) == precision
