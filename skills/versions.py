"""How two versions of a bank differ, and going back to an earlier one."""

from collections.abc import Iterable
from typing import NamedTuple

from skills.bank import Bank
from skills.entries import Entry, all_sources, are_twins


class Change(NamedTuple):
    id: str
    before: Entry | None
    after: Entry | None


def differences(old: Bank, new: Bank) -> list[Change]:
    before, after = old.entries, new.entries
    changes = (Change(id, before.get(id), after.get(id)) for id in before | after)
    return [change for change in changes if change.before != change.after]


def restored(current: Bank, old: Bank, why: str) -> Bank:
    """A person's next version, with the entries of `old`.

    The seeds that were seen and the ids that were used stay so: neither can be taken back.
    """
    return _going_back(current, old, old.entries.values(), why)


def undone(current: Bank, before: Bank, after: Bank) -> Bank:
    """A person's next version, without the step from `before` to `after`. Later work stays."""
    entries, known = current.entries, before.entries
    for id, was, became in differences(before, after):
        if was is None:
            entries.pop(id, None)
        elif became and id in entries:
            fields = {name: value for name, value in was if value != getattr(became, name)}
            # Named and older sources go back together, or some would count twice.
            fields |= all_sources([was]) if fields.keys() & all_sources([]) else {}
            entries[id] = (
                entries[id].model_copy(update=fields) if are_twins(became, entries[id]) else was
            )
        else:
            again = [e for e in entries.values() if e.id not in known and are_twins(e, was)]
            entries[id] = was.model_copy(update=all_sources([was, *again]))
            for each in again:
                del entries[each.id]
    # Order settles ties, so it is a part of what the Actor gets.
    in_order = (entries[id] for id in known | entries if id in entries)
    return _going_back(current, before, in_order, f"undo {after.changes[0]}")


def _going_back(current: Bank, old: Bank, entries: Iterable[Entry], why: str) -> Bank:
    remembered = current.model_copy(update={"ancestors": (*old.ancestors, *current.ancestors)})
    return remembered.holding(entries).next_version("person", [why])
