"""What a report says, and in what order. The terminal, Markdown and HTML only lay it out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.analysis.comparisons import Contrast
from engine.analysis.curves import WINDOW, Curve
from engine.analysis.intervals import wilson
from engine.analysis.methods import FEWEST_REPEATS, MethodScore
from engine.analysis.report import Report
from engine.analysis.significance import ALPHA
from engine.analysis.sources import PARTS, Source
from hexa_tui.render import report_words as words
from hexa_tui.render.report_words import UNKNOWN, p_text, points, span
from hexa_tui.render.results import agent_name, dollars
from hexa_tui.render.text import count
from skills.seeds import format_seeds

MOST_ROWS = 28
MOST_LINES = 8
_TEST = ("A − B, points", "p", "Holm p")


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    lines: Sequence[tuple[str, Curve]]


@dataclass(frozen=True)
class Section:
    heading: str
    table: Sequence[Sequence[str]] = ()
    """The header first."""
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = ()


def outline(report: Report) -> list[Section]:
    names = words.short_names(report.runs)
    caveats = [
        f"{each.text}: {words.listing([names[run] for run in each.runs])}."
        for each in report.caveats
    ]
    sections = [
        *([_methods(report)] if len(report.runs) > 1 and report.methods else []),
        *_runs(report, names),
        Section("Read with care", notes=caveats),
        _method_pairs(report),
        _run_pairs(report, names),
        *_curves(report, names),
    ]
    return [each for each in sections if each.table[1:] or each.notes or each.charts]


def _methods(report: Report) -> Section:
    shared = words.shared_settings(report.methods)
    table = [("", "Level", "Method", "Runs", "Solved", "95% interval", "Range", "Turns")]
    for each in report.methods:
        name = words.method_name(each.settings, shared) + " · test seeds" * (each.part == "test")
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
    return Section("Methods", table, notes)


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
                        names[run.run] + " · test seeds" * (part == "test"),
                        f"{tally.solved} of {tally.episodes}" + attempted * bool(tally.errors),
                        f"{tally.solve_rate:.0%}" if tally.episodes else UNKNOWN,
                        span(tally.interval) if tally.episodes else UNKNOWN,
                        f"{tally.mean_turns:.1f}" if tally.episodes else UNKNOWN,
                    )
                )
    return table


def _tokens(run: Source) -> int:
    return (run.input_tokens or 0) + (run.output_tokens or 0)


def _method_pairs(report: Report) -> Section:
    pairs, shared = report.method_comparisons, words.shared_settings(report.methods)
    names = {each.id: f"{each.id} {each.method}" for each in report.methods}
    shown = sorted(pairs, key=lambda each: each.p_value)[:MOST_ROWS] if pairs[MOST_ROWS:] else pairs
    table = [("", "Level", "A", "B", *_TEST)]
    for number, each in enumerate(shown, 1):
        table.append((str(number), str(each.level), names[each.a], names[each.b], *_test(each)))
    notes = list(_readings(shown, shared))
    if pairs:
        real = sum(each.p_holm < ALPHA for each in pairs)
        notes.append(
            f"Welch's t test with the run as the unit. {real} of {count(len(pairs), 'comparison')} "
            f"below {ALPHA} after Holm's correction; the 95% intervals are not corrected."
        )
    if len(shown) < len(pairs):
        notes.append(f"These are the {len(shown)} with the lowest p. JSON has all.")
    if len(report.runs) > 1 and not (pairs and _all_repeated(report.methods)):
        notes.append(
            f"Methods are tested only on one level and with {FEWEST_REPEATS} or more runs each "
            "(the same settings, another --rng), as one method's runs can differ widely."
        )
    return Section("Method against method", table, notes)


def _all_repeated(methods: Sequence[MethodScore]) -> bool:
    return all(each.repeats >= FEWEST_REPEATS for each in methods)


def _run_pairs(report: Report, names: dict[str, str]) -> Section:
    pairs = report.comparisons
    # Among many runs, the methods above say it better than any few pairs could.
    shown = () if pairs[MOST_ROWS:] and report.method_comparisons else pairs[:MOST_ROWS]
    table: list[Sequence[str]] = [("", "A", "B", "Shared", "Only A", "Only B", *_TEST)]
    for number, each in enumerate(shown, 1):
        a, b = (
            names[run] + " · test seeds" * (part == "test")
            for run, part in zip((each.a, each.b), each.parts, strict=True)
        )
        counts = map(str, (each.shared, each.only_a, each.only_b))
        table.append((str(number), a, b, *counts, *_test(each)))
    notes = list(_readings(shown, {}))
    if shown and (tested := sum(bool(each.shared) for each in pairs)):
        notes.append(
            "Exact McNemar tests on the scenes that both scored, with Holm's correction for "
            f"{count(tested, 'comparison')}; the 95% intervals are not corrected."
        )
    if len(shown) < len(pairs):
        notes.append(f"{count(len(pairs) - len(shown), 'pair')} not shown here. JSON has all.")
    if len({run.level for run in report.runs}) > 1:
        notes.append("Runs of different levels share no scene, and are not compared.")
    return Section("Run against run", table, notes)


def _test(pair: Contrast) -> tuple[str, str, str]:
    if pair.difference is None:
        return UNKNOWN, UNKNOWN, UNKNOWN
    return points(pair.difference, pair.interval), p_text(pair.p_value), p_text(pair.p_holm)


def _readings(pairs: Sequence[Contrast], unsaid: dict[str, object]) -> Iterator[str]:
    """Each sentence once, with the rows that it is true of."""
    rows = defaultdict[str, list[int]](list)
    for number, pair in enumerate(pairs, 1):
        rows[pair.verdict].append(number)
    for number, pair in enumerate(pairs, 1):
        if text := words.differences_text(pair.differing_settings, unsaid):
            rows[f"They differ in {text}."].append(number)
    for sentence, numbers in rows.items():
        where = f"{'Rows' if numbers[1:] else 'Row'} {format_seeds(numbers)}"
        yield f"{where}: {sentence}"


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
