"""The words that models are sent. Each prompt is a text file beside this one."""

from functools import cache
from importlib.resources import files
from string import Template

from skills.entries import Entry


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def entry_text(entry: Entry) -> str:
    _heading, *fields = entry.text.items()
    details = [f"  {name.replace('_', ' ')}: {text}" for name, text in fields if text]
    return "\n".join([f"- {entry.heading}", *details])


@cache
def _template(name: str) -> Template:
    return Template(files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip())
