"""A table of placements: read as people save it, and written as plain CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from engine.errors import InputError
from hexa_tui.render.text import one_line, plain
from levels.placement import Placement

MAX_MEGABYTES = 20
MAX_ROWS = 100_000
MAX_COLUMNS = 200
ADDED = ("solved", "steps", "error")
_NEEDED = ("seed", *Placement._fields)
_MOST_LINES_ABOVE_HEADER = 50
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
# Not 1.000 or 1,000, which may mean a thousand.
_WHOLE_NUMBER = re.compile(r"(\+?\d{1,18})([.,]00?)?", re.ASCII)


@dataclass(frozen=True)
class Request:
    seed: int
    variant: int
    placement: Placement


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    request: Request | str
    """What it asks for, or why that cannot be told."""


@dataclass(frozen=True)
class Batch:
    header: tuple[str, ...]
    """Without the columns that a batch's output adds, so that it can be run again."""
    rows: tuple[Row, ...]


def read_batch(path: Path, variant: int) -> Batch:
    """`variant` is for the rows that name none."""
    try:
        header, records = _find_header(_text_of(path), path)
        filled = list(islice((each for each in records if "".join(each).strip()), MAX_ROWS + 1))
    except csv.Error as error:
        raise InputError(f"{path} is not CSV ({error}): check its quotation marks.") from error
    if len(filled) > MAX_ROWS:
        raise InputError(f"{path} has over {MAX_ROWS:,} rows: split it.")
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS} columns: remove some.")
    names = [_name_of(cell) for cell in header]
    for name in (*_NEEDED, "variant"):
        if names.count(name) > 1:
            raise InputError(f"{path} has more than one column named {name}: keep only one.")
    kept = tuple(cell.strip() for cell in header if _name_of(cell) not in ADDED)
    return Batch(kept, tuple(_row(names, record, variant) for record in filled))


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """In UTF-8 whatever the locale, so that it can be read back."""
    text = io.StringIO()
    cells = ([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue().encode()


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MEGABYTES * 10**6 + 1)
        if len(data) > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is over {MAX_MEGABYTES} MB: split it.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): name a CSV file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8.") from error


def _find_header(text: str, path: Path) -> tuple[list[str], Iterator[list[str]]]:
    """The first line that names the needed columns, whatever parts them, and the records below."""
    lines = io.StringIO(text, newline=None)
    missing = list(_NEEDED)
    for line in islice(lines, _MOST_LINES_ABOVE_HEADER + 1):
        for separator in ",;\t|":
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            absent = [name for name in _NEEDED if name not in map(_name_of, header)]
            if not absent:
                return header, csv.reader(
                    lines, delimiter=separator, skipinitialspace=True, strict=True
                )
            missing = min(missing, absent, key=len)
    raise InputError(
        f"{path} has no column named {' or '.join(missing)}: "
        "give it the header seed,x,y,radius (and optionally variant)."
    )


def _name_of(cell: str) -> str:
    return one_line(cell).lower()


def _row(names: list[str], record: list[str], variant: int) -> Row:
    kept = [name for name in names if name not in ADDED]
    if "".join(record[len(names) :]).strip():
        # All in one cell: cut to fit, the row could pass for a good one when run again.
        return Row(
            (",".join(record), *[""] * (len(kept) - 1)),
            f"The row has {len(record)} cells but the header has {len(names)}: "
            "write decimals with a point, and quote text that holds the separator.",
        )
    padded = zip(names, [*record, *[""] * len(names)], strict=False)
    cells = tuple(_tidy(name, cell) for name, cell in padded if name not in ADDED)
    return Row(cells, _request(dict(zip(kept, cells, strict=True)), variant))


def _tidy(name: str, cell: str) -> str:
    """A number that we read, in its plain spelling; anything else as it came."""
    text = cell.strip().replace("−", "-")
    if name in Placement._fields and _NUMBER.fullmatch(text):
        return text.replace(",", ".")
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole and name in ("seed", "variant") else cell


def _request(cells: dict[str, str], variant: int) -> Request | str:
    cells["variant"] = cells.get("variant", "").strip() or str(variant)
    for name in ("variant", *_NEEDED):
        whole = name not in Placement._fields
        if not (_WHOLE_NUMBER if whole else _NUMBER).fullmatch(cells[name]):
            wanted = "a whole number, such as 45" if whole else "a number, such as 0.5"
            return f"The {name} is {cells[name][:40]!r}: give {wanted}."
    placement = Placement(*(float(cells[name]) for name in Placement._fields))
    return Request(int(cells["seed"]), int(cells["variant"]), placement)


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = plain(cell)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text.strip())
    return f"'{text}" if formula else text
