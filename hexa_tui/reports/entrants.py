"""The methods of a report, and the runs that belong to none, named by what tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from engine.analysis.methods import MethodScore
from engine.analysis.report import Report
from engine.analysis.sources import Part, Source, Tally
from hexa_tui.reports import words

_FEW_RUNS = 8
_JOINT = " · "


@dataclass(frozen=True)
class Entrant:
    name: str
    common: str
    """What was left out of the name, as all on its level share it."""
    scores: MethodScore | Source
    runs: Sequence[Source]
    part: Part = "main"

    @property
    def tallies(self) -> list[Tally]:
        return [tally for run in self.runs if (tally := run.part(self.part))]

    @property
    def rates(self) -> list[float]:
        return [tally.solve_rate or 0 for tally in self.tallies]

    @property
    def mean(self) -> float:
        return sum(self.rates) / len(self.rates)

    @property
    def interval(self) -> tuple[float, float]:
        """Over its runs, or else its one run's own."""
        return self.scores.interval or self.tallies[0].interval

    @property
    def turns(self) -> float:
        return self.scores.charged_turns or 0

    @property
    def caption(self) -> str:
        return _JOINT.join(filter(None, [self.scores.level, self.common]))


def entrants(report: Report) -> dict[str, Entrant]:
    """By a method's id or a run's name. Unfinished runs and copies are among them only if few."""
    runs = {run.run: run for run in report.compared}
    names, short = words.method_names(report.methods), words.short_names(report.compared)
    levels = defaultdict[str, list[MethodScore]](list)
    for method in report.methods:
        levels[method.scenes_from].append(method)
    found = {}
    for methods in levels.values():
        parts = {each.id: names[each.id].split(_JOINT) for each in methods}
        common = [
            part for part in parts[methods[0].id][1:] if all(part in it for it in parts.values())
        ]
        own = {id: _JOINT.join(p for p in each if p not in common) for id, each in parts.items()}
        uses = Counter((own[each.id], each.part) for each in methods)
        for each in methods:
            name = f"{each.id} " * (uses[own[each.id], each.part] > 1) + own[each.id]
            found[each.id] = Entrant(
                name + words.ON_TEST[each.part],
                _JOINT.join(common),
                each,
                [runs[run] for run in each.runs],
                each.part,
            )
    pooled = {run for method in report.methods for run in method.runs}
    for run in runs.values():
        if run.episodes and run.run not in pooled and (len(runs) <= _FEW_RUNS or run.file):
            found[run.run] = Entrant(short[run.run], "", run, [run])
    return found
