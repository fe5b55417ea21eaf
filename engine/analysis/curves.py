"""How results change over a run."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from engine.analysis.summary import Result
from engine.values import Value


class RoundResult(Value):
    round: int
    episodes: int
    solve_rate: float
    mean_turns: float


def by_round(results: Iterable[Result]) -> list[RoundResult]:
    rounds = defaultdict[int, list[Result]](list)
    for result in results:
        rounds[result.round].append(result)
    return [
        RoundResult(
            round=number,
            episodes=len(played),
            solve_rate=fmean(result.solved for result in played),
            mean_turns=fmean(result.turns for result in played),
        )
        for number, played in sorted(rounds.items())
    ]
