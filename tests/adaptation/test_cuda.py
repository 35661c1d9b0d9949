import warnings

import pytest
import torch

from tests.adaptation.tiny import METHODS, SHAPES, adapt, assert_close, stream, tiny

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.parametrize("device", ["cuda"], indirect=True),
]


def run(method, dims, precision, device):
    """Two sizes in turn, so that each recording is replayed after another; then a reset, and two volumes."""
    adapter = adapt(tiny(dims), method, device, precision=precision)
    sizes = (stream(4, dims).split(1), stream(4, dims, (*SHAPES[dims][:-1], 12)).split(1))
    logits = [adapter(image.to(device)) for pair in zip(*sizes, strict=True) for image in pair]
    counts = [adapter.updates, adapter.forward_passes, adapter.backward_passes]
    adapter.reset(seed=1)
    logits += [adapter(image.to(device)) for image in sizes[0]]
    logits += [adapter.volume(gain * stream(2, dims).to(device)) for gain in (1, 0.5)]
    counts += [adapter.updates, adapter.forward_passes, adapter.backward_passes]
    return logits, counts, adapter._network.graphs.recordings


@pytest.mark.parametrize("method", [method for method in METHODS if method != "background"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 5e-3), ("bfloat16", 0.2)])
def test_a_recorded_graph_gives_what_the_eager_call_gives(method, dims, precision, tolerance, device, monkeypatch):
    logits, counts, recordings = run(method, dims, precision, device)
    monkeypatch.setattr("edcp.backends.graphs.MOST_SHAPES", 0)
    eager_logits, eager_counts, no_recordings = run(method, dims, precision, device)
    assert any(recordings.values()) and not no_recordings
    assert_close(logits, eager_logits, tolerance)
    assert counts == eager_counts


@pytest.mark.parametrize(("method", "options"), [("source", {}), ("edcp", {"bank_size": 2, "threshold": -1})])
def test_an_image_waits_for_the_gpu_once(method, options, device):
    adapter, images = adapt(tiny(), method, device, precision="auto", **options), stream(10).to(device)
    adapter(images)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            for image in images.split(1):
                adapter(image)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits = [warning for warning in caught if "called a synchronizing" in str(warning.message)]
    assert 0 < len(waits) <= len(images), {(wait.filename, wait.lineno) for wait in waits}


def test_cuda_is_the_default_and_its_state_goes_on_on_a_cpu(device):
    adapter, on_cpu, random = adapt(tiny(), "edcp", None), adapt(tiny(), "edcp"), torch.cuda.get_rng_state()
    adapter(stream(3))
    on_cpu.load_state_dict(adapter.state_dict())
    assert_close(on_cpu(stream(1)), adapter(stream(1)), 5e-3)
    assert adapter.device.type == device and torch.equal(torch.cuda.get_rng_state(), random)
