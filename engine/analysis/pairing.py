"""Which runs and methods are compared. All pairs of many would grow with their square."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from math import comb
from typing import TypeVar

from engine.analysis.methods import FEWEST_REPEATS, MethodScore
from engine.analysis.sources import Source

FEW = 12
"""Runs, or methods, on one level."""
_FEW_PAIRS = comb(FEW, 2)
_Scored = TypeVar("_Scored", Source, MethodScore)


@dataclass
class Pairing:
    """With a baseline, that is the second of each pair."""

    runs: list[tuple[Source, Source]] = field(default_factory=list)
    methods: list[tuple[MethodScore, MethodScore]] = field(default_factory=list)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """What was not compared and why, each with a run that it is true of."""

    def add_runs(self, runs: Sequence[Source], baseline: set[str] | None, every: bool) -> None:
        base = [run for run in runs if run.run in (baseline or ())]
        others = [run for run in runs if run.run not in (baseline or ())]
        number = len(others) * len(base) if baseline else comb(len(runs), 2)
        if baseline and not base:
            self._remark("Not compared, as the baseline has no run on this level", runs)
        elif every or number <= max(_FEW_PAIRS, len(runs)):
            self.runs += product(others, base) if baseline else combinations(runs, 2)
        else:
            self._remark(f"{number:,} pairs of runs are left out; --pairs compares them all", runs)

    def add_methods(
        self, methods: Sequence[MethodScore], baseline: set[str] | None, every: bool
    ) -> None:
        repeated = [each for each in methods if each.repeats >= FEWEST_REPEATS]
        if len({each.runs for each in methods}) > 1:
            text = (
                f"Too few repeats to show anything of a method, which takes {FEWEST_REPEATS} runs "
                "(the same settings, another --rng)"
            )
            few = (each for each in methods if each.repeats < FEWEST_REPEATS)
            self.remarks += [(text, run) for each in few for run in each.runs]
        if not baseline and not every and len({each.runs for each in repeated}) > FEW:
            baseline = set(repeated[0].runs)
            text = (
                f"Over {FEW} methods on one level, so each is compared only with the first; "
                "--baseline names another, and --pairs compares them all. Its runs"
            )
            self.remarks += [(text, run) for run in repeated[0].runs]
        if baseline:
            base = [each for each in repeated if not baseline.isdisjoint(each.runs)]
            self.methods += product((e for e in repeated if baseline.isdisjoint(e.runs)), base)
        else:
            self.methods += combinations(repeated, 2)

    def _remark(self, text: str, runs: Iterable[Source]) -> None:
        self.remarks += [(text, run.run) for run in runs]


def choose_pairs(
    runs: Sequence[Source], methods: Sequence[MethodScore], baseline: set[str] | None, every: bool
) -> Pairing:
    """`baseline` holds the names of its runs."""
    pairing = Pairing()
    for on_level in _by_level(runs).values():
        pairing.add_runs(on_level, baseline, every)
    for alike in _by_level(methods).values():
        pairing.add_methods(alike, baseline, every)
    return pairing


def _by_level(items: Iterable[_Scored]) -> dict[str | None, list[_Scored]]:
    levels = defaultdict[str | None, list[_Scored]](list)
    for each in items:
        levels[each.scenes_from].append(each)
    return levels
