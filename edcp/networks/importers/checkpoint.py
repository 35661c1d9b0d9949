"""Plain and Lightning checkpoints, for a constructor's network or a built-in one."""

from pathlib import Path

from torch import nn

from edcp.networks.built_in import build_network
from edcp.networks.described import described
from edcp.networks.importers.origin import Choices, Origin, construct
from edcp.networks.importers.weights import fill, find_weights, read_checkpoint

# VPTTA's released networks keep their encoder's unused classifier.
UNUSED = "res.fc."


def read(path: Path, choices: Choices) -> nn.Module:
    choices.allow_only("a checkpoint", "constructor", "task", "checkpoint")
    content = read_checkpoint(path, choices)
    task = choices.require_task("a checkpoint")
    within = f"{choices.checkpoint}." if choices.checkpoint else ""
    if choices.constructor is None:
        model = build_network(task)
        try:
            weights = find_weights(model, content, within)
        except ValueError as error:
            raise ValueError(f"{error}. A network of your own needs --constructor module:function") from error
        fill(model, {name: value for name, value in weights.items() if not name.startswith(UNUSED)})
    else:
        model = construct(choices.constructor)
        fill(model, find_weights(model, content, within))
    named = isinstance(choices.constructor, str)
    return described(model, task, Origin("checkpoint", {"constructor": choices.constructor}) if named else None)


def build(origin: Origin, choices: Choices) -> nn.Module:
    name = origin.settings["constructor"]
    choices.require_trust(f"its network is built by {name!r}, which you may also name yourself with --constructor")
    return construct(name)
