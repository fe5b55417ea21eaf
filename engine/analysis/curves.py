"""How results change over a run."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean

from engine.analysis.paired import charged
from engine.analysis.result_files import Played
from engine.analysis.summary import Result
from engine.core.values import Value

WINDOW = 10
Curve = tuple[float, ...]


class RoundResult(Value):
    round: int
    episodes: int
    solve_rate: float
    charged_turns: float


def by_round(results: Iterable[Result], budget: int) -> list[RoundResult]:
    rounds = defaultdict[int, list[Result]](list)
    for result in results:
        rounds[result.round].append(result)
    return [
        RoundResult(
            round=number,
            episodes=len(played),
            solve_rate=fmean(result.solved for result in played),
            charged_turns=fmean(charged(played, budget)),
        )
        for number, played in sorted(rounds.items())
    ]


def learning_curve(results: Sequence[Played]) -> Curve:
    """For each episode, the solve rate of the WINDOW episodes nearest to it."""
    won = [result.solved for result in results]
    starts = (max(min(index - WINDOW // 2, len(won) - WINDOW), 0) for index in range(len(won)))
    return tuple(fmean(won[start : start + WINDOW]) for start in starts)


def solved_within(results: Sequence[Played], turns: int) -> Curve:
    """The share of episodes won in at most 1, 2, ... turns."""
    wins = sorted(result.turns for result in results if result.solved)
    return tuple(bisect_right(wins, k) / len(results) for k in range(1, turns + 1) if results)


def mean_curve(curves: Iterable[Curve]) -> Curve:
    points = zip_longest(*curves)
    return tuple(fmean(value for value in point if value is not None) for point in points)
