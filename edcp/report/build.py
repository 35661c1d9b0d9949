"""Every table and scan-free figure, and the page that holds them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from edcp.evaluation.experiments import PAPER_VIEWS, Benchmark
from edcp.files import write_text
from edcp.report import accuracy, behaviour, figures, files, headline
from edcp.report.files import Exhibit, Results, exhibits, summaries
from edcp.report.notes import data_notes, experiment_notes
from edcp.report.page import Section, page
from edcp.report.picture import Picture, house_style, picture
from edcp.report.published import add_published
from edcp.report.study import Study, studies
from edcp.report.summary import summary
from edcp.report.table import WRITERS, Table

TABLES: dict[str, Callable[[Study], Table]] = {
    **dict.fromkeys(["dice", "table1", "table2", "table3"], accuracy.dice),
    **dict.fromkeys(["settings", "table4"], behaviour.settings),
    **dict.fromkeys(["efficiency", "table5"], behaviour.efficiency),
    "distances": accuracy.distances,
    "gain": accuracy.gain,
    "orders": accuracy.orders,
    "recipes": accuracy.recipes,
    "forgetting": accuracy.forgetting,
    "harm": accuracy.harm,
    "detection": behaviour.detection,
}
FIGURES = {"rounds": figures.rounds, "figure3": figures.rounds, "timeline": figures.timeline}


def write_report(
    benchmarks: list[Benchmark], results: dict[str, Results], folder: Path, left_out: Sequence[str] = ()
) -> None:
    """Write `report_files(benchmarks)` under `folder`. The same records always give the same bytes.

    `left_out` names the tasks that have no data.
    """
    remove_earlier(folder)
    by_task = {benchmark.name: studies(benchmark, results[benchmark.name]) for benchmark in benchmarks}
    sections = []
    if pooled := {
        exhibit: [by_task[task][experiment] for task, experiment in members]
        for exhibit, members in summaries(benchmarks).items()
    }:
        tables = {exhibit: summary(exhibit.view, members) for exhibit, members in pooled.items()}
        sections.append(Section(files.SUMMARY, [], hardware(chain(*pooled.values())), saved(tables, folder)))
    for benchmark in benchmarks:
        found = by_task[benchmark.name]
        made = {exhibit: make(exhibit, benchmark, found, results[benchmark.name]) for exhibit in exhibits(benchmark)}
        sections.append(Section(benchmark.name, data_notes(benchmark), hardware(found.values()), saved(made, folder)))
    first_studies = [next(iter(found.values())) for found in by_task.values()]
    write_text(folder / files.METRICS, headline.metrics(first_studies))
    write_text(folder / files.COURSE, headline.course(first_studies))
    write_text(folder / files.PAGE, page(sections, left_out))


def remove_earlier(folder: Path) -> None:
    """A table that the config no longer asks for must not stay behind, looking current."""
    for pattern in ("figures/*/*.png", *(f"tables/*/*{suffix}" for suffix in WRITERS)):
        for path in folder.glob(pattern):
            path.unlink()


def saved(made: Mapping[Exhibit, Table | Picture], folder: Path) -> list[Table | Picture]:
    for exhibit, content in made.items():
        for file in exhibit.files:
            content.save(folder / file)
    return list(made.values())


def make(exhibit: Exhibit, benchmark: Benchmark, found: dict[str, Study], results: Results) -> Table | Picture:
    notes = data_notes(benchmark)
    if exhibit.view == "sweep":
        table = behaviour.sweep(benchmark, results)
    else:
        study = found[exhibit.experiment]
        notes += experiment_notes(study.experiment, study.sources)
        if exhibit.view in FIGURES:
            with house_style():
                drawing = FIGURES[exhibit.view](study)
                return picture(drawing.figure, full_title(drawing.title, exhibit), notes + drawing.notes)
        table = TABLES[exhibit.view](study)
        add_published(table, study, exhibit.view)
    return replace(table, title=full_title(table.title, exhibit), notes=notes + table.notes)


def full_title(title: str, exhibit: Exhibit) -> str:
    if exhibit.view in PAPER_VIEWS:
        return f"{exhibit.view[:-1].title()} {exhibit.view[-1]}. {title}: {exhibit.task}"
    return f"{title}: {', '.join(filter(None, [exhibit.task, exhibit.experiment]))}"


def hardware(found: Iterable[Study]) -> list[str]:
    pairs = (study.cases[["device", "precision"]].drop_duplicates().to_numpy() for study in found)
    return sorted({f"{device} in {precision}" for each in pairs for device, precision in each})
