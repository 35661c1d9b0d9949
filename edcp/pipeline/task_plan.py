"""The jobs of one task, from its raw data to its runs."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from edcp.datasets.manifests.splits import Split
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Inputs, Stream
from edcp.pipeline.graph import Graph, file_name
from edcp.pipeline.own_networks import require_usable, with_own_sources
from edcp.pipeline.schema import Config
from edcp.pipeline.source_plan import SourcePlan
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
        require_usable(self.settings.networks, survey.domains)
        self.on_scans = any(network.has_own_task for network in self.settings.networks.values())
        self.benchmark = self._benchmark()
        self.manifest = self._manifest()
        stored = () if self.on_scans else survey.domains
        self.stores = {each: self._from_manifest("preprocess", each, task=self.settings.task) for each in stored}
        self.splits = {each: self._from_manifest("split", each, split=self.settings.split) for each in survey.domains}
        self.sources = SourcePlan(name, self.models_name, self.seed, self.settings, self.manifest, self.stores, graph)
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
            models[stream.recipe][stream.source] = self.sources.model(stream.recipe, stream.source)
        return Inputs(
            stores={domain: self.stores[domain] for domain in domains if not self.on_scans},
            splits={domain: self.splits[domain] for domain in domains},
            models=models,
            scans=(self.manifest, self.settings.task) if self.on_scans else None,
            loading={stream.source: self.sources.loading(stream.source) for stream in streams},
            precision=self.config.precision,
        )

    def _benchmark(self) -> Benchmark:
        settings, networks = self.settings, self.settings.networks
        experiments = settings.experiments
        if networks:
            held_out = [name for name in self.survey.domains if name in networks and networks[name].held_out]
            unseen = [] if settings.split.published else held_out
            experiments = {name: with_own_sources(each, networks, unseen) for name, each in experiments.items()}
        may_have_seen = not all(each.held_out for each in networks.values()) if networks else settings.split.published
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
            foreign=tuple(name for name in networks if name not in self.survey.domains),
            rows={name: row.ungrouped() for name, row in settings.rows.items() if name in used},
            experiments=experiments,
            row_labels={name: row.label for name, row in settings.rows.items() if name in used and row.label},
            labels=self.config.labels,
            own_networks=bool(networks or settings.constructor),
            synthetic=synthetic,
            label_centred=settings.task.preprocessing.crop == "labels",
            leaking=may_have_seen and self.survey.shares_patients,
            as_published=settings.as_published and unchanged and not (synthetic or self.survey.absent or networks),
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
        code: dict[str, Any] = {"constructors": constructors_of(inputs), "network": self.sources.network}
        return self.graph.add(stage, out, [*files_of(inputs), *sweep.values()], arguments, methods=[row.method], **code)


def files_of(inputs: Inputs) -> list[Path]:
    models = (model for sources in inputs.models.values() for model in sources.values())
    cases = [inputs.scans[0]] if inputs.scans else inputs.stores.values()
    return [*models, *cases, *inputs.splits.values()]


def constructors_of(inputs: Inputs) -> list[str | None]:
    return [options.get("constructor") for options in inputs.loading.values()]
