import pytest
import torch

from tests.adaptation import by_hand
from tests.adaptation.tiny import adapt, assert_close, learned, seeded, stream, tiny

SHAPES = {2: (3, 16, 24), 3: (1, 12, 12, 12)}  # wider than SSIM's window


def algorithm_1(model, images, activation, rate, bank_size=10, threshold=0.95, **parts):
    """For each image, the logits and whether it trained."""
    parts = {"decomposed": True, "alignment": True, "gate": True, "warm_up": False} | parts
    dims = images.ndim - 2
    prompt = seeded(lambda: by_hand.Prompt(images.shape[1], dims, parts["decomposed"], rate))
    optimiser, bank = torch.optim.Adam(prompt.parameters(), 0.05), []

    def key():
        return [rows.flatten() for rows in prompt.offsets[-1].weight.detach().clone().split(dims)]

    for number, image in enumerate(images.split(1), 1):
        share = by_hand.warm_up_share(number) * parts["warm_up"]
        cosines = [a @ b / a.norm() / b.norm() for old in bank[-bank_size:] for a, b in zip(key(), old, strict=True)]
        train = not parts["gate"] or len(bank) < bank_size or bool(sum(cosines) / len(cosines) < threshold)
        if train:
            prompted = prompt(image)
            logits, layer_loss = by_hand.mixed(model, prompted, share)
            if parts["alignment"]:
                by_hand.descend(optimiser, 1 - by_hand.ssim(prompted, prompt(image.sqrt())) + layer_loss)
            else:
                by_hand.descend(optimiser, by_hand.entropy(logits, activation).mean())
        bank.append(key())
        with torch.no_grad():
            logits = by_hand.mixed(model, prompt(image), share)[0]
        yield logits, train


@pytest.fixture
def compare(device, monkeypatch):
    monkeypatch.setattr("edcp.methods.edcp.jitter", lambda image, _: image.sqrt())

    def check(dims, count, activation="sigmoid", **options):
        """A large rate, so that the prompt shows in the logits."""
        model, images, trained = tiny(dims), stream(count, dims, SHAPES[dims]), []
        adapter = adapt(model, "edcp", device, activation=activation, rate=0.3, **options)
        steps = algorithm_1(model, images, activation, 0.3, **options)
        for image, (logits, train) in zip(images.split(1), steps, strict=True):
            trained.append(train)
            assert_close(adapter(image), logits, 5e-3)
            assert adapter.updates == sum(trained)
        return trained

    return check


@pytest.mark.parametrize("options", [{}, {"warm_up": True}, {"decomposed": False, "gate": False}], ids=str)
def test_steps_follow_algorithm_1(compare, dims, options):
    assert all(compare(dims, 2, **options))


def test_without_alignment_the_loss_is_the_entropy(compare, dims, activation):
    assert all(compare(dims, 2, activation, decomposed=False, alignment=False, gate=False))


@pytest.mark.parametrize(("dims", "threshold"), [(2, 0.95), (2, 0.98), (3, 0.8)])
def test_the_gate_compares_with_the_latest_keys(compare, dims, threshold):
    trained = compare(dims, 7, bank_size=3, threshold=threshold)
    assert trained[:3] == [True] * 3 and not trained[-1]


def test_once_the_gate_shuts_an_image_costs_one_forward_pass_for_good(device):
    adapter = adapt(tiny(), "edcp", device)
    adapter(stream(30))
    updates, forward, weights = adapter.updates, adapter.forward_passes, learned(adapter)["state.learned"]
    assert 10 <= updates < 30
    adapter(1 - stream(5))
    assert (adapter.updates, adapter.backward_passes, adapter.forward_passes) == (updates, updates, forward + 5)
    assert torch.equal(learned(adapter)["state.learned"], weights)
    assert learned(adapter)["state.bank"].shape == (10, 9, 6)
    assert adapter.parameter_count == 186


@pytest.mark.parametrize(
    ("options", "updates"), [({"threshold": -1}, 2), ({"threshold": 1.1}, 5), ({"threshold": -1, "gate": False}, 5)]
)
def test_the_gates_limits(options, updates, device):
    adapter = adapt(tiny(), "edcp", device, bank_size=2, **options)
    adapter(stream(5))
    assert adapter.updates == updates


def test_a_rate_of_zero_is_no_adaptation(dims, device):
    assert_close(adapt(tiny(dims), "edcp", device, rate=0)(stream(3, dims)), tiny(dims)(stream(3, dims)))


def test_a_learning_rate_of_zero_keeps_the_first_prompt(device):
    prompt, image = seeded(lambda: by_hand.Prompt(3, 2, True, 0.01), 5), stream(1)
    adapter = adapt(tiny(), "edcp", device, learning_rate=0, seed=5)
    assert_close(adapter(image.repeat(3, 1, 1, 1))[2:], tiny()(prompt(image)))
