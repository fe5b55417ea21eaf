"""The one way in which a bank changes, whoever asks."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from skills.bank import Bank
from skills.documents import explain
from skills.entries import KINDS, Author, Entry, Kind, Record
from skills.errors import BankError
from skills.retrieval import Policy, check_pins, ranked

Op = Literal[
    "add", "refine", "merge", "replace", "retire", "support", "pin", "unpin", "mute", "unmute"
]
_MAKES_AN_ENTRY = ("add", "merge", "replace")
_FLAGS = {
    "pin": {"pinned": True, "muted": False},
    "unpin": {"pinned": False},
    "mute": {"muted": True, "pinned": False},
    "unmute": {"muted": False},
}


class Edit(Record):
    op: Op
    kind: Kind = "skill"
    targets: tuple[str, ...] = ()
    """The entries that it acts on. For "add", those that the new entry builds on."""
    content: dict[str, Any] = {}
    """Fields to write. A refinement leaves the others as they are."""
    episodes: tuple[str, ...] = ()
    id: str = ""
    """Given to a new entry when first applied, so that later edits can name it."""


@dataclass(frozen=True)
class Revision:
    bank: Bank
    """The next version."""
    applied: tuple[Edit, ...]
    rejected: tuple[str, ...]


def revise(
    bank: Bank,
    edits: Iterable[Edit],
    author: Author,
    policy: Policy,
    rewards: Mapping[str, float] | None = None,
    protected: Collection[str] = (),
) -> Revision:
    """Apply each edit that passes the checks, then drop what the bank has no room for.

    `rewards` holds the episodes that may be cited, and `protected` the entries that a person
    has just changed, which stand against the Evolver.
    """
    draft = _Draft(bank, author, policy, rewards or {}, protected)
    applied, rejected = [], []
    for edit in edits:
        try:
            applied.append(draft.apply(edit))
        except BankError as error:
            rejected.append(f"{' '.join([edit.op, *edit.targets])}: {error}")
    if any(edit.op in _MAKES_AN_ENTRY for edit in applied):
        # What a person has only just written is not the thing to drop.
        draft.make_room([edit.id for edit in applied] if author == "person" else protected)
    revised = bank.holding(draft.entries.values(), draft.removed)
    revised = revised.model_copy(update={"last_ids": draft.last_ids})
    return Revision(revised.next_version(author, draft.changes), tuple(applied), tuple(rejected))


@dataclass
class _Draft:
    bank: Bank
    author: Author
    policy: Policy
    rewards: Mapping[str, float]
    protected: Collection[str]

    def __post_init__(self) -> None:
        self.entries = self.bank.entries
        self.last_ids = dict(self.bank.last_ids)
        self.removed: list[Entry] = []
        self.changes: list[str] = []

    def apply(self, edit: Edit) -> Edit:
        targets = self._targets(edit)
        sources = self._sources(edit)
        written = {**edit.content, "author": self.author, "written": self.bank.version + 1}
        if "recipe" in written:
            written.setdefault("rehearsed", None)  # Another recipe's record is not this one's.
        if edit.op in _MAKES_AN_ENTRY:
            if edit.op == "merge":
                sources = {k: v for each in targets for k, v in each.sources.items()} | sources
            if not edit.id or edit.id in self.entries:
                edit = edit.model_copy(update={"id": self._free_id(edit.kind)})
            parents = [each.id for each in targets]
            pinned = edit.op != "add" and any(each.pinned for each in targets)
            made = {"id": edit.id, "parents": parents, "sources": sources, "pinned": pinned}
            entry = self._put(edit.kind, written | made)
            self._claim(entry.id)
        elif edit.op == "retire":
            entry = targets[0]
        else:
            changed = written if edit.op == "refine" else _FLAGS.get(edit.op, {})
            cited = {"sources": targets[0].sources | sources}
            entry = self._put(edit.kind, dict(targets[0]) | changed | cited)
        if edit.op in ("merge", "replace", "retire"):
            self.removed.extend(self.entries.pop(each.id) for each in targets)
        origin = f" from {', '.join(entry.parents)}" if edit.id and entry.parents else ""
        self.changes.append(f"{edit.op} {entry.id}{origin}: {entry.heading}")
        return edit

    def make_room(self, spared: Collection[str]) -> None:
        for kind in KINDS:
            peers = self._of(kind)
            spare = [e for e in ranked(peers, self.policy) if not e.pinned and e.id not in spared]
            for entry in spare[::-1][: max(len(peers) - self.policy.holds(kind), 0)]:
                self.removed.append(self.entries.pop(entry.id))
                self.changes.append(f"drop {entry.id}, as the bank is full: {entry.heading}")

    def _targets(self, edit: Edit) -> list[Entry]:
        ids = list(dict.fromkeys(edit.targets))
        if edit.op == "merge" and len(ids) < 2:
            raise BankError("a merge takes two entries or more")
        if edit.op not in ("add", "merge") and len(ids) != 1:
            raise BankError("it takes exactly one entry")
        if edit.op in _FLAGS and self.author != "person":
            raise BankError("only a person pins and mutes")
        for id in ids:
            entry = self.entries.get(id)
            if entry is None or entry.kind != edit.kind:
                raise BankError(f"the bank has no {edit.kind} {id}")
            if self.author != "person" and edit.op != "add":
                if entry.pinned:
                    raise BankError(f"{id} is pinned")
                if id in self.protected and edit.op != "support":
                    raise BankError(f"a person has just changed {id}")
        if edit.op == "pin":
            pinned = self.entries[ids[0]].model_copy(update={"pinned": True})
            check_pins((self.entries | {pinned.id: pinned}).values(), self.policy)
        return [self.entries[id] for id in ids]

    def _sources(self, edit: Edit) -> dict[str, float]:
        if unknown := [id for id in edit.episodes if id not in self.rewards]:
            raise BankError(f"there is no episode {unknown[0]} to cite")
        needs_evidence = self.author == "evolver" and edit.op in ("add", "replace", "support")
        if needs_evidence and not edit.episodes:
            raise BankError("it must cite an episode")
        return {id: self.rewards[id] for id in edit.episodes}

    def _put(self, kind: Kind, fields: Mapping[str, Any]) -> Entry:
        try:
            entry = KINDS[kind].model_validate(fields)
        except ValidationError as error:
            raise BankError(explain(error, KINDS[kind])) from None
        self.entries[entry.id] = entry
        return entry

    def _of(self, kind: Kind) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def _free_id(self, kind: Kind) -> str:
        # A person's ids have their own prefix, as they may add while the Evolver is writing.
        prefix = "p" if self.author == "person" else kind[0]
        number = self.last_ids.get(prefix, 0) + 1
        taken = {*self.bank.entries, *(each.id for each in self.bank.ancestors)}
        while f"{prefix}{number}" in taken:
            number += 1
        return f"{prefix}{number}"

    def _claim(self, id: str) -> None:
        self.last_ids[id[0]] = max(self.last_ids.get(id[0], 0), int(id[1:]))
