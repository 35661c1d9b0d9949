"""The loop, with a tiny network in the ResUNet's place."""

import pytest
import torch

import edcp
from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.store import CaseStore, write_store
from edcp.training import loop
from edcp.training.batches import Batches
from edcp.training.settings import Training
from edcp.training.trainer import Trainer
from tests.adaptation.tiny import Tiny

TASK = edcp.Task(regions={"disc": (1, 2), "rim": (1,), "cup": (2,)}, preprocessing=edcp.Preprocessing(size=(24, 24)))


class Killed(Exception):
    pass


@pytest.fixture(scope="module")
def store(manifest):
    write_store(read_manifest(manifest)[:6], TASK, manifest.with_name("cases.h5"))
    with CaseStore(manifest.with_name("cases.h5")) as cases:
        yield cases


@pytest.fixture
def train(manifest, store, tmp_path, monkeypatch):
    """Trains into a file of the given name, and returns the steps that it took."""
    monkeypatch.setattr(loop, "build_network", lambda _: Tiny(2))
    monkeypatch.setattr("edcp.training.checkpoint.SHORTEST_INTERVAL", 0)
    monkeypatch.setattr("edcp.training.checkpoint.WORK_PER_PAUSE", 0)
    real_step = Trainer.step

    def run(name, killed_at=None, cases=store.names[:5], code="", **settings):
        taken = []

        def step(self, number, *batch):
            if number == killed_at:
                raise Killed
            taken.append(number)
            return real_step(self, number, *batch)

        monkeypatch.setattr(Trainer, "step", step)
        training = Training(**{"steps": 6, "batch_size": 2, "encoder": "random"} | settings)
        loop.train(manifest.with_name("cases.h5"), cases, TASK, training, tmp_path / f"{name}.safetensors", "cpu", code)
        return taken

    return run


def test_training_learns_to_find_the_disc_of_an_unseen_eye(train, store, tmp_path):
    random = torch.get_rng_state()
    train("model", steps=80, batch_size=4, learning_rate=0.03)
    model, name = edcp.load_model(tmp_path / "model.safetensors", lambda: Tiny(2)), store.names[5]
    found, disc = model(torch.from_numpy(store.images(name)))[:, 0].detach().numpy() > 0, store.labels(name) > 0
    assert 2 * (found & disc).sum() / (found.sum() + disc.sum()) > 0.8
    assert [path.stem for path in tmp_path.iterdir()] == ["model"] and torch.equal(torch.get_rng_state(), random)
    adapter = edcp.adapt(model, "source")
    adapter.learn(images := torch.from_numpy(store.images(name)))
    adapter.assess(images, torch.full((1, 3, 24, 24), -9.0))
    assert "every training scan had it: disc" in adapter.notes["review_reason"]


@pytest.mark.parametrize("settings", [{}, {"optimiser": "sgd", "recipe": "strong"}], ids=str)
def test_a_killed_training_goes_on_to_the_same_bytes(train, tmp_path, settings):
    train("unbroken", **settings)
    with pytest.raises(Killed):
        train("resumed", killed_at=4, **settings)
    assert not (tmp_path / "resumed.safetensors").exists()
    assert train("resumed", **settings) == [4, 5]
    assert (tmp_path / "resumed.safetensors").read_bytes() == (tmp_path / "unbroken.safetensors").read_bytes()


@pytest.mark.parametrize("other", ["seed", "learning_rate", "code", "cases"])
def test_a_checkpoint_of_other_settings_is_ignored(train, store, other):
    changes = {"seed": 1, "learning_rate": 0.01, "code": "edited", "cases": store.names[1:]}
    with pytest.raises(Killed):
        train("model", killed_at=2, **{other: changes[other]})
    assert train("model") == list(range(6))


def test_epochs_take_the_place_of_steps(train):
    assert len(train("model", epochs=3)) == 8


def test_each_epoch_takes_every_case_once(store):
    batches = Batches(store, store.names, 4, seed=0)
    epochs = torch.cat([batches(step)[0] for step in range(3)]).sum((1, 2, 3)).view(2, 6).tolist()
    assert len(set(epochs[0])) == 6 and sorted(epochs[0]) == sorted(epochs[1]) and epochs[0] != epochs[1]


@pytest.mark.parametrize(("settings", "reason"), [({"learning_rate": 1e30}, "diverged"), ({"cases": []}, "no case")])
def test_a_training_that_fails_writes_no_model(train, tmp_path, settings, reason):
    with pytest.raises(edcp.InputError, match=reason):
        train("model", **settings)
    assert not (tmp_path / "model.safetensors").exists()
