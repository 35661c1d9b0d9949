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


def test_a_variant_follows_its_task_in_every_layer_and_outlives_it(load):
    twin = load("preset: wide\ntasks: {lungs: {training: {steps: 9}}}").tasks["lungs-instance"]
    assert (twin.data, twin.training.steps, twin.task.norm, twin.task.mirror) == (("lungs",), 9, "instance", (1,))
    assert list(load("preset: wide\ntasks: {brats: null}").tasks["brats-instance"].task.regions) == ["WT", "TC", "ET"]


def test_wide_gives_each_task_both_kinds_of_network_on_the_same_cases(load):
    tasks = load("preset: wide").tasks
    pairs = [(tasks[name], tasks[f"{name}-instance"]) for name in tasks if not name.endswith("-instance")]
    assert len(pairs) == 6
    for batch, instance in pairs:
        assert (batch.task.norm, instance.task.norm) == ("batch", "instance")
        assert (batch.data, batch.split) == (instance.data, instance.split)
        assert batch.experiments["main"].sources == instance.experiments["main"].sources
        assert set(instance.experiments["main"].rows) == set(batch.experiments["main"].rows) - {
            "norm",
            "norm-all",
            "intent",
        }
    assert not tasks["abdomen"].task.mirror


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
        ("tuning: true\nsplit: {tune: 0}\nexperiments: {tuned: null}", "needs tuning cases"),
        ("training_seeds: [1, 1]", "listed twice"),
        ("tasks: {eyes: {variant_of: fundos}}", "'fundos' is not a task"),
        ("tasks: {fundus: {variant_of: fundus}}", "a variant itself"),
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
