"""A report in the terminal, for the command and the lab."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.analysis.report import Report
from hexa_tui.render.bars import bars
from hexa_tui.render.charts import Chart
from hexa_tui.render.text import one_line
from hexa_tui.reports.outline import outline
from hexa_tui.reports.words import Section

_CHART_WIDTH = 25
_LONGEST_UNBROKEN = 22


def report_view(report: Report) -> RenderableType:
    return Group(*(part for section in outline(report) for part in _section(section)))


def curve_rows(chart: Chart, curve: Sequence[float | None], height: int) -> list[str]:
    """On the scale of the chart's longest line, so that the lines can be compared."""
    return bars([*curve, *[None] * (chart.longest - len(curve))], 1, _CHART_WIDTH, height)


def axes(chart: Chart) -> str:
    return f"0–100%, {chart.across}s 1–{chart.longest}"


def _section(section: Section) -> Iterator[RenderableType]:
    yield Text(one_line(section.heading), "bold underline")
    if section.table[1:]:
        yield _table(section.table)
    if section.plots:
        yield _charts(section.plots.charts)
    notes = Table.grid(padding=(0, 1))
    notes.add_column()
    notes.add_column(overflow="fold")
    for note in section.notes:
        notes.add_row("•", Text(one_line(note)))
    yield notes
    yield Text()


def _table(rows: Sequence[Sequence[str]]) -> Table:
    table = _ruled()
    for heading, *cells in zip(*rows, strict=True):
        # Names give way on a narrow screen; numbers are never broken or cut.
        longest = max(map(len, cells))
        if longest <= _LONGEST_UNBROKEN and heading not in (
            "A",
            "B",
            "Run",
            "Method",
            "Experiment",
        ):
            width = max([longest, *map(len, heading.split())])
            table.add_column(fill(heading, width), no_wrap=True)
        else:
            table.add_column(heading, overflow="fold")
    for row in rows[1:]:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return table


def _charts(charts: Sequence[Chart]) -> Table:
    table, lines = _ruled(), charts[0].lines
    height = 5 if len(lines) == 1 else 2 if len(lines) <= 4 else 1
    table.show_lines = height == 2
    table.add_column(overflow="fold")
    for chart in charts:
        table.add_column(f"{chart.title}\n{axes(chart)}", no_wrap=True, style="cyan")
    for index, line in enumerate(lines):
        drawn = (curve_rows(chart, chart.lines[index].values, height) for chart in charts)
        table.add_row(Text(one_line(line.name)), *(Text("\n".join(rows)) for rows in drawn))
    return table


def _ruled() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
