"""Results go to stdout; progress and messages go to stderr. Neither reads markup."""

import json
from pathlib import Path

from rich.console import Console

from engine.errors import InputError
from hexa_tui.render.text import plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say(message: str, style: str | None = None) -> None:
    """Tell the person something, unwrapped, so that a command in it can be copied."""
    err.print(plain(message), style=style, soft_wrap=True)


def claim(path: Path) -> None:
    """Before any work is done or paid for, make sure that its result can go here."""
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists, and is not overwritten. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    path.unlink()
