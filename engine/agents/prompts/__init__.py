"""The words that models are sent. Each prompt is a text file beside this one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from string import Template

from engine.core.settings import Settings
from skills.entries import Entry, Skill

_own = ContextVar[Mapping[str, str]]("prompts")


@contextmanager
def prompts_of(settings: Settings) -> Iterator[None]:
    """Within this, and for this asyncio task alone, a run's own prompts replace ours."""
    token = _own.set(settings.own.prompts)
    try:
        yield
    finally:
        _own.reset(token)


def prompt(name: str, /, **values: object) -> str:
    """A dollar sign that begins no name, as in $5, stays as it is."""
    own = _own.get({}).get(name)
    return Template(own).safe_substitute(values) if own else _template(name).substitute(values)


def our_prompts() -> dict[str, str]:
    names = (file.name[:-4] for file in files(__name__).iterdir() if file.name.endswith(".txt"))
    return {name: _template(name).template for name in sorted(names)}


def entry_text(entry: Entry) -> str:
    _heading, *fields = entry.text.items()
    details = [f"  {name.replace('_', ' ')}: {text}" for name, text in fields if text]
    return "\n".join([f"- {entry.heading}", *details])


def recipe_text(skill: Skill) -> str:
    """Its recipe as a person would type it, and how it did in rehearsal."""
    return skill.recipe_line and f"recipe {skill.recipe_line}{rehearsal_text(skill)}"


def rehearsal_text(skill: Skill) -> str:
    return " (won {} of {} scenes in rehearsal)".format(*skill.rehearsed) if skill.rehearsed else ""


@cache
def _template(name: str) -> Template:
    return Template(files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip())
