import html
import shutil
import subprocess
from typing import get_args

import pandas as pd
import pytest
from PIL import Image

from edcp.evaluation.experiments import PAPER_VIEWS, View
from edcp.report import figures, timeline
from edcp.report.build import write_report
from edcp.report.picture import house_style
from edcp.report.pooling import studies

LABEL = '=Ours_2 (λ≤0.5) & <b>50%</b> \\input{x} $#^~ [a]--"Zürich"'
VIEWS = [view for view in get_args(View) if view not in PAPER_VIEWS]


def dice(row, stream, domain, number):
    return 0.1 if row == "nothing" else 0.6 + 0.02 * number * len(row) / 6


@pytest.fixture
def everything(make_seeds, out, tmp_path, monkeypatch):
    """Every view of two training seeds, with a method of the user's own under an awkward name."""
    rows = {"source": {"method": "source"}, "tent": {"method": "tent", "sweep": {"learning_rate": [1, 2]}}}
    rows["my_row"] = {"method": "reported:Mine"}
    (tmp_path / "reported.py").write_text("from edcp.methods.tent import Tent\n\nclass Mine(Tent): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    experiment = {"show": [*VIEWS, "table1"], "orders": ["paper", "own"], "rounds": 2, "reference": "my_row"}
    settings = {"rows": rows, "row_labels": {"my_row": LABEL}, "domains": ("[A_1]", "*B&"), "data": "eyes"}
    benchmarks, results = make_seeds([dice, dice], experiment, labels={"eyes": "Eyes & 100%"}, **settings)
    for path in (path for each in results.values() for path in each.runs):
        cases = pd.read_csv(path)
        cases.assign(quality=cases["dice_cup"], entropy=cases["shift"], review=0).to_csv(path, index=False)
    write_report(benchmarks, results, out)
    return out


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
def test_every_table_and_figure_compiles_with_its_label_and_names_stay_text(everything, read):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
    done = subprocess.run(command, cwd=everything, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout
    labels = (everything / "report.aux").read_text()
    for path in everything.glob("*/*/*.tex"):
        assert rf"\newlabel{{{path.parts[-3][:3]}:{path.parent.name}:{path.stem}}}" in labels
        assert "Table 1" not in path.read_text()
    printed = subprocess.check_output(["pdftotext", "-raw", "report.pdf", "-"], cwd=everything, text=True)
    assert '=Ours_2(λ≤0.5)&<b>50%</b>\\input{x}$#^~[a]--"Zürich"' in "".join(printed.split())

    assert html.escape(LABEL).replace("&quot;", "&#34;") in (everything / "report.html").read_text()
    for path in everything.glob("tables/eyes/*.csv"):
        if path.stem not in ("sweep", "main-detection"):
            assert read(f"eyes/{path.stem}")["my_row"]["Label"] == f"'{LABEL}"
    for name in ("main-rounds", "main-timeline"):
        assert Image.open(everything / f"figures/eyes/{name}.png").width == 3.4 * 300
        assert b"/Type3" not in (everything / f"figures/eyes/{name}.pdf").read_bytes()
        assert "<svg" in (everything / f"figures/eyes/{name}.svg").read_text()


def test_a_control_that_finds_nothing_stays_off_the_axes_and_lines_differ_in_grey(make_results):
    rows = {"source": {"method": "source"}, "nothing": {"method": "background"}}
    rows |= {f"row{number}": {"method": "tent"} for number in range(13)}
    study = studies(*make_results(dice, {"rounds": 2, "sources": ["A"]}, rows=rows))["main"]
    with house_style():
        rounds, along = figures.rounds(study), timeline.timeline(study)
    (axes,) = rounds.figure.axes
    assert axes.get_ylim()[0] > 50
    assert len({(line.get_marker(), line.get_linestyle()) for line in axes.lines}) == 14
    assert along.figure.axes[1].get_ylim()[0] > -5
    for drawing in (rounds, along):
        assert "Not drawn: nothing (Dice 5.0)." in drawing.notes
        assert not drawing.figure.texts
