"""The hexa-lab command: its subcommands, and how failures become exit codes."""

import sys

import typer

from engine.errors import InputError, LastingFault
from hexa_tui.cli import banks, runs, world
from hexa_tui.cli.output import say
from levels.errors import LevelError
from skills.errors import BankError

app = typer.Typer(
    help="A terminal lab for HExA. With no command, it opens the lab.",
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a key.
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (world.levels, world.show, world.simulate, runs.run, runs.resume):
    app.command()(command)
app.add_typer(banks.app, name="bank")


@app.callback(invoke_without_command=True)
def lab(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        from hexa_tui.app import open_lab

        raise typer.Exit(open_lab())


def main() -> None:
    try:
        app()
    except (InputError, LevelError, BankError) as error:
        say(f"Error: {error}", style="red")
        sys.exit(2)
    except (LastingFault, OSError) as error:
        say(f"Error: {error}", style="red")
        sys.exit(1)
