"""Commands that carry out a run without the lab."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from engine.core.settings import ON_RESUME
from hexa_tui.cli.options import AsJson, BankPath, LevelName, RunPath
from hexa_tui.cli.run_options import OPTIONS, WHEN_FROZEN, with_settings

Out = Annotated[
    Path | None, Option(metavar="RUN", help="The run's folder.", show_default="a new one in runs/")
]


@with_settings(name for name in OPTIONS if name != "agent")
def run(level: LevelName, given: dict[str, Any], out: Out = None, as_json: AsJson = False) -> None:
    """Run an experiment. With no options: the paper's schedule, on the built-in agent."""
    from engine.launch.experiments import configure
    from hexa_tui.cli.headless import start

    start(configure(given | {"level": level}), out, as_json)


@with_settings(WHEN_FROZEN)
def evaluate(
    bank: BankPath,
    level: LevelName,
    given: dict[str, Any],
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Play a frozen bank on seeds that did not shape it."""
    from engine.launch.experiments import configure
    from hexa_tui.cli.headless import start

    frozen = {"level": level, "method": "offline", "bank": str(bank)}
    start(configure(given | frozen), out, as_json)


@with_settings(ON_RESUME)
def resume(
    run: RunPath,
    given: dict[str, Any],
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Go on with episodes that ended in an error.")
    ] = False,
    restart: Annotated[
        bool, Option("--restart", help="Play unfinished episodes again from their start.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a run from its last recorded turn, with the settings that it has stored."""
    from engine.store.run import Run
    from hexa_tui.cli.headless import drive

    drive(Run(run), as_json, given, retry_errors=retry_errors, restart=restart)
