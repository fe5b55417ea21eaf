"""The subcommands of hexa-lab."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from hexa_tui.cli import lab

_HELP = ["-h", "--help"]


class _Commands(TyperGroup):
    """Typer's help shows a flag as if it took a value, `<bool>`."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _show_flags_bare(self)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if {*_HELP} & {*args} or len(args) == 1:  # A group that is given nothing shows its help.
            _show_flags_bare(self)
        return super().resolve_command(ctx, args)


def _show_flags_bare(command: Any) -> None:
    for option in command.get_params(typer.Context(command, help_option_names=_HELP)):
        if isinstance(option, TyperOption) and option.is_flag:
            option.metavar = ""
    for each in command.commands.values() if isinstance(command, TyperGroup) else ():
        _show_flags_bare(each)


COMMANDS = {
    "watch": "lab:watch",
    "play": "play:play",
    "show": "world:show",
    "simulate": "world:simulate",
    "map": "maps:map_wins",
    "run": "runs:run",
    "resume": "runs:resume",
    "eval": "runs:evaluate",
    "train": "train:train",
    "report": "report:report",
    "sweep": "sweep:sweep",
    "export": "exchange:export",
    "prompts": "own_agents:prompts",
    "mcp": "runs:mcp",
    "doctor": "doctor:doctor",
    "levels": "level_check:app",
    "bank": "bank_commands:app",
}


def app_for(words: Sequence[str]) -> typer.Typer:
    """If the words name a command, only that one is loaded."""
    app = typer.Typer(
        cls=_Commands,
        help="A terminal lab for HExA. With no command, it opens the lab.",
        add_completion=False,
        pretty_exceptions_enable=False,  # They can print local variables, and so a key.
        rich_markup_mode="markdown",
        context_settings={"help_option_names": _HELP},
    )
    app.callback(invoke_without_command=True)(lab.home)
    for name in COMMANDS.keys() & words[:1] or COMMANDS:
        if isinstance(command := resolve_name(f"hexa_tui.cli.{COMMANDS[name]}"), typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
