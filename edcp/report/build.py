"""Every table and scan-free figure, and the page and the document that hold them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from edcp.evaluation.experiments import Benchmark
from edcp.files import write_text
from edcp.report import accuracy, behaviour, figures, files, headline, latex, notes, quality
from edcp.report.detection import detection
from edcp.report.files import Exhibit, Results, exhibits, pools, summaries
from edcp.report.overview import overview
from edcp.report.page import Section, page
from edcp.report.picture import Drawing, Picture, house_style, picture
from edcp.report.pooling import studies
from edcp.report.published import add_published
from edcp.report.saving import save
from edcp.report.study import Study
from edcp.report.summary import summary
from edcp.report.table import Table
from edcp.report.timeline import timeline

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
    "detection": detection,
}
FIGURES = {"rounds": figures.rounds, "figure3": figures.rounds, "timeline": timeline}


def write_report(
    benchmarks: list[Benchmark], results: dict[str, Results], folder: Path, left_out: Sequence[str] = ()
) -> None:
    """Write `report_files(benchmarks)` under `folder`. The same records always give the same bytes.

    `left_out` names the tasks that have no data.
    """
    remove_earlier(folder)
    by_task = {task: studies(pool, results) for task, pool in pools(benchmarks).items()}
    first_studies = [next(iter(found.values())) for found in by_task.values()]
    verdict, table = overview(first_studies)
    opening: dict[Exhibit, Table | Picture] = {files.OVERVIEW: table}
    for exhibit, members in summaries(benchmarks).items():
        found = [by_task[task][experiment] for task, experiment in members]
        opening[exhibit] = finished(summary(exhibit.view, found), found)
    if judged := [by_task[task][experiment] for task, experiment in files.judged(benchmarks)]:
        opening[files.QUALITY_TABLE] = quality.table(judged)
        with house_style():
            opening[files.QUALITY_PLOT] = picture(quality.plot(judged))
    synthetic = [note for note in table.notes if note.startswith(notes.SYNTHETIC[:-1])]
    sections = [Section(files.SUMMARY, synthetic, [], opening)]
    for task, pool in pools(benchmarks).items():
        made = {exhibit: make(exhibit, pool, by_task[task], results) for exhibit in exhibits(pool[0])}
        sections.append(Section(pool[0].label(task), notes.data_notes(pool[0]), hardware(by_task[task].values()), made))
    for section in sections:
        for exhibit, content in section.exhibits.items():
            save(content, folder, exhibit.stem)
    floats = ([f"{exhibit.stem}.tex" for exhibit in section.exhibits] for section in sections)
    write_text(folder / files.DOCUMENT, latex.document(floats))
    write_text(folder / files.METRICS, headline.metrics(first_studies))
    write_text(folder / files.COURSE, headline.course(first_studies))
    write_text(folder / files.PAGE, page(verdict, sections, left_out))


def remove_earlier(folder: Path) -> None:
    """A table that the config no longer asks for must not stay behind, looking current."""
    for kind, suffixes in [("figures", files.FIGURE_FORMATS), ("tables", files.TABLE_FORMATS)]:
        for path in [path for suffix in suffixes for path in folder.glob(f"{kind}/*/*.{suffix}")]:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()


def make(
    exhibit: Exhibit, pool: list[Benchmark], found: dict[str, Study], results: dict[str, Results]
) -> Table | Picture:
    benchmark = pool[0]
    # The first experiment is the task's main one, and goes without its name.
    named = exhibit.experiment not in ("", next(iter(found)))
    place = benchmark.label(exhibit.task) + f" ({benchmark.label(exhibit.experiment)})" * named
    if exhibit.view == "sweep":
        table = replace(behaviour.sweep(pool, results), labels=benchmark.row_labels)
        return replace(table, title=f"{table.title} on {place}", notes=notes.data_notes(benchmark) + table.notes)
    study = found[exhibit.experiment]
    before, after = notes.warnings(study), notes.protocol(study)
    if exhibit.view in FIGURES:
        with house_style():
            title, figure, remarks = FIGURES[exhibit.view](study)
            return picture(Drawing(f"{title} on {place}", figure, before + remarks + after))
    table = TABLES[exhibit.view](study)
    add_published(table, study, exhibit.view)
    table = replace(table, title=f"{table.title} on {place}", notes=before + table.notes + after)
    return finished(table, [study])


def finished(table: Table, found: list[Study]) -> Table:
    labels = {row: label for study in found for row, label in study.benchmark.row_labels.items()}
    spread = any(cell.spread for cells in table.cells() for cell in cells)
    return replace(table, labels=labels, notes=table.notes + [notes.spread(found)] * spread)


def hardware(found: Iterable[Study]) -> list[str]:
    pairs = (study.cases[["device", "precision"]].drop_duplicates().to_numpy() for study in found)
    return sorted({f"{device} in {precision}" for each in pairs for device, precision in each})
