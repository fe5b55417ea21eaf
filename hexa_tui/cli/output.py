"""Results go to stdout; progress and messages go to stderr. Neither reads markup."""

import json

from rich.console import Console

from hexa_tui.render.text import plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say(message: str, style: str | None = None) -> None:
    """Tell the person something, unwrapped, so that a command in it can be copied."""
    err.print(plain(message), style=style, soft_wrap=True)
