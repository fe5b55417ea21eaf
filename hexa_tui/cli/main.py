"""The hexa-lab command: its subcommands, and how failures become exit codes."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper

import typer

from hexa_tui.cli import (
    banks,
    doctor,
    exchange,
    lab,
    level_check,
    maps,
    own_agents,
    report,
    runs,
    sweep,
    train,
    world,
)
from hexa_tui.cli.output import say
from hexa_tui.cli.run_options import Command
from hexa_tui.expected import BAD_INPUT, EXPECTED

app = typer.Typer(
    help="A terminal lab for HExA. With no command, it opens the lab.",
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a key.
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(lab.home)
COMMANDS: dict[str, Command] = {
    "watch": lab.watch,
    "play": lab.play,
    "show": world.show,
    "simulate": world.simulate,
    "map": maps.map_wins,
    "run": runs.run,
    "resume": runs.resume,
    "eval": runs.evaluate,
    "train": train.train,
    "report": report.report,
    "sweep": sweep.sweep,
    "export": exchange.export,
    "prompts": own_agents.prompts,
    "mcp": runs.mcp,
    "doctor": doctor.doctor,
}
BANK_COMMANDS: dict[str, Command] = {
    "transfer": banks.transfer,
    "learn": own_agents.learn,
    "ablate": sweep.ablate,
    "import": exchange.import_bank,
    "export": exchange.export_bank,
}
for group, commands in ((app, COMMANDS), (banks.app, BANK_COMMANDS)):
    for name, command in commands.items():
        group.command(name)(command)
app.add_typer(level_check.app, name="levels")
app.add_typer(banks.app, name="bank")


def main() -> None:
    # A run is many small objects that stay; at the usual threshold, sweeping them doubles its load.
    gc.set_threshold(50_000)
    gc.freeze()  # Nothing that was imported is garbage.
    atexit.register(gc.freeze)  # Nor is anything worth sweeping on the way out.
    # Or each of numpy's threads spins for a tenth of a second as it loads, and after each use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As in our files, whatever the locale.
    try:
        app()
    except EXPECTED as error:
        say(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, BAD_INPUT) else 1)
