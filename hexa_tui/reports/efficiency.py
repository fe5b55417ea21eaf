"""The section that sets learning in context beside learning in weights."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from numpy import interp

from engine.analysis.efficiency import Efficiency
from hexa_tui.reports.words import Chart, Section


def efficiency_sections(lines: Sequence[Efficiency]) -> Iterator[Section]:
    levels = defaultdict[str, list[Efficiency]](list)
    for line in lines:
        levels[line.level].append(line)
    for level, drawn in levels.items():
        named = _named(drawn)
        table = [("Method", "Episodes used", "Solved", "Runs", "Unseen seeds")]
        table += [
            (name, f"{p.episodes_used:,}", f"{p.solve_rate:.0%}", str(len(p.runs)), e.test_seeds)
            for name, e in named.items()
            for p in e.points
        ]
        notes = ["Episodes used include those behind a bank, the first weights and sft's wins."]
        if len({line.test_seeds for line in drawn}) > 1:
            notes.append("The lines are on different seeds, so part of any gap may be the scenes'.")
        curves = [(name, curve) for name, line in named.items() if (curve := _curve(line))]
        charts = [Chart("Solved on unseen seeds", "episode", curves)] if curves else []
        yield Section(f"Against episodes used: {level}", table, notes, charts)


def _named(lines: Sequence[Efficiency]) -> dict[str, Efficiency]:
    """Lines of one name differ in some setting, and are told apart by a run of theirs."""
    times = Counter(line.name for line in lines)
    return {
        line.name + f" ({line.points[0].runs[0]})" * (times[line.name] > 1): line for line in lines
    }


def _curve(line: Efficiency) -> list[float | None]:
    """A value for each episode, straight from point to point, and none before the first."""
    used, rates = [p.episodes_used for p in line.points], [p.solve_rate for p in line.points]
    between = interp(range(1, used[-1] + 1), used, rates).tolist()
    return [rate if at >= used[0] else None for at, rate in enumerate(between, 1)]
