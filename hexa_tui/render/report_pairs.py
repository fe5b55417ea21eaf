"""A report's comparisons, as tables and sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.analysis.comparisons import Contrast
from engine.analysis.methods import FEWEST_REPEATS, MethodScore
from engine.analysis.report import Report
from engine.analysis.significance import ALPHA
from hexa_tui.render import report_words as words
from hexa_tui.render.report_sections import MOST_ROWS, ON_TEST, Section
from hexa_tui.render.report_words import UNKNOWN, p_text, points
from hexa_tui.render.text import count
from skills.seeds import format_seeds

_TEST = ("A − B, points", "p", "Holm p")


def method_pairs(report: Report) -> Section:
    pairs, shared = report.method_comparisons, words.shared_settings(report.methods)
    names = {each.id: f"{each.id} {each.method}" for each in report.methods}
    real, shown = sum(each.p_holm < ALPHA for each in pairs), list(pairs)
    if len(pairs) > MOST_ROWS:
        shown = sorted(pairs, key=lambda each: each.p_value)[: min(real + 5, MOST_ROWS)]
    table = [("", "Level", "A", "B", *_TEST)]
    for number, each in enumerate(shown, 1):
        table.append((str(number), str(each.level), names[each.a], names[each.b], *_test(each)))
    notes = list(_readings(shown, shared))
    if pairs:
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


def run_pairs(report: Report, names: dict[str, str]) -> Section:
    pairs = report.comparisons
    # Among many runs, the methods above say it better than any few pairs could.
    shown = () if pairs[MOST_ROWS:] and report.method_comparisons else pairs[:MOST_ROWS]
    table: list[Sequence[str]] = [("", "A", "B", "Shared", "Only A", "Only B", *_TEST)]
    for number, each in enumerate(shown, 1):
        a, b = (
            names[run] + ON_TEST[part]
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
