"""Methods, with the run as the unit."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from engine.analysis.comparisons import Contrast, differences
from engine.analysis.curves import Curve, mean_curve
from engine.analysis.repeats import Repeats
from engine.analysis.significance import ALPHA, Estimate, holm
from engine.analysis.sources import PARTS, Part
from engine.values import Data, Value

FEWEST_REPEATS = 3


class MethodScore(Value):
    id: str
    level: str
    method: str
    model: str
    part: Part
    settings: Data
    runs: tuple[str, ...]
    repeats: int
    counts: tuple[tuple[int, int], ...]
    """Each run's solved and scored episodes."""
    errors: int
    mean: float
    range: tuple[float, float]
    interval: tuple[float, float] | None
    """Student's t over the runs, 95%. One run has none."""
    mean_turns: float
    rehearsal_rollouts: int
    """The mean over its runs, with those that went into a given bank."""
    one_bank: bool
    """All began with the same given bank, so they speak for that bank only."""
    learning_curve: Curve
    solved_within: Curve


def score_methods(groups: Sequence[Repeats]) -> list[MethodScore]:
    """Level by level, and otherwise in the order given."""
    levels = list(dict.fromkeys(group.settings["level"] for group in groups))
    scores: list[MethodScore] = []
    for group in sorted(groups, key=lambda group: levels.index(group.settings["level"])):
        for part in PARTS:
            if score := _score(f"M{len(scores) + 1}", group, part):
                scores.append(score)
    return scores


def compare_methods(methods: Sequence[MethodScore]) -> list[Contrast]:
    repeated = [method for method in methods if method.repeats >= FEWEST_REPEATS]
    pairs = [
        (a, b, Estimate.over_runs(a.counts) - Estimate.over_runs(b.counts))
        for a, b in combinations(repeated, 2)
        if a.level == b.level and (a.part == b.part or _seeds(a) == _seeds(b))
        if a.settings.get("level_digest") == b.settings.get("level_digest")
    ]
    adjusted = holm([gap.p_value for _, _, gap in pairs])
    return [
        Contrast(
            a=a.id,
            b=b.id,
            level=a.level,
            parts=(a.part, b.part),
            difference=gap.value,
            interval=gap.interval(lowest=-1.0),
            p_value=gap.p_value,
            p_holm=p_holm,
            differing_settings=differences(a.settings, b.settings),
            verdict=_verdict(gap.value > 0, p_holm, a.one_bank or b.one_bank),
        )
        for (a, b, gap), p_holm in zip(pairs, adjusted, strict=True)
    ]


def _score(id: str, group: Repeats, part: Part) -> MethodScore | None:
    scored = [(run, tally) for run in group.runs if (tally := run.part(part)) and tally.episodes]
    if not scored:
        return None
    runs, tallies = [run for run, _ in scored], [tally for _, tally in scored]
    counts = tuple((tally.solved, tally.episodes) for tally in tallies)
    rates = [solved / episodes for solved, episodes in counts]
    return MethodScore(
        id=id,
        **{key: group.settings[key] for key in ("level", "method", "model")},
        part=part,
        settings=group.settings,
        runs=tuple(run.run for run in runs),
        repeats=len(runs),
        counts=counts,
        errors=sum(tally.errors or 0 for tally in tallies),
        mean=fmean(rates),
        range=(min(rates), max(rates)),
        interval=Estimate.over_runs(counts).interval(lowest=0.0) if len(runs) > 1 else None,
        mean_turns=fmean(tally.mean_turns or 0 for tally in tallies),
        rehearsal_rollouts=round(fmean(run.rehearsed for run in runs)),
        one_bank=all(run.bank and run.bank == runs[0].bank for run in runs),
        learning_curve=mean_curve(run.learning_curve for run in runs if part == "main"),
        solved_within=mean_curve(run.solved_within for run in runs if part == "main"),
    )


def _seeds(method: MethodScore) -> object:
    return method.settings["seeds" if method.part == "main" else "test_seeds"]


def _verdict(a_leads: bool, p_holm: float, one_bank: bool) -> str:
    if p_holm >= ALPHA:
        return "Runs vary enough to explain the difference; that does not show the methods equal."
    limit = "other banks, seeds or levels" if one_bank else "other seeds or levels"
    return (
        f"{'A' if a_leads else 'B'} solves more than the spread between runs explains; "
        f"that says nothing of {limit}."
    )
