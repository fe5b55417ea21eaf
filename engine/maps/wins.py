"""What becomes of a ball of one radius, at each point of a grid over the box."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from levels.placement import Placement
from levels.scene import HALF_BOX

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

RESOLUTION = 64
STRIDES = (16, 8, 4, 2, 1)
"""Every sixteenth point is tried first, then every eighth, and so on."""


class Cell(IntEnum):
    UNKNOWN = 0
    ILLEGAL = 1
    LOST = 2
    WON = 3


@dataclass(frozen=True)
class WinMap:
    radius: float
    resolution: int
    cells: bytes
    """Row by row, from the top left."""

    def placement(self, index: int) -> Placement:
        """At that cell's centre."""
        row, column = divmod(index, self.resolution)
        x, y = ((2 * (n + 0.5) / self.resolution - 1) * HALF_BOX for n in (column, row))
        return Placement(round(x, 3), round(-y, 3) + 0.0, self.radius)

    @property
    def won(self) -> int:
        return self.cells.count(Cell.WON)

    @property
    def legal(self) -> int:
        return self.won + self.cells.count(Cell.LOST)

    @property
    def progress(self) -> float:
        return 1 - self.cells.count(Cell.UNKNOWN) / len(self.cells)

    def in_words(self) -> str:
        share = f" ({self.won / self.legal:.1%})" if self.legal else ""
        return f"{self.won:,} of {self.legal:,} legal placements win{share}"

    def sampled(self, across: int, down: int) -> "NDArray[np.uint8]":
        """At any size. A cell that is still unknown looks like the coarser one that it lies in."""
        import numpy as np

        side = self.resolution
        known = np.frombuffer(self.cells, np.uint8).reshape(side, side)
        rows, columns = ((2 * np.arange(n) + 1) * side // (2 * n) for n in (down, across))
        shown = np.zeros((down, across), np.uint8)
        for stride in STRIDES:
            finer = known[np.ix_(rows // stride * stride, columns // stride * stride)]
            np.copyto(shown, finer, where=finer != Cell.UNKNOWN)
        return shown
