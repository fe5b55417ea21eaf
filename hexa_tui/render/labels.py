"""Objects' names, each written in the free cells nearest to its object."""

from collections.abc import Sequence

import numpy as np

from hexa_tui.render.cells import Cells
from hexa_tui.render.text import one_line
from hexa_tui.render.viewport import Viewport
from levels.shapes import Shape

_FARTHEST = 8
"""In columns. A name any farther from its object would seem to belong to another."""


def write_names(cells: Cells, shapes: Sequence[Shape], first_shape: int) -> None:
    """Write in place. A name for which there is no room is left out."""
    height, width = cells.owners.shape
    box = Viewport(0, 0, height)
    drawn = cells.owners.copy()
    taken = drawn >= first_shape
    # A name keeps a blank on each side, and stays off the walls.
    taken = taken | np.roll(taken, 1, axis=1) | np.roll(taken, -1, axis=1)
    taken[:, [0, -1]] = taken[[0, -1], :] = True
    sizes = np.bincount(drawn.ravel(), minlength=first_shape + len(shapes))
    # Small objects choose first, since they have the fewest places to choose from.
    for number, shape in sorted(enumerate(shapes, first_shape), key=lambda each: sizes[each[0]]):
        # ASCII, so that each character fills one cell.
        name = one_line(shape.name).encode("ascii", "replace").decode()
        length = len(name)
        if not sizes[number] or not 0 < length <= width - 2:
            continue
        so_far = taken.cumsum(axis=1)
        rows, starts = np.nonzero(so_far[:, length:] == so_far[:, :-length])
        starts += 1
        own_rows, own_columns = np.nonzero(drawn == number)
        beside = np.maximum(own_columns.min() - (starts + length - 1), starts - own_columns.max())
        above = np.maximum(own_rows.min() - rows, rows - own_rows.max())
        near = (beside <= _FARTHEST) & (2 * above <= _FARTHEST)
        if not near.any():
            continue
        rows, starts = rows[near], starts[near]
        column, row = box.to_cell((shape.x, shape.y))
        off_centre = np.abs(starts + (length - 1) / 2 - column)
        distance = np.hypot((off_centre - length / 2).clip(0), 2 * (rows - row + 0.1))
        best = (distance + 0.3 * off_centre).argmin()
        row, start = rows[best], starts[best]
        cells.characters[row, start : start + length] = list(name)
        cells.owners[row, start : start + length] = number
        taken[row, max(start - 1, 0) : start + length + 1] = True
