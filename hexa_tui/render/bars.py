"""A bar chart made of block characters."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bars(values: Sequence[float | None], top: float, width: int, height: int) -> list[str]:
    """Rows, the top one first. Values share a column when there are too many; None is a gap."""
    if not values or width < 1:
        return [""] * height
    columns = min(len(values), width)
    edges = [len(values) * column // columns for column in range(columns + 1)]
    span = min(width // columns, 4)
    rows = [""] * height
    for first, last in pairwise(edges):
        known = [value for value in values[first:last] if value is not None]
        # A zero still shows as a sliver, unlike a value that is yet to come.
        eighths = max(round(fmean(known) / top * height * 8), 1) if known else 0
        for row in range(height):
            block = _EIGHTHS[min(max(eighths - 8 * (height - 1 - row), 0), 8)]
            rows[row] += block if span < 2 else block * (span - 1) + " "
    return rows
