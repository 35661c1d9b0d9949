import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edcp.errors import InputError
from edcp.pipeline.config import load_config, merged
from edcp.pipeline.project import TEMPLATE
from edcp.pipeline.schema import Config


@pytest.fixture
def load(tmp_path):
    folder = shutil.copytree(TEMPLATE / "config", tmp_path / "config")

    def load(text, **overrides):
        (folder / "config.yaml").write_text(text)
        return load_config(overrides, folder)

    return load


def test_mappings_merge_null_removes_and_lists_replace():
    base = {"a": {"b": 1, "c": [1, 2]}, "d": 2}
    assert merged(base, {"a": {"c": [3], "e": None}, "d": None}) == {"a": {"b": 1, "c": [3], "e": None}}
    assert base == {"a": {"b": 1, "c": [1, 2]}, "d": 2}


def test_a_shared_key_overrides_the_preset_in_every_task_and_a_task_s_own_key_wins(load):
    config = load("preset: small\ntraining: {steps: 7}\ntasks: {brats: {training: {steps: 9}}, brats-3d: null}")
    assert {name: task.training.steps for name, task in config.tasks.items()} == {"fundus": 7, "brats": 9}
    assert config.tasks["brats"].training.batch_size == 12


def test_an_experiment_can_be_removed_from_every_task_that_has_it(load):
    assert not any(
        "rounds" in task.experiments for task in load("preset: demo\nexperiments: {rounds: null}").tasks.values()
    )


def test_the_command_line_comes_last(load):
    assert load("preset: demo\nprecision: float32", preset="tiny").model_dump(include={"preset", "precision"}) == {
        "preset": "tiny",
        "precision": "float32",
    }


def test_a_task_keeps_all_that_it_does_not_change(load):
    task = load("preset: small").tasks["brats-3d"].task
    assert (task.network, task.preprocessing.intensity, list(task.regions)) == (
        "unet3d",
        "percentile",
        ["WT", "TC", "ET"],
    )


def test_a_new_row_joins_the_methods_and_exponents_are_numbers(load):
    task = load("preset: demo\nrows: {bold: {method: tent, options: {learning_rate: 1e-2}}}").tasks["heart"]
    assert task.experiments["main"].rows[-1] == "bold"
    assert task.rows["bold"].options == {"learning_rate": 0.01}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("trainig: {}", "trainig: unknown key"),
        ("training: {step: 3}", "training.step: unknown key"),
        ("training: {steps: 0}", "training.steps"),
        ("training: {recipe: strong}", "recipes"),
        ("tasks: {fundus: {task: {preprocessing: {sise: [8, 8]}}}}", "tasks.fundus.task.preprocessing.sise"),
        ("tasks: {fundus: {task: fundos}}", "fundos"),
        ("tasks: {fundus: {data: [eyes]}}", "eyes"),
        ("tasks: {fundus: {released_networks: true, experiments: {recipes: null}}}", "split.published"),
        ("split: {published: true}", "trains on every case"),
        ("split: {tune: 0}", "needs tuning cases"),
        ("experiments: {rouds: null}", "rouds"),
        ("tasks: [fundus]", "tasks"),
        ("rows: {tent: {method: tant}}", "tant"),
        ("rows: {tent: {options: {rate: 1}}}", "no option 'rate'"),
        ("data: {fundus: {paht: x}}", "data.fundus.paht"),
        ("precision: float32\nprecision: auto", "duplicate key"),
        ("rows: {", "config.yaml"),
    ],
)
def test_a_mistake_is_named_once(load, text, named):
    with pytest.raises(InputError) as error:
        load(f"preset: demo\n{text}")
    assert named in str(error.value)
    assert str(error.value).count("unknown key") <= 1


def test_an_unknown_preset_lists_the_known(load):
    with pytest.raises(InputError, match=r"demo, paper.*'../common'"):
        load("preset: ../common")


def test_planning_imports_nothing_heavy():
    script = "import sys, edcp.pipeline.session; print(*{'torch', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_readme_explains_every_key():
    schema = Config.model_json_schema()
    keys = {key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", {})}
    explained = set(
        re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", Path(TEMPLATE, "config/README.md").read_text())))
    )
    assert keys - explained == set()
