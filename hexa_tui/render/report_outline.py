"""What a report says, and in what order. The terminal, Markdown and HTML only lay it out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.analysis.curves import WINDOW
from engine.analysis.intervals import wilson
from engine.analysis.methods import MethodScore
from engine.analysis.report import Report
from engine.analysis.sources import PARTS, Source
from hexa_tui.render import report_words as words
from hexa_tui.render.report_pairs import method_pairs, run_pairs
from hexa_tui.render.report_sections import MOST_ROWS, ON_TEST, Chart, Section
from hexa_tui.render.report_words import UNKNOWN, span
from hexa_tui.render.results import agent_name, apart_text, dollars
from hexa_tui.render.text import count

MOST_LINES = 8


def outline(report: Report) -> list[Section]:
    names = words.short_names(report.runs)
    caveats = [
        f"{each.text}: {words.listing([names[run] for run in each.runs])}."
        for each in report.caveats
    ]
    sections = [
        *([_methods(report)] if len(report.runs) > 1 and report.methods else []),
        *_runs(report, names),
        _shifts(report, names),
        Section("Read with care", notes=caveats),
        method_pairs(report),
        run_pairs(report, names),
        *_curves(report, names),
    ]
    return [each for each in sections if each.table[1:] or each.notes or each.charts]


def _methods(report: Report) -> Section:
    shared = words.shared_settings(report.methods)
    table = [("", "Level", "Method", "Runs", "Solved", "95% interval", "Range", "Turns")]
    for each in report.methods:
        name = words.method_name(each.settings, shared) + ON_TEST[each.part]
        solved = f"{each.mean:.0%}"
        if each.errors:
            wins, scored = map(sum, zip(*each.counts, strict=True))
            solved += f" ({wins}/{scored + each.errors} attempted)"
        interval = span(each.interval) if each.interval else f"{span(wilson(*each.counts[0]))} †"
        spread, turns = span(each.range) if each.interval else UNKNOWN, f"{each.mean_turns:.1f}"
        table.append(
            (each.id, each.level, name, str(each.repeats), solved, interval, spread, turns)
        )
    notes = []
    if any(each.interval for each in report.methods):
        notes.append("Means over runs, with Student's t intervals over runs.")
    if not all(each.interval for each in report.methods):
        notes.append("† One run: Wilson's interval for that run, blind to how much runs vary.")
    if shared:
        notes.append(f"All with {words.settings_text(shared, shared)}.")
    if single := [each.id for each in report.methods if each.one_bank]:
        notes.append(f"From one given bank, and true of that bank only: {', '.join(single)}.")
    if len(physics := {each.settings["physics"] for each in report.methods}) > 1:
        for version in sorted(physics):
            ids = [each.id for each in report.methods if each.settings["physics"] == version]
            notes.append(f"Under physics version {version}: {', '.join(ids)}.")
    rehearsed = [each.rehearsal_rollouts for each in report.methods]
    return Section("Methods", _with_rehearsal(table, rehearsed), notes)


def _runs(report: Report, names: dict[str, str]) -> list[Section]:
    runs = report.runs
    if len(runs) > MOST_ROWS:
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        total = (
            f"{len(runs)} runs, {count(sum(run.rollouts or 0 for run in runs), 'rollout')}, "
            f"{count(sum(map(_tokens, runs)), 'token')}, {dollars(sum(costs))}"
            + f" for the {len(costs)} with a known price"
            * (len(costs) < len(runs))
        )
        files = [run for run in runs if not run.settings]
        note = f"{total}. JSON and CSV list each run."
        return [Section("Runs", _scores(files, names), [note])]
    effort = [("Run", "Experiment", "Errors", "Assisted", "Rollouts", "Tokens", "Cost")]
    for run in runs:
        if run.method and run.model:
            tallies = [run, run.test] if run.test else [run]
            effort.append(
                (
                    names[run.run],
                    f"{run.level} · {run.method} · {agent_name(run.method, run.model)}",
                    str(sum(tally.errors or 0 for tally in tallies)),
                    str(sum(tally.assisted or 0 for tally in tallies)),
                    f"{run.rollouts:,}",
                    f"{_tokens(run):,}",
                    dollars(run.cost_usd),
                )
            )
    return [Section("Runs", _scores(runs, names)), Section("What they took", effort)]


def _scores(runs: Sequence[Source], names: dict[str, str]) -> list[Sequence[str]]:
    table: list[Sequence[str]] = [("Run", "Solved", "Rate", "95% interval", "Turns")]
    for run in runs:
        for part in PARTS:
            if tally := run.part(part):
                attempted = f" ({tally.solved} of {tally.attempted} attempted)"
                table.append(
                    (
                        names[run.run] + ON_TEST[part],
                        f"{tally.solved} of {tally.episodes}" + attempted * bool(tally.errors),
                        f"{tally.solve_rate:.0%}" if tally.episodes else UNKNOWN,
                        span(tally.interval) if tally.episodes else UNKNOWN,
                        f"{tally.mean_turns:.1f}" if tally.episodes else UNKNOWN,
                    )
                )
    rehearsed = [run.rehearsed for run in runs for part in PARTS if run.part(part)]
    return _with_rehearsal(table, rehearsed)


def _with_rehearsal(table: Sequence[Sequence[str]], rollouts: Sequence[int]) -> list[Sequence[str]]:
    """The paper had no such budget, so it stands beside any result that drew on one."""
    if not any(rollouts):
        return list(table)
    column = ["Rehearsal", *(f"{each:,}" for each in rollouts)]
    return [(*row, cell) for row, cell in zip(table, column, strict=True)]


def _shifts(report: Report, names: dict[str, str]) -> Section:
    notes = [
        f"{names[run.run]}, under {run.shift}: "
        + (f"not scored are {apart_text(run.set_apart)}" if run.set_apart else "none set apart")
        + f". The search took {count(run.search_rollouts or 0, 'rollout')}."
        for run in report.runs
        if run.shift and (run.set_apart or len(report.runs) <= MOST_ROWS)
    ]
    return Section("Shifted scenes", notes=notes)


def _tokens(run: Source) -> int:
    return (run.input_tokens or 0) + (run.output_tokens or 0)


def _curves(report: Report, names: dict[str, str]) -> Iterator[Section]:
    """A line for each run while they are few, and otherwise for each method."""
    few, shared = len(report.runs) <= MOST_LINES, words.shared_settings(report.methods)
    lines: list[tuple[str, Source | MethodScore]] = [
        *(
            (f"{m.id} {words.method_name(m.settings, shared)}", m)
            for m in report.methods
            if not few
        ),
        *((names[run.run], run) for run in report.runs if few or not run.settings),
    ]
    levels = defaultdict[str | None, list[tuple[str, Source | MethodScore]]](list)
    for name, each in lines:
        if each.learning_curve:
            levels[each.level].append((name, each))
    for level, drawn in levels.items():
        learning = [(name, each.learning_curve) for name, each in drawn]
        within = [(name, each.solved_within) for name, each in drawn]
        charts = [
            Chart(f"Learning ({WINDOW} at a time)", "episode", learning),
            Chart("Solved within k turns", "turn", within),
        ]
        yield Section(f"Curves: {level}" if level else "Curves", charts=charts)
