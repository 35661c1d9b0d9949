import hashlib
import json

import pytest
import torch
from safetensors.torch import save

import edcp
from edcp.networks import model_file
from edcp.networks.loading import model_digest
from edcp.tasks import TASKS
from tests.adaptation.tiny import Tiny, adapt, assert_same, seeded, stream, tiny

TASK = TASKS["fundus"].model_copy(update={"regions": {"a": (1,), "b": (2,), "c": (3,)}})


def construct():
    return Tiny(2)


@pytest.fixture
def path(tmp_path):
    edcp.save_model(tiny(), tmp_path / "model.safetensors", TASK)
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("constructor", [construct, f"{__name__}:construct"], ids=["function", "name"])
def test_a_users_model_comes_back_with_its_task(path, constructor):
    random = torch.get_rng_state()
    model = edcp.load_model(path, constructor)
    assert_same(model.state_dict(), tiny().state_dict())
    assert model.task == TASK and not model.training and torch.equal(torch.get_rng_state(), random)
    assert adapt(model, "source").regions(stream(1)).shape[1] == 3  # sigmoid, as its task says


def test_the_same_model_gives_the_same_bytes(path, tmp_path):
    edcp.save_model(tiny().to(memory_format=torch.channels_last), tmp_path / "again", TASK)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("constructor", "reason"), [(None, "--constructor"), ("edcp:absent", "absent"), (lambda: Tiny(3), "does not fit")]
)
def test_a_users_model_needs_its_own_constructor(path, constructor, reason):
    with pytest.raises(edcp.InputError, match=reason):
        edcp.load_model(path, constructor)


def test_a_newer_version_is_refused_by_name(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(model_file, "VERSION", 99)
        edcp.save_model(tiny(), path, TASK)
    with pytest.raises(edcp.InputError, match="version 99"):
        edcp.load_model(path, construct)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1], lambda data: data[:50], lambda _: b"", lambda _: save(tiny().state_dict())]
)
def test_a_damaged_file_is_named(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(edcp.InputError, match=path.name):
        edcp.load_model(path, construct)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(edcp.InputError, match="absent"):
        edcp.load_model(tmp_path / "absent")


def test_a_pickle_is_never_run(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return (tmp_path / "mark").touch, ()

    torch.save({"weight": LeavesAMark()}, tmp_path / "model.pth")
    with pytest.raises(edcp.InputError, match=r"model\.pth"):
        edcp.load_model(tmp_path / "model.pth")
    with pytest.raises(edcp.InputError, match=r"model\.pth.*getattr.*--trust"):
        edcp.load_model(tmp_path / "model.pth", task=TASK)
    assert [path.name for path in tmp_path.iterdir()] == ["model.pth"]


@pytest.mark.parametrize("content", [torch.zeros(3), [torch.zeros(3)]])
def test_a_checkpoint_that_is_no_state_dict_is_named(tmp_path, content):
    torch.save(content, tmp_path / "model.pth")
    with pytest.raises(edcp.InputError, match=r"model\.pth"):
        edcp.load_model(tmp_path / "model.pth", task=TASK)


def test_a_released_checkpoint_is_imported_without_its_classifier(tmp_path):
    weights = seeded(edcp.ResUNet34).state_dict()
    torch.save(weights | {"res.fc.weight": torch.zeros(1000, 512), "res.fc.bias": torch.zeros(1000)}, tmp_path / "pth")
    edcp.save_model(edcp.load_model(tmp_path / "pth", task="fundus"), tmp_path / "model")
    model = edcp.load_model(tmp_path / "model")
    assert model.task == TASKS["fundus"]
    assert all(torch.equal(value, weights[name]) for name, value in model.state_dict().items())


def test_tied_and_strided_weights_and_source_statistics_come_back(tmp_path):
    def build():
        model = torch.nn.Sequential(*(torch.nn.Linear(50, 50) for _ in range(3)))
        model[1].weight = model[0].weight
        model[2].weight = torch.nn.Parameter(model[0].weight.detach().clone().T)
        return model

    model = build()
    model.source_statistics = {"0": torch.rand(2, 50)}
    edcp.save_model(model, tmp_path / "model", TASK)
    loaded = edcp.load_model(tmp_path / "model", build)
    assert_same(loaded.state_dict() | loaded.source_statistics, model.state_dict() | model.source_statistics)
    assert (tmp_path / "model").stat().st_size < 3 * 50 * 50 * 4


@pytest.mark.parametrize(
    ("preprocessing", "training", "mirror"),
    [({}, {"steps": 1}, (0, 1)), ({}, None, ()), ({"layout": "volume", "size": [8, 8, 8]}, {"steps": 1}, ())],
)
def test_version_1_opens_as_it_was_trained(tmp_path, preprocessing, training, mirror):
    task = {
        "regions": {"a": [1]},
        "preprocessing": {"layout": "picture", "channels": 3, "intensity": "z-score", "size": [8, 8]} | preprocessing,
    }
    header = {"version": 1, "architecture": "mine:Tiny", "task": task, "training": training}
    (tmp_path / "old").write_bytes(save(tiny().state_dict(), {"edcp": json.dumps(header)}))
    task = edcp.load_model(tmp_path / "old", construct).task
    assert task.mirror == mirror and not task.average_mirrors
    assert task.preprocessing.repeats_grey and not task.preprocessing.scales_each_channel


def test_a_model_files_digest_is_that_of_its_bytes(path):
    assert model_digest(path, edcp.load_model(path, construct)) == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("regions", [{"liver": [1]}, TASKS["brats"].regions])
def test_version_1_keeps_the_zero_of_its_percentiles(tmp_path, regions):
    preprocessing = {"layout": "slices", "channels": 3, "size": [8, 8], "intensity": "percentile"}
    header = {"version": 1, "architecture": "mine:Tiny", "task": {"regions": regions, "preprocessing": preprocessing}}
    (tmp_path / "old").write_bytes(save(tiny().state_dict(), {"edcp": json.dumps(header)}))
    assert model_file.task_of(tmp_path / "old").preprocessing.from_zero
