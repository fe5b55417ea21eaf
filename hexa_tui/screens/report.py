"""The report on some runs, as `hexa-lab report` prints it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.segment import Segments
from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from engine.analysis.report import Report, build_report
from hexa_tui.expected import EXPECTED
from hexa_tui.render.text import count
from hexa_tui.reports.terminal import report_view
from hexa_tui.widgets.dialogs import Dialog


class ReportDialog(Dialog[None]):
    DEFAULT_CLASSES = "-large"
    DEFAULT_CSS = "ReportDialog VerticalScroll { height: 1fr; scrollbar-gutter: stable; }"

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(f"Report on {count(len(paths), 'run')}")
        self._paths, self._page = paths, Static("Reading…", markup=False)
        self._report: Report | None = None

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._page)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show)

    @work(exclusive=True)
    async def _show(self) -> None:
        try:
            report = self._report = self._report or await asyncio.to_thread(
                build_report, self._paths
            )
        except EXPECTED as error:
            self._page.display = False
            self.complain(error)
        else:
            self._page.update(await asyncio.to_thread(_laid_out, report, self._page.size.width))


def _laid_out(report: Report, width: int) -> Segments:
    """Laying out long tables is slow too, so it is not left to the UI's loop."""
    return Segments(Console(width=width).render(report_view(report)))
