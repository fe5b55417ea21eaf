"""How two versions of a bank differ, and going back to an earlier one."""

from collections.abc import Collection
from typing import NamedTuple

from skills.bank import Bank
from skills.entries import Entry


class Change(NamedTuple):
    id: str
    before: Entry | None
    after: Entry | None


def differences(old: Bank, new: Bank) -> list[Change]:
    before, after = old.entries, new.entries
    changes = (Change(id, before.get(id), after.get(id)) for id in before | after)
    return [change for change in changes if change.before != change.after]


def restored(current: Bank, old: Bank, why: str, only: Collection[str] | None = None) -> Bank:
    """A person's next version, with all entries, or only some, as they were in `old`.

    The seeds that were seen and the ids that were used stay so: neither can be taken back.
    """
    entries = dict(old.entries) if only is None else current.entries
    for id in only or ():
        if id in old.entries:
            entries[id] = old.entries[id]
        else:
            entries.pop(id, None)
    remembered = current.model_copy(update={"ancestors": (*old.ancestors, *current.ancestors)})
    return remembered.holding(entries.values()).next_version("person", [why])
