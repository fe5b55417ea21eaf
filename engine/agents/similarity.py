"""How alike tasks are, by their features."""

from array import array
from collections.abc import Mapping
from math import nan
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Features = Mapping[str, float]


class Neighbours:
    """Tasks by id. They are kept as columns, so that thousands can be searched at every episode."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self._columns: dict[str, array[float]] = {}

    def add(self, id: str, features: Features) -> None:
        for name in features.keys() - self._columns.keys():
            self._columns[name] = array("d", [nan] * len(self.ids))
        for name, column in self._columns.items():
            column.append(features.get(name, nan))
        self.ids.append(id)

    def distances(self, here: Features) -> "NDArray[np.float64]":
        """From 0, the same, to 1. Each feature counts by its share of the range that it spans."""
        import numpy as np

        squares, counted = np.zeros(len(self.ids)), 0
        for name in (name for name in here if name in self._columns):
            column, value = np.frombuffer(self._columns[name]), here[name]
            if span := np.fmax.reduce(column, initial=value) - np.fmin.reduce(
                column, initial=value
            ):
                squares += np.fmin(((column - value) / span) ** 2, 1)  # A missing one counts as 1.
                counted += 1
        return np.sqrt(squares / max(counted, 1))

    def nearest(self, here: Features, count: int) -> list[str]:
        """On a tie, the first by id."""
        if not self.ids:
            return []
        away = self.distances(here)
        near = (away <= away[away.argsort()[:count]].max()).nonzero()[0]
        return [id for _, id in sorted((away[at], self.ids[at]) for at in near)[:count]]
