"""The command that fine-tunes a model."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from engine.core.errors import InputError
from hexa_tui.cli.options import AsJson, LevelName
from hexa_tui.cli.run_options import OF_TRAINING, with_settings
from hexa_tui.cli.runs import Out


@with_settings(OF_TRAINING)
def train(
    level: LevelName,
    given: dict[str, Any],
    more: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    sources: Annotated[
        list[Path] | None,
        Option("--from", metavar="RUN...", help="The runs whose wins sft imitates."),
    ] = None,
    seeds: Annotated[str | None, Option(help="The seeds to train on.", show_default="1-50")] = None,
    test_seeds: Annotated[
        str | None, Option(help="Unseen seeds to play frozen, or none.", show_default="51-100")
    ] = None,
    evolver: Annotated[
        str | None, Option(help="The model that revises a bank during GRPO.", show_default="none")
    ] = None,
    round_size: Annotated[
        int | None, Option(help="Steps between evolutions.", show_default="3")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Fine-tune an hf: model by GRPO, or on the wins of runs. The weights land in RUN/model."""
    from engine.training.start import configure_training, create_training, follow, is_follower
    from hexa_tui.cli.headless import drive

    if is_follower():
        return follow()
    if more and not sources:
        raise InputError(f"{more[0]} is one word too many. Runs to learn from go after --from.")
    given |= {
        "level": level,
        "sources": [*(sources or ()), *(more or ())],
        "seeds": seeds,
        "test_seeds": test_seeds,
        "evolver": evolver,
        "round_size": round_size,
    }
    return drive(asyncio.run(create_training(configure_training(given), out)), as_json)
