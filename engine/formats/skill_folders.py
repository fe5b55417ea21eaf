"""A bank as Agent Skills: a folder for each skill, and one for all the mistakes."""

import json
import re
import unicodedata
from collections.abc import Container, Sequence
from itertools import chain, count

from skills.bank import Bank
from skills.entries import Mistake, Skill
from skills.retrieval import Policy, ranked

FILE = "SKILL.md"
_NAME = 58
"""Of the 64 characters allowed, this leaves room for a number."""
_DESCRIPTION = 1024
_RECIPE = (
    "Place the red ball `dx` to the right of the `anchor` object and `dy` above it, with this "
    "`radius`. Where `mirror` names an object, `dx` counts towards the side that it is on."
)


def skill_folders(bank: Bank) -> dict[str, str]:
    """The text of each SKILL.md, by its folder's name. Muted entries are given to no agent."""
    files: dict[str, str] = {}
    where = f"the physics puzzle {bank.level}" if bank.level else "a physics puzzle"

    def add(title: str, description: str, body: str, facts: dict[str, str]) -> None:
        name = _free_name(f"{bank.level[:24] or 'hexa'} {title}", files)
        files[name] = _front_matter(name, description, facts) + _without_controls(body)

    for skill in ranked([each for each in bank.skills if not each.muted], Policy()):
        about = f"For {where}: {skill.title}. {skill.when_to_apply or skill.principle}"
        facts = {"id": skill.id, "score": f"{skill.score:.2f}", "author": skill.author}
        add(skill.title, about, _skill_text(skill), facts)
    if mistakes := ranked([each for each in bank.mistakes if not each.muted], Policy()):
        about = f"Mistakes to avoid in {where}. Read them before placing the ball."
        add("mistakes", about, _mistakes_text(mistakes), {"author": bank.author})
    return files


def _skill_text(skill: Skill) -> str:
    sections = {"When to apply": skill.when_to_apply, "Example": skill.example}
    if skill.recipe:
        sections["Recipe"] = f"{_RECIPE}\n\n```json\n{json.dumps(skill.recipe)}\n```"
        if skill.rehearsed:
            sections["Recipe"] += "\n\nIn rehearsal it won {} of {}.".format(*skill.rehearsed)
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    return "\n\n".join([f"# {skill.title}", skill.principle, *parts]) + "\n"


def _mistakes_text(mistakes: Sequence[Mistake]) -> str:
    parts = ["# Mistakes to avoid"]
    for number, mistake in enumerate(mistakes, start=1):
        notes = {"Why": mistake.why, "Fix": mistake.fix}
        parts += [f"## Mistake {number}", mistake.description]
        parts += [f"**{label}:** {text}" for label, text in notes.items() if text]
    return "\n\n".join(parts) + "\n"


def _front_matter(name: str, description: str, facts: dict[str, str]) -> str:
    lines = [f"name: {_quoted(name)}", f"description: {_quoted(description)}", "metadata:"]
    lines += [f"  {key}: {_quoted(value)}" for key, value in facts.items()]
    return "\n".join(["---", *lines, "---", "", ""])


def _quoted(text: str) -> str:
    """One line of YAML. Readers end the front matter at any three dashes, so none is written."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))[:_DESCRIPTION]
    return re.sub("-(?=--)", r"\\x2d", json.dumps(line, ensure_ascii=False))


def _without_controls(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def _free_name(title: str, taken: Container[str]) -> str:
    words = re.findall("[a-z0-9]+", _unaccented(title).lower())
    stem = "-".join(words)[:_NAME].rstrip("-") or "skill"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
