"""Tables and figures as LaTeX floats, and a document of them all."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from edcp.report.picture import COLUMN_WIDTH, Picture
from edcp.report.table import Cell, Table

# A column of a two-column page holds about this many small characters.
COLUMN_CHARACTERS = 72
MARKS = {"best": r"\textbf{%s}", "second": r"\underline{%s}", None: "%s"}
# pdflatex reads accented Latin letters, but stops at Greek and at most signs of mathematics.
GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA") for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
MATHEMATICS = (
    {letter: f"\\{name.lower()}" for letter, name in GREEK.items()}
    | {letter: f"\\{GREEK[letter.lower()].title()}" for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
    | {"\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": r"\times", "±": r"\pm", "†": r"\dagger", "→": r"\rightarrow"}
    | {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty", "<": "<", ">": ">", "|": "|"}
)
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: rf"\ensuremath{{{command}}}" for character, command in MATHEMATICS.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", '"': "''"}
    | dict.fromkeys(map(chr, range(32)), " ")
)
PREAMBLE = r"""\documentclass[twocolumn]{article}
\usepackage[margin=0.75in,columnsep=0.25in]{geometry}
\usepackage[T1]{fontenc}
\usepackage{lmodern,booktabs,graphicx}
\begin{document}
"""


def text(words: str) -> str:
    return re.sub("-(?=-)", "-{}", unicodedata.normalize("NFC", words).translate(ESCAPES))


def table_float(table: Table, label: str) -> str:
    cells = table.cells()
    lines = (line(map(styled, each)) + r" \midrule" * of.ruled for each, of in zip(cells, table.lines, strict=True))
    notes = table.notes + ["Best is bold, second underlined."] * any(cell.mark for each in cells for cell in each)
    body = [
        rf"\caption{{{text(table.title)}.}}\label{{tab:{label}}}",
        r"\smallskip\small\setlength{\tabcolsep}{4pt}",
        r"\sbox0{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        *(r"\toprule", *upper_heading(table), line(text(column.name) for column in table.columns)),
        *(r"\midrule", *lines, r"\bottomrule"),
        r"\end{tabular}}}",
        # The notes are as wide as the table, unless it is very narrow.
        r"\usebox0\par\smallskip\ifdim\wd0<0.6\linewidth\wd0=0.6\linewidth\fi",
        rf"\parbox{{\wd0}}{{\footnotesize {text(' '.join(notes))}}}",
    ]
    return floated("table" + "*" * (width(table) > COLUMN_CHARACTERS), "the booktabs and graphicx packages", body)


def figure_float(picture: Picture, label: str, file: str) -> str:
    body = [
        rf"\includegraphics[width=\linewidth,height=0.85\textheight,keepaspectratio]{{{file}}}",
        rf"\caption{{{text(picture.caption)}}}\label{{fig:{label}}}",
    ]
    return floated("figure" + "*" * (picture.width > COLUMN_WIDTH), "the graphicx package", body)


def document(sections: Iterable[Iterable[str]]) -> str:
    """Each section is the files of its floats. It starts a page, since LaTeX holds only so many floats back."""
    parts = ("".join(rf"\input{{{file}}}" + "\n" for file in files) + "\\clearpage\n" for files in sections)
    return PREAMBLE + "".join(parts) + "\\end{document}\n"


def floated(kind: str, needs: str, body: list[str]) -> str:
    return "\n".join([f"% Needs {needs}.", rf"\begin{{{kind}}}[tp]", r"\centering", *body, rf"\end{{{kind}}}", ""])


def upper_heading(table: Table) -> Iterator[str]:
    if groups := table.groups():
        yield line(rf"\multicolumn{{{span}}}{{c}}{{{text(name)}}}" for name, span in groups)
    last = 0
    for name, span in groups:
        last += span
        yield from [rf"\cmidrule(lr){{{last - span + 1}-{last}}}"] if name else []


def line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def styled(cell: Cell) -> str:
    spread = rf"{{\scriptsize\,$\pm$\,{cell.spread}}}" * bool(cell.spread)
    return MARKS[cell.mark] % text(cell.text) + spread + r"\rlap{$^\dagger$}" * cell.significant


def width(table: Table) -> int:
    """In characters, with two for the gap after each column."""
    lengths = [[len(cell.text + cell.spread) + bool(cell.spread) for cell in cells] for cells in table.cells()]
    return sum(max(column) + 2 for column in zip([len(each.name) for each in table.columns], *lengths, strict=True))
