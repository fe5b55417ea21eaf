"""The bank, best first, with what the Actor is getting marked."""

from collections.abc import Collection, Iterator

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from hexa_tui.render.banks import details, merit
from hexa_tui.render.text import one_line
from hexa_tui.widgets.picker import Picker
from skills.bank import Ancestor, Bank
from skills.entries import Entry
from skills.retrieval import Policy, ranked

_FAINT = "$foreground 60%"
_DEEPEST = 8


class SkillPane(Vertical):
    def __init__(self, policy: Policy) -> None:
        super().__init__(id="skills", classes="pane")
        self.border_title = "Skills"
        self.list, self.detail = Picker(), Static(markup=False)
        self.bank = Bank()
        self.as_tree = False
        self.marked: str | None = None
        """The entry that is to be merged with another."""
        self._policy = policy
        self._retrieved: Collection[str] = ()
        self._entries: list[Entry | None] = []

    def compose(self) -> ComposeResult:
        yield self.list
        yield VerticalScroll(self.detail, classes="detail", can_focus=False)

    @property
    def entry(self) -> Entry | None:
        index = self.list.highlighted
        return None if index is None else self._entries[index]

    def show(self, bank: Bank, retrieved: Collection[str]) -> None:
        if bank is not self.bank or retrieved != self._retrieved:
            self.bank, self._retrieved = bank, retrieved
            self.redraw()

    def redraw(self, chosen: str | None = None) -> None:
        bank = self.bank
        self.border_title = f"Skills · v{bank.version}" + " · curated" * bank.curated
        self.border_subtitle = "▸ in the prompt" if self._retrieved else ""
        chosen = chosen or (self.entry.id if self.entry else None)
        rows = list(self._rows())
        self._entries = [entry for entry, _ in rows]
        choices = {entry.id: row for row, entry in enumerate(self._entries) if entry}
        self.list.fill(
            [label for _, label in rows],
            choices.get(chosen or "", next(iter(choices.values()), None)),
            headings=[row for row, entry in enumerate(self._entries) if entry is None],
        )
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        if entry := self.entry:
            words = Content.from_rich_text(details(entry))
            self.detail.update(Content.assemble((one_line(entry.heading), "bold"), "\n", words))
        else:
            self.detail.update(Content.styled("Nothing has been learned yet.", _FAINT))

    def _rows(self) -> Iterator[tuple[Entry | None, Content]]:
        family = {each.id: each for each in self.bank.ancestors} | self.bank.entries
        for heading, entries in (("", self.bank.skills), ("Mistakes", self.bank.mistakes)):
            if heading and entries:
                yield None, Content.styled(heading, f"bold {_FAINT}")
            for entry in ranked(list[Entry](entries), self._policy):
                yield entry, self._label(entry)
                for line in _lineage(entry, family, "      ", {entry.id}) if self.as_tree else ():
                    yield None, Content(line)

    def _label(self, entry: Entry) -> Content:
        is_new = entry.written == self.bank.version > 0
        look = f"strike {_FAINT}" if entry.muted else "$text-success" if is_new else ""
        flag = "+" if entry.id == self.marked else "◆" if entry.pinned else "○" * entry.muted
        return Content.assemble(
            ("▸" if entry.id in self._retrieved else " ", "$text-accent"),
            (f"{merit(entry):>4} ", "$text-primary"),
            (f"{one_line(entry.id)} ", _FAINT),
            (flag and f"{flag} ", "$text-warning"),
            (one_line(entry.heading), look),
        )


def _lineage(
    child: Entry | Ancestor, family: dict[str, Entry | Ancestor], indent: str, drawn: set[str]
) -> Iterator[str]:
    """What an entry was built from, and what those were built from."""
    parents = [family[id] for id in child.parents if id in family and id not in drawn]
    drawn.update(parent.id for parent in parents)
    for parent in parents:
        last = parent is parents[-1]
        gone = " (retired)" * isinstance(parent, Ancestor)
        yield f"{indent}{'└' if last else '├'} {one_line(f'{parent.id} {parent.heading}')}{gone}"
        if len(indent) < 6 + 2 * _DEEPEST:
            yield from _lineage(parent, family, indent + ("  " if last else "│ "), drawn)
