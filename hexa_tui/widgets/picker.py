"""A list that is refilled while a person is looking at it."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option


class Picker(OptionList):
    """It posts OptionHighlighted only when a person moves, never when it is refilled."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id, markup=False, compact=True)
        self._labels: Sequence[Content] = ()

    def fill(
        self, labels: Sequence[Content], index: int | None, headings: Sequence[int] = ()
    ) -> None:
        unchanged = len(labels) == len(self._labels) and all(
            new.is_same(old) for new, old in zip(labels, self._labels, strict=True)
        )
        with self.prevent(OptionList.OptionHighlighted):
            if not unchanged:
                scrolled = self.scroll_y
                self._labels = labels
                self.set_options(
                    Option(label, disabled=row in headings) for row, label in enumerate(labels)
                )
                self.scroll_y = scrolled
            self.highlighted = index if labels else None
