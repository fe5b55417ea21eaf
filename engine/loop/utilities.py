"""MemRL's memory: each episode's key and utility Q, and the choice of those to recall."""

from array import array
from collections.abc import Iterable, Sequence
from statistics import mean, pstdev

from engine.loop.similarity import Features, Neighbours

CANDIDATES, GIVEN = 5, 3
NEAREST_SHARE = 0.2
Q_WEIGHT = 0.5
STEP = 0.3
CLIP = 3.0
SAMPLE = 100
REGROWTH = 1.1
"""Beyond SAMPLE keys, the threshold is estimated from that many, and only after this much growth.
All pairs after every round would take cubic time."""


class Utilities:
    """Nothing here is stored: a resume feeds it the log's episodes again."""

    def __init__(self) -> None:
        self._keys = Neighbours()
        self._features: list[Features] = []
        self._places: dict[str, int] = {}
        self._q = array("d")
        self._limits: dict[int, float] = {}
        self._settled = 0
        """How many of the keys the threshold is taken from."""

    def add(self, id: str, features: Features) -> None:
        self._places[id] = len(self._q)
        self._keys.add(id, features)
        self._features.append(features)
        self._q.append(0.0)
        if len(self._q) <= SAMPLE or len(self._q) >= REGROWTH * self._settled:
            self._settled = len(self._q)

    def q(self, id: str) -> float:
        return self._q[self._places[id]]

    def reward(self, given: Iterable[str], won: bool) -> None:
        for id in given:
            self._q[self._places[id]] += STEP * ((1 if won else -1) - self.q(id))

    def best(self, here: Features) -> list[str]:
        import numpy as np

        away = self._keys.distances(here)
        near = (away <= self._limit()).nonzero()[0]
        if len(near) > CANDIDATES:
            near = near[away[near] <= np.partition(away[near], CANDIDATES - 1)[CANDIDATES - 1]]
        # The nearest first; on a tie the more useful, then the later.
        near = near[np.lexsort((-near, -np.asarray(self._q)[near], away[near]))[:CANDIDATES]]
        ids = [self._keys.ids[at] for at in near]
        alike, useful = _z((1 - away[near]).tolist()), _z([self.q(id) for id in ids])
        # Rounded, so that a tie goes to the nearer one on every machine.
        scores = {
            id: round((1 - Q_WEIGHT) * a + Q_WEIGHT * u, 9)
            for id, a, u in zip(ids, alike, useful, strict=True)
        }
        return sorted(ids, key=lambda id: -scores[id])[:GIVEN]

    def _limit(self) -> float:
        """The distance within which the nearest fifth of all pairs lie."""
        import numpy as np

        size = self._settled
        if size < 2:
            return 1.0
        if size not in self._limits:
            # From those keys alone, so that it does not depend on when it is first needed.
            keys = Neighbours()
            for id, features in zip(self._keys.ids[:size], self._features, strict=False):
                keys.add(id, features)
            rows = np.linspace(0, size - 1, min(size, SAMPLE)).round().astype(int)
            pairs = [np.delete(keys.distances(self._features[at]), at) for at in rows]
            self._limits = {size: float(np.quantile(np.concatenate(pairs), NEAREST_SHARE))}
        return self._limits[size]


def _z(values: Sequence[float]) -> list[float]:
    if not values or not (spread := pstdev(values)):
        return [0.0] * len(values)
    middle = mean(values)
    return [max(-CLIP, min(CLIP, (value - middle) / spread)) for value in values]
