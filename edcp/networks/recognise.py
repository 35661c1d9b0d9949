"""Telling what kind of model a path holds, without waiting for torch."""

from pathlib import Path


def is_model_file(path: Path) -> bool:
    """Whether the file is ours, whole or not. Its header comes first, and begins with our key."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(32)[8:].startswith(b'{"__metadata__":{"edcp":')


def results_folder(path: Path) -> Path:
    """Where nnU-Net would keep the plans, if `path` is its results folder, a fold or a checkpoint in one."""
    fold = path.absolute() if path.is_dir() else path.absolute().parent
    return fold.parent if fold.name.startswith("fold_") else path


def is_nnunet(path: Path) -> bool:
    return (results_folder(path) / "plans.json").is_file()
