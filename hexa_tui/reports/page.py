"""A report as one page that needs no script and no network."""

import html
from collections.abc import Iterator

from engine.analysis.report import Report
from hexa_tui.render.text import count, one_line
from hexa_tui.reports.outline import outline
from hexa_tui.reports.words import Chart, Section

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>hexa-lab report</title>
<style>
:root { color-scheme: light dark; --rule: #8884; --stripe: #8881; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; } h1 + p, .notes { opacity: .8; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .35rem .7rem; }
th { border-bottom: 2px solid var(--rule); }
tbody tr:nth-child(even) { background: var(--stripe); }
.notes { padding-left: 1.2rem; font-size: .92rem; }
.charts, .legend { display: flex; flex-wrap: wrap; gap: .2rem 1.5rem; }
figure { flex: 1 1 22rem; margin: 0; } figcaption { font-weight: 600; }
svg text { fill: currentColor; font-size: 11px; } svg line { stroke: var(--rule); }
polyline { fill: none; stroke-width: 2; stroke-linejoin: round; stroke-linecap: round; }
.legend { list-style: none; padding: 0; font-size: .92rem; }
.legend svg { width: 28px; height: 10px; margin-right: .4rem; }
</style></head><body>"""
# Okabe and Ito's, which colour-blind readers can tell apart. Dashes take over when they run out.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#888888")
_DASHES = ("none", "6 4", "1 4")
_LEFT, _TOP, _WIDTH, _HEIGHT = 42, 12, 420, 200


def report_html(report: Report) -> str:
    title = f"<h1>hexa-lab report</h1><p>{count(len(report.runs), 'run')}</p>"
    body = (line for section in outline(report) for line in _section(section))
    return "\n".join([_HEAD, title, *body, "</body></html>\n"])


def _section(section: Section) -> Iterator[str]:
    yield f"<section>{_tag('h2', section.heading)}"
    if section.table[1:]:
        yield f"<table><thead><tr>{_tag('th', *section.table[0])}</tr></thead><tbody>"
        yield from (f"<tr>{_tag('td', *row)}</tr>" for row in section.table[1:])
        yield "</tbody></table>"
    if section.charts:
        yield '<div class="charts">'
        yield from (part for chart in section.charts for part in _figure(chart))
        yield '</div><ul class="legend">'
        for index, (name, _) in enumerate(section.charts[0].lines):
            sample = f'<svg><polyline points="1,5 27,5" {_stroke(index)}/></svg>'
            yield f"<li>{sample}{_tag('span', name)}</li>"
        yield "</ul>"
    if section.notes:
        yield f'<ul class="notes">{_tag("li", *section.notes)}</ul>'
    yield "</section>"


def _figure(chart: Chart) -> Iterator[str]:
    longest = chart.longest

    def x(step: int) -> str:
        return f"{_LEFT + _WIDTH * (step - 1) / max(longest - 1, 1):.1f}"

    def y(rate: float) -> str:
        return f"{_TOP + _HEIGHT * (1 - rate):.1f}"

    yield f'<figure>{_tag("figcaption", chart.title)}<svg viewBox="0 0 480 252" role="img">'
    yield _tag("title", chart.title)
    for rate in (0, 0.25, 0.5, 0.75, 1):
        yield f'<line x1="{_LEFT}" x2="{_LEFT + _WIDTH}" y1="{y(rate)}" y2="{y(rate)}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y(rate)}" dy="4" text-anchor="end">{rate:.0%}</text>'
    every = 1 if longest <= 10 else 5 * -(-longest // 50)
    for step in sorted({1, *range(every, longest + 1, every)}):
        yield f'<text x="{x(step)}" y="{y(0)}" dy="16" text-anchor="middle">{step}</text>'
    middle = _LEFT + _WIDTH // 2
    yield f'<text x="{middle}" y="{y(0)}" dy="34" text-anchor="middle">{chart.across}</text>'
    for index, (name, line) in enumerate(chart.lines):
        points = [f"{x(step)},{y(rate)}" for step, rate in enumerate(line, 1) if rate is not None]
        # The first point twice, so that a line of one point still shows.
        path = " ".join(points[:1] + points)
        yield f'<polyline points="{path}" {_stroke(index)}>{_tag("title", name)}</polyline>'
    yield "</svg></figure>"


def _stroke(index: int) -> str:
    turn, colour = divmod(index, len(_COLOURS))
    return f'stroke="{_COLOURS[colour]}" stroke-dasharray="{_DASHES[turn % len(_DASHES)]}"'


def _tag(name: str, *texts: str) -> str:
    return "".join(f"<{name}>{html.escape(one_line(text))}</{name}>" for text in texts)
