"""A report as JSON, CSV, Markdown or HTML."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from engine.analysis.report import Report
from engine.analysis.sources import PARTS
from engine.errors import InputError
from hexa_tui.render.csv_text import as_csv
from hexa_tui.render.report import axes, curve_rows
from hexa_tui.render.report_html import report_html
from hexa_tui.render.report_outline import outline
from hexa_tui.render.text import one_line
from skills.documents import write_whole

SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html"}
# An underscore inside a word is only an underscore.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_OF_RUN = ("run", "level", "method", "model")
_OF_SCORE = ("episodes", "solved", "errors", "attempted", "assisted", "solve_rate", "mean_turns")
_OF_WHOLE_RUN = (
    *("finished", "curated", "history_known"),
    *("rollouts", "input_tokens", "output_tokens", "cost_usd"),
    *("rehearsal_rollouts", "bank_rehearsal_rollouts", "search_rollouts"),
)


def report_text(report: Report, format: str) -> str:
    return _WRITERS[format](report)


def write_report(report: Report, path: Path) -> None:
    write_whole(path, report_text(report, format_of(path)))


def format_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} names no format: end it in one of {', '.join(SUFFIXES)}.")
    return SUFFIXES[path.suffix.lower()]


def _json(report: Report) -> str:
    return json.dumps(report.model_dump(mode="json"), indent=2) + "\n"


def _csv(report: Report) -> str:
    """One row a score. Settings follow, so that rows can be grouped by any of them."""
    keys = dict.fromkeys(key for run in report.runs for key in run.settings or ())
    settings = [key for key in keys if key not in _OF_RUN]
    rows: list[Sequence[object]] = [
        (
            *_OF_RUN,
            "part",
            *_OF_SCORE,
            "interval_low",
            "interval_high",
            *_OF_WHOLE_RUN,
            "set_apart",
            *settings,
        )
    ]
    for run in report.runs:
        for part in PARTS:
            if tally := run.part(part):
                rows.append(
                    [
                        *(getattr(run, key) for key in _OF_RUN),
                        part,
                        *(getattr(tally, key) for key in _OF_SCORE),
                        *tally.interval,
                        # Once a run, so that a column's sum is right.
                        *(getattr(run, key) if part == "main" else None for key in _OF_WHOLE_RUN),
                        len(run.set_apart or ()) if run.shift and part == "main" else None,
                        *((run.settings or {}).get(key) for key in settings),
                    ]
                )
    return as_csv(rows)


def _markdown(report: Report) -> str:
    blocks = ["# hexa-lab report"]
    for section in outline(report):
        blocks.append(f"## {_escaped(section.heading)}")
        table = section.table
        if charts := section.charts:
            table = [["", *(f"{chart.title} ({axes(chart)})" for chart in charts)]] + [
                [name, *(curve_rows(chart, chart.lines[row][1], 1)[0] for chart in charts)]
                for row, (name, _) in enumerate(charts[0].lines)
            ]
        if table[1:]:
            blocks.append("\n".join(_markdown_table(table)))
        if section.notes:
            blocks.append("\n".join(f"- {_escaped(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def _markdown_table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        yield f"| {' | '.join(map(_escaped, row))} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


_WRITERS: dict[str, Callable[[Report], str]] = {
    "json": _json,
    "csv": _csv,
    "markdown": _markdown,
    "html": report_html,
}
