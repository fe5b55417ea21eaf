"""The hexa-lab command: its subcommands, and how failures become exit codes."""

import gc
import sys

import typer

from hexa_tui.cli import (
    ablate,
    banks,
    doctor,
    lab,
    level_check,
    maps,
    mcp,
    report,
    runs,
    sweep,
    transfer,
    world,
)
from hexa_tui.cli.exchange import export, export_bank, import_bank
from hexa_tui.cli.output import say
from hexa_tui.expected import BAD_INPUT, EXPECTED

app = typer.Typer(
    help="A terminal lab for HExA. With no command, it opens the lab.",
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a key.
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(lab.home)
for command in (
    *(lab.watch, lab.play),
    *(world.show, world.simulate),
    *(runs.run, runs.resume),
    report.report,
    sweep.sweep,
):
    app.command()(command)
app.command("map")(maps.map_wins)
app.command()(doctor.doctor)
app.command()(mcp.mcp)
app.command("eval")(runs.evaluate)
banks.app.command()(transfer.transfer)
banks.app.command()(ablate.ablate)
banks.app.command("import")(import_bank)
banks.app.command("export")(export_bank)
app.command()(export)
app.add_typer(level_check.app, name="levels")
app.add_typer(banks.app, name="bank")


def main() -> None:
    # A run is many small objects that stay; at the usual threshold, sweeping them doubles its load.
    gc.set_threshold(50_000)
    try:
        app()
    except EXPECTED as error:
        say(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, BAD_INPUT) else 1)
