"""Where the box stands among a terminal's cells."""

from dataclasses import dataclass
from typing import Self

from levels.scene import HALF_BOX
from levels.shapes import Point

TICK_COLUMNS = 3


@dataclass(frozen=True)
class Viewport:
    left: int
    top: int
    rows: int

    @classmethod
    def fit(cls, width: int, height: int, ticks: bool = False) -> Self:
        """The largest box that fits, centred, with room for ticks to its left and below."""
        beside, below = (TICK_COLUMNS, 1) if ticks else (0, 0)
        rows = max(0, min(height - below, (width - beside) // 2))
        return cls(max(beside, (width - 2 * rows) // 2), (height - below - rows) // 2, rows)

    @property
    def columns(self) -> int:
        """A cell is twice as tall as wide, so this many keep circles round."""
        return 2 * self.rows

    def to_world(self, column: int, row: int) -> Point | None:
        """The point at a cell's centre, or None outside the box."""
        column, row = column - self.left, row - self.top
        if not (0 <= column < self.columns and 0 <= row < self.rows):
            return None
        across, down = (column + 0.5) / self.columns, (row + 0.5) / self.rows
        return (2 * across - 1) * HALF_BOX, (1 - 2 * down) * HALF_BOX

    def to_cell(self, point: Point) -> tuple[int, int]:
        """The column and row of the box's cell that is nearest to a point."""
        across, down = (1 + point[0] / HALF_BOX) / 2, (1 - point[1] / HALF_BOX) / 2
        column = min(max(int(across * self.columns), 0), self.columns - 1)
        row = min(max(int(down * self.rows), 0), self.rows - 1)
        return self.left + column, self.top + row
