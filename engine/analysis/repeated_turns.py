"""A method's turns, with the run as the unit."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import numpy as np

from engine.analysis.significance import Estimate
from engine.analysis.sources import Tally
from engine.analysis.turns import charged


class RepeatedTurns:
    def __init__(self, tallies: Sequence[Tally]) -> None:
        self._tallies = tallies
        self._estimates: dict[tuple[int, bool], Estimate] = {}

    @cached_property
    def scenes(self) -> tuple[tuple[int, int], ...] | None:
        """Those of every run, if all scored the same."""
        played = {tuple((each.seed, each.variant) for each in t.results) for t in self._tallies}
        return tuple(sorted(played.pop())) if len(played) == 1 else None

    def estimate(self, budget: int, paired: bool = False) -> Estimate:
        """`paired` is for a comparison on the same scenes, where how hard each is cancels out."""
        if (budget, paired) not in self._estimates:
            runs = [charged(tally.results, budget) for tally in self._tallies]
            n = min(map(len, runs))
            if paired:
                spread = float(np.var(runs, axis=0, ddof=1).mean())
            else:
                spread = fmean(np.var(turns, ddof=1) if turns[1:] else 0 for turns in runs)
            # Even if all agree, it is at least that of one episode differing by one turn.
            luck = max(spread, 1 / n) / n
            self._estimates[budget, paired] = Estimate.of_means([*map(fmean, runs)], luck)
        return self._estimates[budget, paired]
