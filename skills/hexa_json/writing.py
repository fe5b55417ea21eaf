"""A bank of ours, as a file that the authors' code can load."""

import json
from typing import Any

from skills.bank import Bank
from skills.entries import KINDS, Entry, Skill
from skills.files import fingerprint
from skills.hexa_json.layout import (
    BY_LEVEL,
    FORMAT,
    GENERAL,
    OTHER_KEYS,
    OURS,
    TEXT_KEYS,
    Json,
    Listed,
    text_of,
)


def hexa_json(bank: Bank) -> str:
    content: dict[str, Any] = json.loads(bank.origin) if bank.origin else _empty()
    for entry in bank.entries.values():
        kind, level, fields, _ = as_listed(entry, bank)
        holder, key = content, GENERAL[kind]
        if level is not None:
            content[BY_LEVEL[kind]] = holder = content.get(BY_LEVEL[kind]) or {}
            key = level
        holder[key] = [*(holder.get(key) or []), fields]
    whole = bank.model_dump(mode="json", exclude_defaults=True)
    content[OURS] = {"format": FORMAT, "fingerprint": fingerprint(bank), "bank": whole}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def as_listed(entry: Entry, bank: Bank) -> Listed:
    """What an import left unchanged goes back as it came. Their loader allows no other keys."""
    kind, origin = entry.kind, entry.origin
    level = origin.level if origin else bank.level or None
    had: Json = json.loads(origin.fields) if origin else {}
    fields: Json = {f"{kind}_id": entry.id}
    for ours, key in TEXT_KEYS[kind].items():
        text = entry.text[ours]
        if key in had and text_of(had[key], key) == text:
            fields[key] = had[key]
        elif text or not origin or key != "example":
            fields[key] = text
    if not origin:
        fields |= {"source_level": bank.level, "source_seeds": [], "generation": entry.written}
    fields |= {key: had[key] for key in OTHER_KEYS[kind] if key in had}
    facts = Listed(kind, level, fields, entry.id).facts
    if later := [seed for seed in _seeds_of(entry, bank.level) if seed not in facts.source_seeds]:
        fields["source_seeds"] = [*facts.source_seeds, *later]
    if isinstance(entry, Skill) and (not origin or entry.score != facts.confidence):
        fields["confidence"] = entry.score
    return Listed(kind, level, fields)


def _seeds_of(entry: Entry, level: str) -> list[int]:
    seeds = (episode.removeprefix(f"{level}-") for episode in entry.sources)
    return sorted({int(seed) for seed in seeds if seed.isdecimal() and len(seed) < 10})


def _empty() -> Json:
    return {GENERAL[kind]: [] for kind in KINDS} | {BY_LEVEL[kind]: {} for kind in KINDS}
