"""The jobs that give a task its source networks: trained, released or the user's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edcp.pipeline.graph import Graph
from edcp.pipeline.originals import place_digest
from edcp.pipeline.own_networks import OwnNetwork
from edcp.pipeline.schema import TaskConfig


@dataclass
class SourcePlan:
    """`name` is the task's, and `folder` that of its models for this `seed`."""

    name: str
    folder: str
    seed: int
    settings: TaskConfig
    manifest: Path
    stores: dict[str, Path]
    graph: Graph

    def __post_init__(self) -> None:
        self.network = None if self.settings.networks else self.settings.task.built_in
        # The caps are on streams alone, so changing one must not retrain.
        self.split = self.settings.split.model_copy(update={"max_tune": None, "max_report": None})
        self.models: dict[tuple[str, str], Path] = {}

    def model(self, recipe: str, domain: str) -> Path:
        if (recipe, domain) not in self.models:
            self.models[recipe, domain] = self._planned(recipe, domain)
        return self.models[recipe, domain]

    def loading(self, domain: str) -> dict[str, Any]:
        """The options that open the source's model file."""
        given = self.settings.networks.get(domain, self.settings)
        return given.model_dump(include={"constructor", "trust"}, exclude_defaults=True)

    def _planned(self, recipe: str, domain: str) -> Path:
        if own := self.settings.networks.get(domain):
            return self._imported(recipe, domain, own, originals=own.digest())
        if self.settings.released_networks:
            return self._released(domain)
        trained = self._trained(recipe, domain)
        if constructor := self.settings.constructor:
            # The adapter measures its statistics, in a job apart so that editing the adapter retrains nothing.
            return self._imported(recipe, domain, OwnNetwork(path=trained, constructor=constructor), trained)
        return trained

    def _trained(self, recipe: str, domain: str) -> Path:
        training = self.settings.training.model_copy(update={"recipe": recipe, "seed": self.seed})
        files = {"manifest": self.manifest, "store": self.stores[domain]}
        arguments = {"domain": domain, "split": self.split, "task": self.settings.task, "training": training}
        return self.graph.add(
            "train",
            self.graph.path("train", task=self.folder, recipe=recipe, domain=domain),
            files.values(),
            files | arguments | self.loading(domain),
            constructors=[self.settings.constructor],
            network=self.network,
            originals="" if training.encoder in ("imagenet", "random") else place_digest(Path(training.encoder)),
        )

    def _imported(self, recipe: str, domain: str, own: OwnNetwork, *needs: Path, originals: str = "") -> Path:
        files = {"manifest": self.manifest, "store": self.stores.get(domain)}
        return self.graph.add(
            "imported",
            self.graph.path("imported", task=self.folder, recipe=recipe, domain=domain),
            [*needs, *filter(None, files.values())],
            {**files, "network": own, "task": self.settings.task, "domain": domain, "split": self.split},
            constructors=[own.constructor],
            network=self.network,
            originals=originals,
        )

    def _released(self, domain: str) -> Path:
        place = self.settings.released_networks
        path = place.expanduser() if isinstance(place, Path) else None
        out = self.graph.path("released", task=self.name, domain=domain)
        folder = self.graph.path("gather", data=f"{self.name}.networks").parent
        arguments = {"folder": folder, "path": path, "domain": domain, "task": self.settings.task}
        return self.graph.add(
            "released", out, [], arguments, network=self.network, originals=place_digest(path) if path else ""
        )
