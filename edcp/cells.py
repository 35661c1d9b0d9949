"""Users' text in a CSV file, which a spreadsheet must not take for a formula."""

# What makes a spreadsheet run a cell, and the apostrophe that stops it, so that `from_cell` can undo `to_cell`.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def to_cell(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")
