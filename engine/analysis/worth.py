"""What an entry is worth: the paired effect of playing with it, against playing without."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from engine.analysis.paired import Paired, corrected
from engine.analysis.statistics import ALPHA
from engine.analysis.summary import Result
from engine.core.events import Worth

Pair = tuple[Sequence[Result], Sequence[Result]]
"""The results with an entry, and without."""


def worth_of(entries: Mapping[str, Pair], most_turns: int) -> dict[str, Worth]:
    """Verdicts are Holm-corrected, over every entry and both measures."""
    pairs = {id: Paired.of(*pair, most_turns) for id, pair in entries.items()}
    pairs = {id: pair for id, pair in pairs.items() if pair.shared > 1}
    adjusted = corrected([*pairs.values()])
    return {id: _worth(pair, *p) for (id, pair), p in zip(pairs.items(), adjusted, strict=True)}


def _worth(pair: Paired, p_wins: float, p_turns: float) -> Worth:
    wins, turns = fmean(pair.wins), fmean(pair.turns)
    gain = wins if p_wins < ALPHA else -turns if p_turns < ALPHA else 0
    return Worth(
        shared=pair.shared,
        solve_rate=wins,
        solve_rate_interval=pair.rate_interval,
        turns=turns,
        turns_interval=pair.turns_interval,
        verdict="helps" if gain > 0 else "harms" if gain < 0 else "unclear",
    )
