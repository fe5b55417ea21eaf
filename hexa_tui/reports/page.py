"""A report as one page that needs no script and no network."""

import html
from collections.abc import Iterator

from engine.analysis.report import Report
from hexa_tui.render.text import count, one_line
from hexa_tui.reports.figure import figure_bytes
from hexa_tui.reports.outline import outline
from hexa_tui.reports.words import Section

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
svg { width: 100%; height: auto; border-radius: .4rem; margin-top: .6rem; }
</style></head><body>"""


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
    if section.plots:
        svg = figure_bytes([section.plots], "svg").decode()
        yield svg[svg.index("<svg") :]
    if section.notes:
        yield f'<ul class="notes">{_tag("li", *section.notes)}</ul>'
    yield "</section>"


def _tag(name: str, *texts: str) -> str:
    return "".join(f"<{name}>{html.escape(one_line(text))}</{name}>" for text in texts)
