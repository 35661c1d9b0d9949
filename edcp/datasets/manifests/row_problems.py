"""What can be wrong with one row of a manifest, as text."""

import re

from edcp.datasets.manifests.images import FURTHER_CHANNEL
from edcp.datasets.manifests.mask_columns import region_columns

# A domain names files and folders, on every system.
DOMAIN = re.compile(r'\w[^\x00-\x1f/\\:*?"<>|{}]{0,63}')


def row_problem(row: dict[str, str], images: list[str]) -> str | None:
    """A region may lack its file here, since not every task needs it."""
    required = [*images, *([column for column in region_columns(list(row)) if row[column]] or ["mask"]), "domain"]
    if empty := [column for column in required if not row.get(column) and not column.startswith(FURTHER_CHANNEL)]:
        return f"no {' or '.join(empty)}"
    if row[""]:
        return "more cells than the header has columns; put quotes round a value that holds the separator"
    if any(re.search(r"[\x00\r\n]", row.get(column, "")) for column in (*required, "patient")):
        return "a value holds a line break or a null character; is a closing quote missing?"
    return domain_problem(row["domain"])


def domain_problem(domain: str) -> str | None:
    if DOMAIN.fullmatch(domain):
        return None
    return f'domain {domain!r} must start with a letter or digit, have at most 64, and none of /\\:*?"<>|{{}}'
