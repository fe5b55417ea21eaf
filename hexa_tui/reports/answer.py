"""A report's answer in a sentence, and the differences behind it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.analysis.comparisons import Contrast, RunComparison
from engine.analysis.methods import FEWEST_REPEATS
from engine.analysis.report import Report
from engine.analysis.statistics import ALPHA
from hexa_tui.render.text import count
from hexa_tui.reports import words
from hexa_tui.reports.entrants import Entrant, entrants


@dataclass(frozen=True)
class Difference:
    """The side that is ahead, less the other."""

    ahead: Entrant
    behind: Entrant
    contrast: Contrast
    sign: int

    @property
    def points(self) -> str:
        low, high = sorted(self.sign * end for end in self.contrast.interval)
        return words.points(self.sign * (self.contrast.difference or 0), (low, high))

    @property
    def turns(self) -> str:
        low, high = sorted(self.sign * end for end in self.contrast.turns_interval)
        return words.turns_gap(self.sign * (self.contrast.turns_difference or 0), (low, high))

    @property
    def p(self) -> str:
        """Corrected for every test of the report, and the lower of its two."""
        return _p(min(self.contrast.p_holm, self.contrast.turns_p_holm))

    @property
    def sentence(self) -> str:
        a, b, pair = self.ahead, self.behind, self.contrast
        on = f" on {pair.level}" if pair.level else ""
        claim = f"No clear difference between {a.name} and {b.name}{on}"
        if pair.p_holm < ALPHA:
            is_slower = pair.turns_p_holm < ALPHA and self.sign * (pair.turns_difference or 0) > 0
            claim = f"{a.name} beats {b.name}{on}" + ", but takes more turns" * is_slower
        elif pair.turns_p_holm < ALPHA:
            claim = f"{a.name} needs fewer turns than {b.name}{on}"
        return (
            f"{claim}: {self.points} points solved, {_p(pair.p_holm)}; "
            f"{self.turns} turns, {_p(pair.turns_p_holm)}."
        )


def differences(report: Report) -> list[Difference]:
    """Between methods where a level has repeats enough, or else between runs. Clear ones first."""
    known = entrants(report)
    tested = {each.level for each in report.method_comparisons}
    found = [_oriented(known[it.a], known[it.b], it) for it in report.method_comparisons]
    alone = {(it.runs[0].run, it.part): it for it in known.values() if not it.runs[1:]}
    runs, names = {run.run: run for run in report.compared}, words.short_names(report.compared)
    for pair in report.comparisons:
        if pair.shared and pair.level not in tested:
            a, b = (
                alone.get((run, part))
                or Entrant(names[run] + words.ON_TEST[part], "", runs[run], [runs[run]], part)
                for run, part in zip((pair.a, pair.b), pair.parts, strict=True)
            )
            found.append(_oriented(a, b, pair))
    return sorted(
        found, key=lambda it: (not it.contrast.is_real, -abs(it.contrast.difference or 0))
    )


def answers(report: Report, found: Sequence[Difference]) -> dict[str | None, str]:
    """For each level."""
    pairs, sides = defaultdict[str | None, list[Difference]](list), dict[str | None, Entrant]()
    for each in found:
        pairs[each.contrast.level].append(each)
    for side in sorted(entrants(report).values(), key=lambda side: -len(side.runs)):
        sides.setdefault(side.scores.level, side)
    return {
        level: " ".join(_of_pairs(pairs[level], side) if pairs[level] else [_of_one(side)])
        for level, side in sides.items()
    }


def _of_pairs(pairs: Sequence[Difference], side: Entrant) -> Iterator[str]:
    if pairs[1:]:
        best = max((it.ahead for it in pairs), key=lambda it: (it.mean, -it.turns))
        own = [it for it in pairs if it.ahead.name == best.name]
        beaten = [it.behind.name for it in own if it.contrast.is_real]
        close = [it.behind.name for it in own if not it.contrast.is_real]
        on = f" on {best.scores.level}" if best.scores.level else ""
        verdicts = [
            *[f"clearly ahead of {words.listing(beaten, 3)}"] * bool(beaten),
            *[f"not clearly ahead of {words.listing(close, 3)}"] * bool(close),
        ]
        yield f"{best.name} leads{on} with {best.mean:.0%} solved: {', but '.join(verdicts)}."
    else:
        yield pairs[0].sentence
    if side.common:
        yield f"All with {side.common.replace('built-in agent', 'the built-in agent')}."
    if isinstance(pairs[0].contrast, RunComparison):
        yield f"That is true of these runs: a test of methods takes {FEWEST_REPEATS} runs of each."


def _of_one(side: Entrant) -> str:
    name = " · ".join(filter(None, [side.name, side.common]))
    on = f" of {side.scores.level}" if side.scores.level else ""
    return (
        f"{name} solved {side.mean:.0%} ({words.span(side.interval)}){on} in {side.turns:.1f} "
        f"turns, over {count(len(side.runs), 'run')}."
    )


def _oriented(a: Entrant, b: Entrant, pair: Contrast) -> Difference:
    rate, saved = pair.difference or 0, -(pair.turns_difference or 0)
    by_turns = not rate or pair.turns_p_holm < ALPHA <= pair.p_holm
    is_a = (saved if by_turns else rate) >= 0
    return Difference(a, b, pair, 1) if is_a else Difference(b, a, pair, -1)


def _p(value: float) -> str:
    return "p < 0.0001" if value < 0.0001 else f"p = {value:.2g}"
