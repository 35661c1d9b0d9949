"""A method from outside, by each way of naming it."""

import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from pydantic import ValidationError

import edcp
from edcp.adaptation.catalogue import method_class, method_names, option_names, options_of
from edcp.adaptation.options import COLUMNS
from edcp.evaluation.records import columns
from edcp.evaluation.settings import Row
from edcp.methods.vptta import Vptta
from edcp.quality.assessment import unassessed
from tests.adaptation.ordinary import Tent
from tests.adaptation.tiny import adapt, assert_same, stream, tiny

FILES = {
    "theirs/__init__.py": "from .first import First as Renamed\n",
    "theirs/first.py": """
from __future__ import annotations
import abc
from typing import TYPE_CHECKING, ClassVar
import edcp as e
if TYPE_CHECKING:
    from torch import nn

class Helper:
    size: int = 1

class Mixin(abc.ABC):
    mixed: int = 0

class First(Mixin, e.Method):
    gain: float = 1.0
    teacher: nn.Module
    _private: int = 0
    CONSTANT: ClassVar[int] = 3
    notes: dict = {}

    def adapt(self, images):
        return self.gain * self.model(images)
""",
    "ours.py": """
import edcp.methods.vptta
from theirs import Renamed
from edcp.methods.tent import Tent

class Second(Renamed):
    gain = 2
    extra: tuple[int, ...] = (1, 2)

class Warm(edcp.methods.vptta.Vptta):
    neighbours: int = 2
    heat: float = 0.5

class Tent(Tent):
    pass

Made = type("Made", (Second,), {"__annotations__": {"late": int}, "late": 1, "__module__": __name__})

class Plain:
    pass
""",
    "broken.py": "import missing_library\n",
    "installed/lab-1.dist-info/METADATA": "Name: lab\nVersion: 1\n",
    "installed/lab-1.dist-info/entry_points.txt": "[edcp.methods]\nsecond=ours:Second\ntent=ours:Warm\ntwice=a:B\n",
    "installed/rival-1.dist-info/METADATA": "Name: rival\nVersion: 1\n",
    "installed/rival-1.dist-info/entry_points.txt": "[edcp.methods]\ntwice = c:D\n",
}
OPTIONS = {
    "theirs.first:First": ["mixed", "gain"],
    "theirs:Renamed": ["mixed", "gain"],
    "ours:Second": ["mixed", "gain", "extra"],
    "second": ["mixed", "gain", "extra"],
    "ours:Warm": ["learning_rate", "bank_size", "neighbours", "heat"],
    "ours:Tent": ["learning_rate"],
    "tent": ["learning_rate"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*filter(None, sys.path), str(tmp_path / "installed")])
    yield
    for name in ("theirs", "theirs.first", "ours"):
        sys.modules.pop(name, None)


def test_a_config_is_checked_with_no_torch_and_none_of_the_users_code():
    program = f"""
import sys
sys.path.append("installed")
from edcp.adaptation.catalogue import method_names, option_names
assert {{name: option_names(name) for name in {list(OPTIONS)}}} == {OPTIONS}
assert all(option_names(name) is not None for name in method_names())
assert not {{"torch", "ours", "theirs"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", [*OPTIONS, *method_names(), "ours:Made"])
def test_the_text_and_the_class_agree_on_the_options(name):
    assert option_names(name) == list(options_of(method_class(name)))


def test_every_name_of_a_class_runs_it_and_shares_its_states():
    images, state = stream(1), None
    for method in ("second", "ours:Second", method_class("second")):
        adapter = adapt(tiny(), method)
        assert adapter.options == {"mixed": 0, "gain": 2, "extra": (1, 2)}
        adapter.load_state_dict(state or adapter.state_dict())
        assert_same(adapter(images), 2 * tiny()(images))
        state = adapter.state_dict()
    assert adapter.method == "ours:Second" and adapt(tiny(), Vptta).method == "vptta"
    with pytest.raises(edcp.InputError, match="of the method ours:Second"):
        adapt(tiny(), "theirs:Renamed").load_state_dict(state)


def test_a_subclass_of_a_built_in_method_inherits_its_options_and_their_limits():
    assert_same(
        adapt(tiny(), "ours:Warm", bank_size=3)(stream(4)), adapt(tiny(), "vptta", bank_size=3, neighbours=2)(stream(4))
    )
    with pytest.raises(edcp.InputError, match="bank_size"):
        adapt(tiny(), "ours:Warm", bank_size=0)


def test_a_method_may_be_a_dataclass():
    @dataclass
    class Scaled(edcp.Method):
        gains: list[float] = field(default_factory=lambda: [2.0, 3.0])

        def __post_init__(self):
            self.gain = sum(self.gains)

        def adapt(self, images):
            return self.gain * self.model(images)

    assert_same(adapt(tiny(), Scaled)(stream(1)), 5 * tiny()(stream(1)))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"method": "secnd"}, "unknown method 'secnd'.*vptta, second.*MODULE:CLASS"),
        ({"method": "twice"}, "several packages.*a:B, c:D"),
        ({"method": "ours.py:Second"}, "write mine:Mine"),
        ({"method": "src/ours:Second"}, "is not MODULE:CLASS"),
        ({"method": "our:Second"}, "no module our in"),
        ({"method": "ours:Secnd"}, "no such class"),
        ({"method": "ours:Plain"}, "subclass of edcp.Method"),
        ({"method": "broken:Any"}, "cannot be imported.*missing_library"),
        ({"method": "ours:Warm", "sweep": {"haet": [1]}}, "no option 'haet'; it has learning_rate"),
    ],
)
def test_a_wrong_row_is_named(row, message):
    with pytest.raises(ValidationError, match=message):
        Row(**row)


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (edcp.Method, {}, "must define adapt"),
        (edcp.Method, {"forward": Tent.adapt}, "must define adapt"),
        (edcp.Method, {"predict": Tent.adapt}, "must define adapt"),
        (Vptta, {"adapt": Tent.adapt}, "both `adapt` and `predict`"),
        (Tent, {"__init__": lambda self, model: None}, "__init__, which is never called"),
        (Tent, {"__annotations__": {"seed": int}, "seed": 1}, "option named 'seed'"),
        (Tent, {"notes": {"entropy": 0.0}}, "note named 'entropy'"),
        (Tent, {"__annotations__": {"kind": type}, "kind": int}, "an option must be a number"),
    ],
)
def test_a_class_that_cannot_work_is_refused(base, members, message):
    with pytest.raises(edcp.InputError, match=message):
        adapt(tiny(), type("Wrong", (base,), members))


def test_no_note_can_replace_a_column_of_a_record():
    taken = {*columns(["liver"], unassessed(["liver"]).notes), *adapt(tiny(), "source").notes}
    assert {name for name in taken if not COLUMNS.fullmatch(name)} == {"new_domain"}


def test_an_instance_or_an_option_with_no_type_is_explained():
    with pytest.raises(edcp.InputError, match=r"pass the class, as in edcp.adapt\(model, Tent,"):
        Tent(learning_rate=1)
    with pytest.raises(edcp.InputError, match=r"no option 'steps'.* only if it has a type"):
        adapt(tiny(), type("Untyped", (Tent,), {"steps": 1}), steps=2)
