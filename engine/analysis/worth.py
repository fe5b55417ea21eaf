"""What an entry is worth: the paired effect of playing with it, against playing without."""

from collections.abc import Mapping, Sequence
from math import inf
from statistics import fmean, variance
from typing import Literal

from engine.analysis.intervals import paired_interval
from engine.analysis.significance import ALPHA, Estimate, holm, mcnemar
from engine.analysis.summary import Result
from engine.runs.events import Worth

Pair = tuple[Sequence[Result], Sequence[Result]]
"""The results with an entry, and without."""


def worth_of(entries: Mapping[str, Pair], most_turns: int) -> dict[str, Worth]:
    """Verdicts are Holm-corrected, over every entry and both measures."""
    leads = {id: _leads(*pair, most_turns) for id, pair in entries.items()}
    leads = {id: (wins, turns) for id, (wins, turns) in leads.items() if len(wins) > 1}
    estimates = {id: _mean(turns) for id, (_, turns) in leads.items()}
    p_values = [
        p
        for id, (wins, _) in leads.items()
        for p in (mcnemar(wins.count(1), wins.count(-1)), estimates[id].p_value)
    ]
    adjusted, worth = iter(holm(p_values)), {}
    for id, (wins, _) in leads.items():
        turns, (p_wins, p_turns) = estimates[id], (next(adjusted), next(adjusted))
        gain = fmean(wins) if p_wins < ALPHA else -turns.value if p_turns < ALPHA else 0
        verdict: Literal["helps", "harms", "unclear"] = (
            "helps" if gain > 0 else "harms" if gain < 0 else "unclear"
        )
        worth[id] = Worth(
            shared=len(wins),
            solve_rate=fmean(wins),
            solve_rate_interval=paired_interval(wins.count(1), wins.count(-1), len(wins)),
            turns=turns.value,
            turns_interval=turns.interval(-inf, inf),
            verdict=verdict,
        )
    return worth


def _leads(
    given: Sequence[Result], without: Sequence[Result], most: int
) -> tuple[list[int], list[int]]:
    others = {result.seed: result for result in without}
    pairs = [(result, others[result.seed]) for result in given if result.seed in others]

    def turns(result: Result) -> int:
        return result.turns if result.solved else most  # Giving up early saves nothing.

    return [a.solved - b.solved for a, b in pairs], [turns(a) - turns(b) for a, b in pairs]


def _mean(differences: Sequence[int]) -> Estimate:
    n = len(differences)
    # Even if all agree, the spread is taken to be at least that of one differing by one turn.
    return Estimate(fmean(differences), max(variance(differences), 1 / n) / n, n - 1)
