"""Which rows show one person, whatever their column is called and however the person is spelled."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

Row = dict[str, str]

# These match a header's letters alone: `Patient ID`, `patient_id` and `(0010,0020) PatientID` are all "patientid".
WHO = "(patient(en)?|paciente?|paziente|subject|sujet|participant|person|individual|volunteer|donor|proband|animal)s?"
NUMBER = (
    "(u?u?id(entifier|entification(no|number)?)?|no|nr|num(ber|mer)?|(bar)?code|key|ref|index|idx|pseudonym|hash)s?"
)
MASKED = "(anon|pseudo|hash|deid|coded|orig)[a-z]*"
PERSON = re.compile(
    rf"({MASKED})?({NUMBER}(of)?{WHO}|({WHO}|pat|pt|u?subj|sub)({NUMBER})?|[a-z]*{WHO}(study)?{NUMBER}"
    rf"|[a-z]*mrn({NUMBER})?|[per]id"
    rf"|e?mpi|ssn|uhid|pseudonym|(med(ical)?rec(ord)?|nhs|chi|chart|anon|pseudo){NUMBER}|hospital(no|number))"
    rf"({MASKED}|new|old)?"
)
# A patient's number in one hospital, and in another the number of a site, a ward or an examination.
PERSON_OR_PLACE = re.compile(rf"(hosp(ital)?|unit|mr){NUMBER}")
MOST_PLACES = 20
# One case or examination is one person's, though a person may have several.
VISIT = re.compile(rf"case(submitter)?{NUMBER}|accession({NUMBER})?|study(instance)?uid")
NAME = re.compile(rf"({WHO}|pat|pt)name|name(of)?{WHO}|({WHO})?((full|first|last|given|family|sur|fore)name)")
VAGUE = re.compile(rf"id|name|case|(study|record|research|mr){NUMBER}|{WHO}(label|initials)")
# Some exports head a column with the DICOM tag alone.
TAGS = {"00100010": "patientname", "00100020": "patientid", "00080050": "accession", "0020000d": "studyuid"}
# Dashes, apostrophes, and marks that print as nothing.
LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\0\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\ufeff", "")
    | {"^": " "}  # between the parts of a DICOM name
)


def identifiers(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """What each row says of its person in columns other than `patient`, which overrules them where it is complete."""
    if all(row.get("patient") for row in rows):
        return [()] * len(rows)
    people, visits, names = _people(rows), _columns(rows, VISIT), _columns(rows, NAME)
    # An anonymiser may have left one value throughout a column.
    people = [column for column in people if len({row.get(column) for row in rows}) > 1] or ([] if names else people)
    return [_identifiers(row, people, visits, names) for row in rows]


def _identifiers(row: Row, people: list[str], visits: list[str], names: list[str]) -> tuple[str, ...]:
    # The first column goes unlabelled, so that it meets that of another manifest whatever either is called.
    labels = {column: f"{column}:" if place else "" for place, column in enumerate(people)}
    known = [label + as_number(spelling(row[column])) for column, label in labels.items() if row.get(column)]
    # Two people may share a name, so it counts only where there is no number.
    if not known and (words := spelling(" ".join(row.get(column, "") for column in names))):
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", words))
        known = [" ".join(sorted(unaccented.replace(",", " ").split()))]
    return (*known, *(f"{column}:{as_number(spelling(row[column]))}" for column in visits if row.get(column)))


def patient_problems(rows: Sequence[tuple[int, Row]]) -> list[str]:
    """Patients that were meant to be stated, but would be missed: merged cells, or a column that may name them."""
    cells = [row for _, row in rows]
    columns = ["patient", *_people(cells), *_columns(cells, NAME)]
    stated = {row.get("domain"): column for row in cells for column in reversed(columns) if row.get(column)}
    problems = [
        f"line {line}: no {stated[row.get('domain')]}, though other rows of its domain have one"
        for line, row in rows
        if row.get("domain") in stated and not any(map(row.get, columns))
    ]
    unstated = [(line, row) for line, row in rows if row.get("domain") not in stated]
    return problems + [problem for column in _columns(cells, VAGUE) if (problem := _repeat(unstated, column))]


def _repeat(rows: Sequence[tuple[int, Row]], column: str) -> str | None:
    if len({row.get(column) for _, row in rows}) < 2:
        return None
    first: dict[tuple[str | None, str], int] = {}
    for line, row in rows:
        if row.get(column) and (other := first.setdefault((row.get("domain"), spelling(row[column])), line)) != line:
            return (
                f"lines {other} and {line}: both have the {column} {row[column]!r}. If that is one person, rename the "
                "column to 'patient'; if not, to 'notes'"
            )
    return None


def spelling(value: str) -> str:
    """The same for every way to type one name: in any case, Unicode form or spacing, with any dash or apostrophe."""
    text = unicodedata.normalize("NFKC", value.translate(LOOK_ALIKES)).casefold()
    return " ".join(text.split())


def as_number(spelled: str) -> str:
    """A spreadsheet turns 007 into 7, and pandas into 7.0."""
    return (spelled.removesuffix(".0").lstrip("0") or "0") if re.fullmatch(r"\d+(\.0)?", spelled) else spelled


def first_of_each_group(keys: Iterable[Iterable[Hashable]]) -> list[int]:
    """For each item, the first that it is linked to by shared keys, directly or through others."""
    earlier: list[int] = []

    def first(item: int) -> int:
        while earlier[item] != item:
            earlier[item] = earlier[earlier[item]]
            item = earlier[item]
        return item

    holders: dict[Hashable, int] = {}
    for item, own in enumerate(keys):
        earlier.append(item)
        for key in own:
            low, high = sorted((first(item), first(holders.setdefault(key, item))))
            earlier[high] = low
    return [first(item) for item in range(len(earlier))]


def _people(rows: Sequence[Row]) -> list[str]:
    either = [column for column in _columns(rows, PERSON_OR_PLACE) if not _holds_places(rows, column)]
    return list(dict.fromkeys(_columns(rows, PERSON) + either))


def _holds_places(rows: Sequence[Row], column: str) -> bool:
    """Places have names or a few small numbers, or are the domains once more."""
    stated = {(row.get("domain"), as_number(spelling(row[column]))) for row in rows if row.get(column)}
    values = {value for _, value in stated}
    are_few = len(values) <= MOST_PLACES and all(re.fullmatch(r"\d\d?", value) for value in values)
    return are_few or not re.search(r"\d", "".join(values)) or len(stated) == len(dict(stated))


def _columns(rows: Sequence[Row], kind: re.Pattern[str]) -> list[str]:
    columns = dict.fromkeys(column for row in rows for column, cell in row.items() if cell and column != "patient")
    return [name for name in columns if kind.fullmatch(_letters(name))]


def _letters(header: str) -> str:
    plain = re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", header.replace("#", "no")))
    return TAGS.get(plain.removeprefix("0x").removeprefix("x")) or re.sub("[0-9]", "", plain)
