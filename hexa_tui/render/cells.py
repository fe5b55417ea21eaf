"""Dots packed into terminal cells, which have one character and one colour each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hexa_tui.render.glyphs import Alphabet
from hexa_tui.render.raster import Raster


@dataclass(frozen=True)
class Cells:
    characters: NDArray[np.str_]
    owners: NDArray[np.int32]
    """The index of the ink that each cell is drawn in; 0 where it is blank."""


def pack(raster: Raster, alphabet: Alphabet) -> Cells:
    down = alphabet.dots_down
    rows, columns = raster.dots.shape[0] // down, raster.dots.shape[1] // 2
    grid = raster.dots.reshape(rows, down, columns, 2).swapaxes(1, 2).reshape(rows, columns, -1)
    used = grid.any(axis=2)
    dots = grid[used]

    # Each dot votes for its cell's colour. A small object's dots count for more, so it keeps
    # its colour beside a large one, and any object outvotes walls, rings and trails.
    weights = np.bincount(dots.ravel(), minlength=len(raster.inks)).clip(1) ** -0.75
    weights[: raster.first_shape] = np.arange(raster.first_shape) * 1e-9
    votes = (dots[:, :, None] == dots[:, None, :]).sum(axis=2) * weights[dots]
    winners = dots[np.arange(len(dots)), votes.argmax(axis=1)]

    # A mark that lost the vote is left out: in an object's colour it would deform the object.
    shown = (dots >= raster.first_shape) | (dots == winners[:, None])
    cells = Cells(np.full((rows, columns), " "), np.zeros((rows, columns), np.int32))
    cells.characters[used] = alphabet.characters[shown @ alphabet.bits]
    cells.owners[used] = winners
    return cells
