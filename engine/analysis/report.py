"""What some runs show, alone and against each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.analysis.comparisons import Comparison, Contrast, compare_runs
from engine.analysis.methods import MethodScore, compare_methods, score_methods
from engine.analysis.repeats import Repeats, find_repeats
from engine.analysis.sources import Source, read_sources
from engine.runs.settings import EXTERNAL
from engine.values import Value


class Caveat(Value):
    text: str
    runs: tuple[str, ...]


class Report(Value):
    runs: tuple[Source, ...]
    comparisons: tuple[Comparison, ...]
    methods: tuple[MethodScore, ...]
    method_comparisons: tuple[Contrast, ...]
    caveats: tuple[Caveat, ...]


def build_report(paths: Sequence[Path]) -> Report:
    """A path is a run, a folder of runs, or a CSV file of results."""
    return report_on(read_sources(paths))


def report_on(runs: Sequence[Source]) -> Report:
    groups = find_repeats(runs)
    methods = score_methods(groups)
    return Report(
        runs=tuple(runs),
        comparisons=tuple(compare_runs(runs)),
        methods=tuple(methods),
        method_comparisons=tuple(compare_methods(methods)),
        caveats=_caveats(runs, groups),
    )


def _caveats(runs: Sequence[Source], groups: Sequence[Repeats]) -> tuple[Caveat, ...]:
    named = defaultdict[str, list[str]](list)
    for run in runs:
        for text in _doubts(run, alone=len(runs) == 1):
            named[text].append(run.run)
    for group in groups if len(runs) > 1 else ():
        for run, reason in group.left_out:
            named[f"Not counted as a repeat ({reason})"].append(run.run)
    return tuple(Caveat(text=text, runs=tuple(names)) for text, names in named.items())


def _doubts(run: Source, alone: bool) -> Iterator[str]:
    tallies = [run, run.test] if run.test else [run]
    if run.finished is False:
        yield "Unfinished, so the score covers only the seeds played so far"
    if any(tally.errors for tally in tallies):
        yield "Some episodes ended in errors, which are neither scored nor paired"
    if any(tally.assisted for tally in tallies):
        yield "Assisted: a person gave a hint or took a turn"
    if run.curated:
        yield "Curated: a person shaped the bank"
    if run.model == EXTERNAL:
        yield "External: an outside agent played, and it may remember more than its bank"
    if run.settings and run.settings.get("warmup_from"):
        yield "Its warm-up episodes were imported, and played elsewhere"
    if run.history_known is False:
        yield "The bank's history is unknown, so it may have seen the scored seeds"
    if run.settings is None:
        yield "From a file: settings, errors and help are unknown; seed order stands for time"
    if run.level is None and not alone:
        yield "No level column, so paired only with other such files, as if all were of one level"
