"""The bank, best first, with what the Actor is getting marked."""

from collections.abc import Collection

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from hexa_tui.render.banks import details, merit
from hexa_tui.render.text import one_line
from hexa_tui.widgets.picker import Picker
from skills.bank import Bank
from skills.entries import Entry
from skills.retrieval import Policy, ranked


class SkillPane(Vertical):
    def __init__(self, policy: Policy) -> None:
        super().__init__(id="skills", classes="pane")
        self.border_title = "Skills"
        self.list, self.detail = Picker(), Static(markup=False)
        self._policy = policy
        self._entries: list[Entry | None] = []

    def compose(self) -> ComposeResult:
        yield self.list
        yield VerticalScroll(self.detail, classes="detail", can_focus=False)

    @property
    def entry(self) -> Entry | None:
        index = self.list.highlighted
        return None if index is None else self._entries[index]

    def show(self, bank: Bank, retrieved: Collection[str]) -> None:
        self.border_title = f"Skills · v{bank.version}" + " · curated" * bank.curated
        self.border_subtitle = "▸ in the prompt" if retrieved else ""
        chosen = self.entry and self.entry.id
        mistakes = [None, *ranked(bank.mistakes, self._policy)] if bank.mistakes else []
        self._entries = [*ranked(bank.skills, self._policy), *mistakes]
        ids = [entry and entry.id for entry in self._entries]
        self.list.fill(
            [_label(entry, bank, retrieved) for entry in self._entries],
            ids.index(chosen) if chosen and chosen in ids else 0,
            headings=[row for row, id in enumerate(ids) if id is None],
        )
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        if entry := self.entry:
            words = Content.from_rich_text(details(entry))
            self.detail.update(Content.assemble((one_line(entry.heading), "bold"), "\n", words))
        else:
            self.detail.update(Content.styled("Nothing has been learned yet.", "$foreground 60%"))


def _label(entry: Entry | None, bank: Bank, retrieved: Collection[str]) -> Content:
    if entry is None:
        return Content.styled("Mistakes", "bold $foreground 60%")
    is_new = entry.written == bank.version > 0
    return Content.assemble(
        ("▸" if entry.id in retrieved else " ", "$text-accent"),
        (f"{merit(entry):>4} ", "$text-primary"),
        (f"{one_line(entry.id)} ", "$foreground 60%"),
        (one_line(entry.heading), "$text-success" if is_new else ""),
    )
