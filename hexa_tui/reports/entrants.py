"""The methods of a report, and the runs that belong to none, named by what tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.analysis.methods import MethodScore
from engine.analysis.report import Report
from engine.analysis.sources import Part, Source, Tally
from engine.store.shelf import given_name
from hexa_tui.reports import words

_FEW_RUNS = 8
_LONGEST = 28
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


Entrants = dict[str, Entrant]


def entrants(report: Report) -> Entrants:
    """By a method's id or a run's name. Unfinished runs and copies are among them only if few."""
    runs = {run.run: run for run in report.compared}
    names, short = words.method_names(report.methods), words.short_names(report.compared)
    levels = defaultdict[str, list[MethodScore]](list)
    for method in report.methods:
        levels[method.scenes_from].append(method)
    pooled = {run for method in report.methods for run in method.runs}
    unpooled = (run for run in runs.values() if run.episodes and run.run not in pooled)
    strays = [run for run in unpooled if len(runs) <= _FEW_RUNS or run.file]
    found = {}
    for methods in levels.values():
        parts = {each.id: names[each.id].split(_JOINT, 2) for each in methods}
        common = [
            part for part in parts[methods[0].id][1:] if all(part in it for it in parts.values())
        ]
        if any(run.scenes_from == methods[0].scenes_from for run in strays):
            common = []  # It may not be true of those.
        own = {id: _JOINT.join(p for p in each if p not in common) for id, each in parts.items()}
        for each in methods:
            if len(each.runs) == 1:  # It may be better known by that run's name.
                is_long = len(own[each.id]) > _LONGEST and methods[1:]
                usual = short[each.runs[0]] if is_long else own[each.id]
                own[each.id] = given_name(Path(each.runs[0])) or usual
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
    found |= {run.run: Entrant(short[run.run], "", run, [run]) for run in strays}
    return found
