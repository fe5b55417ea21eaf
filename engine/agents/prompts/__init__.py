"""The words that models are sent. Each prompt is a text file beside this one."""

from functools import cache
from importlib.resources import files
from string import Template

from skills.entries import Entry, Skill


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def all_prompts() -> dict[str, str]:
    names = (file.name.removesuffix(".txt") for file in files(__name__).iterdir())
    return {name: _template(name).template for name in sorted(names) if name[0].isalpha()}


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
