"""The box and its objects as plain text, for where there is no terminal library."""

from collections.abc import Sequence

from levels.geometry import distance_to
from levels.scene import HALF_BOX
from levels.shapes import Shape

_LETTERS = {"red": "rR", "green": "gG", "blue": "bB", "purple": "pP", "gray": "=%"}
"""For an object that is fixed, and for one that moves."""
_ROWS = 24
_COLUMNS = 2 * _ROWS
_CELL = 2 * HALF_BOX / _ROWS


def scene_text(shapes: Sequence[Shape]) -> str:
    edge = f"+{'-' * _COLUMNS}+"
    rows = (
        "".join(_letter(shapes, column, row) for column in range(_COLUMNS)) for row in range(_ROWS)
    )
    return "\n".join([edge, *(f"|{row}|" for row in rows), edge])


def _letter(shapes: Sequence[Shape], column: int, row: int) -> str:
    centre = (column + 0.5) * _CELL / 2 - HALF_BOX, HALF_BOX - (row + 0.5) * _CELL
    nearest = min(reversed(shapes), key=lambda shape: distance_to(shape, centre))
    if distance_to(nearest, centre) > _CELL / 3:
        return " "
    return _LETTERS.get(nearest.color, "#@")[nearest.dynamic]
