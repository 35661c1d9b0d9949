"""The jobs of one task, from its raw data to its runs."""

from collections import defaultdict
from pathlib import Path

from edcp.datasets.manifests.splits import Split
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Inputs, Stream
from edcp.pipeline.graph import Graph, file_name
from edcp.pipeline.originals import place_digest
from edcp.pipeline.schema import Config
from edcp.pipeline.survey import Survey
from edcp.report.files import Results
from edcp.tasks import TASKS


class TaskPlan:
    """Each method adds the jobs that a file needs, and returns that file.

    Training seeds share the processed data. Each has its own models and runs, and so has a run on the tuning cases.
    """

    def __init__(self, name: str, seed: int | None, config: Config, survey: Survey, graph: Graph) -> None:
        self.name, self.config, self.survey, self.graph = name, config, survey, graph
        self.settings = config.tasks[name]
        self.seed = self.settings.training.seed if seed is None else seed
        self.models_name = name if seed is None else f"{name}.seed{seed}"
        self.runs_name = self.models_name + ".tune" * config.tuning
        self.network = self.settings.task.built_in
        self.benchmark = self._benchmark()
        self.manifest = self._manifest()
        self.stores = {
            each: self._from_manifest("preprocess", each, task=self.settings.task) for each in survey.domains
        }
        self.splits = {each: self._from_manifest("split", each, split=self.settings.split) for each in survey.domains}
        self.models: dict[tuple[str, str], Path] = {}
        self.sweeps: dict[str, Path] = {}
        for row, streams in self.benchmark.sweeps().items():
            self.sweeps[row] = self._run("sweep", row, streams)
        self.results = Results(
            runs=tuple(
                self._run("stream", row, group, part=part)
                for row, streams in self.benchmark.streams().items()
                for part, group in self._grouped(streams).items()
            ),
            sweeps=self.sweeps,
            measurements={row: self._run("measure", row, [one]) for row, one in self.benchmark.measurements().items()},
        )

    def inputs(self, streams: list[Stream]) -> Inputs:
        domains = [domain for domain in self.survey.domains if any(domain in stream.domains for stream in streams)]
        models: dict[str, dict[str, Path]] = defaultdict(dict)
        for stream in streams:
            models[stream.recipe][stream.source] = self._model(stream.recipe, stream.source)
        return Inputs(
            stores={domain: self.stores[domain] for domain in domains},
            splits={domain: self.splits[domain] for domain in domains},
            models=models,
            precision=self.config.precision,
        )

    def _benchmark(self) -> Benchmark:
        settings = self.settings
        used = {row for experiment in settings.experiments.values() for row in experiment.rows}
        synthetic = any(source.phantoms for source in self.survey.sources.values())
        unchanged = settings.task in TASKS.values() and settings.split == Split(published=True)
        return Benchmark(
            name=self.runs_name,
            pool=self.name + ".tune" * self.config.tuning,
            data=" + ".join(settings.data),
            training_seed=self.seed,
            task=settings.task,
            domains=self.survey.domains,
            absent=self.survey.absent,
            rows={name: row.ungrouped() for name, row in settings.rows.items() if name in used},
            experiments=settings.experiments,
            row_labels={name: row.label for name, row in settings.rows.items() if name in used and row.label},
            labels=self.config.labels,
            synthetic=synthetic,
            label_centred=settings.task.preprocessing.crop == "labels",
            leaking=settings.split.published and self.survey.shares_patients,
            as_published=settings.as_published and unchanged and not (synthetic or self.survey.absent),
        )

    def _manifest(self) -> Path:
        receipts = {name: self._receipt(name) for name in self.survey.used}
        sources = [(self.survey.sources[name], receipt.parent) for name, receipt in receipts.items()]
        arguments = {"sources": sources, "task": self.settings.task, "survey": self.survey}
        return self.graph.add("manifest", self.graph.path("manifest", task=self.name), receipts.values(), arguments)

    def _receipt(self, name: str) -> Path:
        out, originals = self.graph.path("gather", data=name), self.survey.originals.get(name, "")
        return self.graph.add("gather", out, [], {"source": self.survey.sources[name]}, originals=originals)

    def _from_manifest(self, stage: str, domain: str, **arguments: object) -> Path:
        out = self.graph.path(stage, task=self.name, domain=domain)
        return self.graph.add(stage, out, [self.manifest], {"manifest": self.manifest, "domain": domain, **arguments})

    def _model(self, recipe: str, domain: str) -> Path:
        if (recipe, domain) not in self.models:
            released = self.settings.released_networks
            self.models[recipe, domain] = self._released(domain) if released else self._trained(recipe, domain)
        return self.models[recipe, domain]

    def _trained(self, recipe: str, domain: str) -> Path:
        training = self.settings.training.model_copy(update={"recipe": recipe, "seed": self.seed})
        # The caps are on streams alone, so changing one must not retrain.
        split = self.settings.split.model_copy(update={"max_tune": None, "max_report": None})
        files = {"manifest": self.manifest, "store": self.stores[domain]}
        return self.graph.add(
            "train",
            self.graph.path("train", task=self.models_name, recipe=recipe, domain=domain),
            files.values(),
            {**files, "domain": domain, "split": split, "task": self.settings.task, "training": training},
            network=self.network,
            originals="" if training.encoder in ("imagenet", "random") else place_digest(Path(training.encoder)),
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

    def _grouped(self, streams: list[Stream]) -> dict[str, list[Stream]]:
        groups = defaultdict(list)
        for stream in streams:
            parts = {"stream": stream.name, "model": file_name(f"{stream.recipe}-{stream.source}"), "row": "all"}
            groups[parts[self.config.one_job_per]].append(stream)
        return groups

    def _run(self, stage: str, name: str, streams: list[Stream], part: str = "") -> Path:
        row, inputs = self.benchmark.rows[name], self.inputs(streams)
        sweep = {"sweep": self.sweeps[name]} if name in self.sweeps else {}
        out = self.graph.path(stage, task=self.runs_name, row=name, part=part)
        arguments = {"name": name, "row": row, "streams": streams, "inputs": inputs, **sweep}
        return self.graph.add(
            stage, out, [*files_of(inputs), *sweep.values()], arguments, methods=[row.method], network=self.network
        )


def files_of(inputs: Inputs) -> list[Path]:
    models = (model for sources in inputs.models.values() for model in sources.values())
    return [*models, *inputs.stores.values(), *inputs.splits.values()]
