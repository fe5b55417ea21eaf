"""One of the authors' files, or an export of ours, as a bank."""

import json
from collections.abc import Container, Sequence
from itertools import chain, count, islice
from pathlib import Path

from skills.bank import MAX_ENTRIES, Bank
from skills.documents import read_json, validated
from skills.entries import KINDS, Entry, Origin
from skills.errors import BankError
from skills.files import fingerprint
from skills.hexa_json.layout import (
    BY_LEVEL,
    FORMAT,
    GENERAL,
    OURS,
    Json,
    Listed,
    emptied,
    listed_in,
    plain_level,
)
from skills.hexa_json.writing import as_listed
from skills.toml import FormatError, check_format
from skills.twins import all_sources

_LISTS = (*GENERAL.values(), *BY_LEVEL.values())


def import_bank(path: Path, level: str = "") -> Bank:
    """With a `level`, the entries of other levels are kept, but muted."""
    content = read_json(path)
    if not isinstance(content, dict) or (content and not content.keys() & {*_LISTS, OURS}):
        raise BankError(f"{path} is not a HExA bank: it has none of {', '.join(_LISTS)}.")
    listed = list(islice(listed_in(content, path), 2 * MAX_ENTRIES + 1))
    for kind in KINDS:
        if sum(each.kind == kind for each in listed) > MAX_ENTRIES:
            raise BankError(f"{path} has more than {MAX_ENTRIES:,} {kind}s, the limit. Split it.")
    levels = list(dict.fromkeys(plain_level(each.level) for each in listed if each.level))
    level = plain_level(level)
    if level and levels and level not in levels:
        raise BankError(
            f"{path} has nothing for {level}, only for {', '.join(levels)[:400]}. "
            "Give one of those, or leave out --level."
        )
    if OURS in content:
        bank = _restored(content, listed, path)
    else:
        bank = _foreign(content, listed, level or (levels[0] if len(levels) == 1 else ""))
        bank = _having_seen(bank, listed, [*levels, level])
    return _only_for(bank, level) if level else bank


def _foreign(content: Json, listed: Sequence[Listed], level: str) -> Bank:
    entries: dict[str, Entry] = {}
    for each in listed:
        id = _free_id(each.id, entries)
        entries[id] = each.as_entry(id)
    origin = json.dumps(emptied(content), ensure_ascii=False)
    empty = Bank(level=level, author="import", history_known=False, origin=origin)
    return empty.holding(entries.values())


def _restored(content: Json, listed: Sequence[Listed], path: Path) -> Bank:
    """The bank that was exported, but where the lists have been edited since, they win."""
    ours = content[OURS]
    otherwise = "Or delete that key, to import the text alone."
    try:
        check_format(ours.get("format") if isinstance(ours, dict) else None, FORMAT)
    except FormatError as error:
        raise BankError(f"{path}: its {OURS} key {error}. {otherwise}") from None
    if "bank" not in ours:
        raise BankError(f"{path}: its {OURS} key holds no bank. Export it again. {otherwise}")
    bank = validated(Bank, ours["bank"], f"{path}: {OURS}")
    former = bank.entries
    exported = {id: as_listed(entry, bank) for id, entry in former.items()}
    entries: dict[str, Entry] = {}
    edited = []
    for each in listed:
        if id := next((id for id, was in exported.items() if was[:3] == each[:3]), None):
            entries[id] = former[id]
            del exported[id]
        else:
            edited.append(each)
    if not (edited or exported) and ours.get("fingerprint") == fingerprint(bank):
        return bank
    for each in edited:
        same = (id for id, was in exported.items() if (was.kind, was.id) == (each.kind, each.id))
        if id := next(same, None):
            entries[id] = _edited(former[id], exported.pop(id), each)
        else:
            id = _free_id(each.id, former | entries)
            entries[id] = each.as_entry(id).model_copy(update={"author": "person"})
    in_order = [entries[id] for id in former | entries if id in entries]
    bank = bank.holding(in_order).model_copy(update={"curated": True})
    return _having_seen(bank, edited, [bank.level])


def _edited(entry: Entry, was: Listed, now: Listed) -> Entry:
    fresh = now.as_entry(entry.id)
    assert fresh.origin
    # Keys that their loader does not know were never in the list, so nobody deleted them.
    had = json.loads(entry.origin.fields) if entry.origin else {}
    fields = {k: v for k, v in had.items() if k not in was.fields} | json.loads(fresh.origin.fields)
    origin = Origin(level=now.level, fields=json.dumps(fields, ensure_ascii=False))
    changes: Json = {**fresh.text, "author": "person", "origin": origin}
    if entry.kind == "skill" and now.facts.confidence != was.facts.confidence:
        changes |= {"prior": now.facts.confidence, **all_sources([])}
    return entry.model_copy(update=changes)


def _having_seen(bank: Bank, listed: Sequence[Listed], levels: Sequence[str]) -> Bank:
    """The seeds of an entry that names no level are held against all of `levels`."""
    seen: dict[str, set[int]] = {}
    for each in listed:
        names = (each.level, each.fields.get("source_level"))
        own = {plain_level(name) for name in names if isinstance(name, str)} - {"", "general"}
        for level in filter(None, sorted(own) or levels):
            seen.setdefault(level, set()).update(each.facts.source_seeds)
    for level, seeds in seen.items():
        bank = bank.having_seen(level, seeds) if seeds else bank
    return bank


def _only_for(bank: Bank, level: str) -> Bank:
    def suited(entry: Entry) -> Entry:
        if entry.origin and plain_level(entry.origin.level or level) != level:
            return entry.model_copy(update={"muted": True, "pinned": False})
        return entry

    return bank.holding(map(suited, bank.entries.values())).model_copy(update={"level": level})


def _free_id(wanted: str, taken: Container[str]) -> str:
    ids = chain([wanted[:100]], (f"{wanted[:100]}-{number}" for number in count(2)))
    return next(id for id in ids if id not in taken)
