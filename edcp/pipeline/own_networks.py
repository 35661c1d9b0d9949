"""Source networks that the user brings, as the configuration names them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from edcp.errors import InputError
from edcp.evaluation.experiments import Experiment
from edcp.files import files_under
from edcp.networks.recognise import is_model_file, is_nnunet, results_folder
from edcp.pipeline.originals import content_digest
from edcp.pipeline.survey import notice
from edcp.settings import Settings
from edcp.tasks import WrittenTask, load_task

Constructor = Annotated[str, Field(pattern=r"^[^\W\d][\w.]*:[^\W\d][\w.]*$")]
NamedTask = Annotated[WrittenTask, BeforeValidator(lambda given: load_task(given) if isinstance(given, str) else given)]


class OwnNetwork(Settings):
    """The arguments of `load_model`. `held_out` says that it was trained on none of the cases that are streamed."""

    path: Path
    constructor: Constructor | None = None
    task: NamedTask | None = None
    trust: bool = False
    folds: tuple[int | str, ...] | None = None
    checkpoint: str | None = None
    mirroring: bool = True
    postprocessing: bool = True
    held_out: bool = Field(default=False, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def from_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @property
    def place(self) -> Path:
        return self.path.expanduser()

    @property
    def has_own_task(self) -> bool:
        return bool(self.task) or self.place.is_dir() or is_model_file(self.place) or self._is_nnunet

    @property
    def _is_nnunet(self) -> bool:
        return is_nnunet(self.place) and not self.constructor

    def digest(self) -> str:
        """Of the files that make the network, and not of the logs and predictions that nnU-Net keeps beside them."""
        files = list(files_under(self.place)) if self.place.is_dir() else [self.place]
        if not self._is_nnunet:
            return content_digest([file for file in files if file.suffix != ".pyc"], self.place)
        folder, name = results_folder(self.place), self.checkpoint or "final"
        if self.place.is_dir():
            folds = [f"fold_{fold}" for fold in self.folds or ()]
            files = [file for file in files if file.name in (name, f"checkpoint_{name}.pth")]
            files = [file for file in files if not folds or file.parent.name in folds]
        patterns = ("plans.json", "dataset.json", "postprocessing.pkl", "*/postprocessing.pkl")
        return content_digest([*files, *(file for pattern in patterns for file in folder.glob(pattern))], folder)


def require_usable(networks: dict[str, OwnNetwork], domains: tuple[str, ...]) -> None:
    for name, network in networks.items():
        if not network.place.exists():
            raise InputError(f"networks.{name}: {network.path}: no such file or folder")
        if name not in domains and not network.held_out:
            raise InputError(
                f"networks.{name}: name a network by the domain that it was trained on, one of {', '.join(domains)}. "
                "If it was trained on none of them, say `held_out: true`"
            )


def with_own_sources(experiment: Experiment, networks: dict[str, OwnNetwork], unseen: list[str]) -> Experiment:
    """Its sources are the networks. Their own domains are streamed only if each has `unseen` cases."""
    sources = experiment.sources or tuple(networks)
    if lacking := [source for source in sources if source not in networks]:
        raise InputError(f"the source {lacking[0]!r} is not among the `networks`, {', '.join(networks)}")
    orders = tuple(order for order in experiment.orders if order != "own" or set(sources) <= set(unseen))
    if orders != experiment.orders:
        notice("the order `own` is left out: it needs `held_out` networks, and a split of their own domains")
    return experiment.model_copy(update={"sources": sources, "orders": orders})
