"""One figure, round by round."""

from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from hexa_tui.render.bars import bars


class Curve(Widget):
    ALLOW_SELECT = False

    def __init__(self, label: str, *, id: str) -> None:
        super().__init__(id=id)
        self.label = self.border_title = label
        self._values: Sequence[float | None] = ()
        self._top = 1.0

    def show(self, values: Sequence[float | None], top: float, overall: str) -> None:
        self._values, self._top = values, top
        self.border_subtitle = overall
        self.refresh()

    def render(self) -> Content:
        width, height = self.size
        # With a single row there is no border to carry the label.
        label = f" {self.label.split()[0].lower()} " if height == 1 else ""
        rows = bars(self._values, self._top, width - len(label), height)
        return Content.assemble((label, "$foreground 60%"), "\n".join(rows))
