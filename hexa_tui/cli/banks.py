"""Commands that read and change banks."""

from typing import Annotated

import typer

from hexa_tui.cli.options import AsJson, BankPath
from hexa_tui.cli.output import out, print_json

app = typer.Typer(help="Read and change banks of skills.", no_args_is_help=True)


@app.command()
def show(
    bank: BankPath,
    version: Annotated[int | None, typer.Option(help="An earlier version of a run's bank.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a bank's skills and mistakes, best first."""
    from engine.runs.folder import Run, open_bank
    from hexa_tui.render.banks import bank_view
    from skills.retrieval import Policy, ranked

    opened = open_bank(bank) if version is None else Run(bank).bank(version)
    if not as_json:
        out.print(bank_view(opened))
        return
    skills = [
        s.model_dump(mode="json") | {"score": s.score} for s in ranked(opened.skills, Policy())
    ]
    mistakes = [each.model_dump(mode="json") for each in ranked(opened.mistakes, Policy())]
    print_json(opened.model_dump(mode="json") | {"skills": skills, "mistakes": mistakes})
