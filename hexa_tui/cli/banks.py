"""Commands that read and change banks."""

import re
from pathlib import Path
from typing import Annotated

import typer

from hexa_tui.cli.options import AsJson, BankPath, RunPath
from hexa_tui.cli.output import out, print_json
from hexa_tui.render.text import one_line

app = typer.Typer(help="Read and change banks of skills.", no_args_is_help=True)


@app.command()
def show(
    bank: BankPath,
    version: Annotated[int | None, typer.Option(help="An earlier version of a run's bank.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a bank's skills and mistakes, best first."""
    from engine.store.run import Run, open_bank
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
    cost = {"cost_usd": opened.transfer.cost_usd} if opened.transfer else {}
    print_json(cost | opened.model_dump(mode="json") | {"skills": skills, "mistakes": mistakes})


@app.command()
def log(bank: BankPath, as_json: AsJson = False) -> None:
    """List a run's bank versions, with who made each and how. A file knows only its own."""
    from engine.core.events import BankSaved
    from engine.store.run import Run, open_bank
    from skills.bank import Bank

    run = Run(bank) if bank.is_dir() else None
    versions: list[Bank | BankSaved] = (
        [run.bank(0), *run.state.versions] if run else [open_bank(bank)]
    )
    if as_json:
        print_json([each.model_dump(include={"version", "author", "changes"}) for each in versions])
        return
    for each in versions:
        out.print(f"v{each.version} by {each.author}", style="bold")
        for change in each.changes or ["(no change)" if each.version else "(the first version)"]:
            out.print(f"  {one_line(change)}", soft_wrap=True)


@app.command()
def diff(
    bank: BankPath,
    others: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OLD [NEW]]",
            help="Versions of the run (by default its last two), or one other bank.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how two versions of a run's bank differ, or two banks."""
    from engine.core.errors import InputError
    from engine.store.run import Run, open_bank
    from hexa_tui.render.banks import diff_view
    from skills.versions import differences

    words = others or []
    if len(words) <= 2 and all(map(_is_version, words)):
        run = Run(bank)
        numbers = [*map(_version, words)] or [max(run.state.bank_version - 1, 0)]
        old, new = run.bank(numbers[0]), run.bank(*numbers[1:])
    elif len(words) == 1:
        old, new = open_bank(bank), open_bank(Path(words[0]))
    else:
        raise InputError("Give a run and up to two of its versions, or two banks.")
    changes = differences(old, new)
    if as_json:
        print_json(
            [
                {"id": id, "before": was and was.model_dump(), "after": now and now.model_dump()}
                for id, was, now in changes
            ]
        )
    else:
        out.print(diff_view(changes))


@app.command()
def rollback(
    run: RunPath, version: Annotated[str, typer.Argument(help="The version to go back to.")]
) -> None:
    """Make an earlier version of a run's bank the latest. No version is lost."""
    from engine.core.errors import InputError
    from engine.loop.curating import Curator
    from engine.store.run import Run

    if not _is_version(version):
        raise InputError(f"{version!r} is not a version. `hexa-lab bank log` lists them.")
    bank = Curator(Run(run)).roll_back(_version(version))
    out.print(f"Version {bank.version} holds what version {_version(version)} did, and is curated.")


def _is_version(word: str) -> bool:
    return re.fullmatch(r"[vV]?[0-9]{1,9}", word) is not None


def _version(word: str) -> int:
    return int(word.lstrip("vV"))
