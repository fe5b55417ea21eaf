"""The sweep command: a plan, the runs, and one report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, confirm

from engine.core.errors import InputError
from hexa_tui.cli import output
from hexa_tui.cli.options import AsJson
from hexa_tui.cli.output import err, print_json, say
from hexa_tui.cli.run_options import with_settings

if TYPE_CHECKING:
    from engine.sweeps.plan import Plan
    from engine.sweeps.progress import SweepProgress
    from engine.sweeps.sweeper import Sweeper


@with_settings(("max_cost", "max_tokens"))
def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The sweep's entries.")],
    given: dict[str, Any],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The sweep's folder.", show_default="runs/FILE")
    ] = None,
    model: Annotated[str | None, Option(help="Use this in place of the file's models.")] = None,
    jobs: Annotated[
        int | None, Option(min=1, max=256, help="Workers to keep busy.", show_default="every core")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Spend without asking.")] = False,
    only_plan: Annotated[bool, Option("--plan", help="Show the plan, and stop.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a grid of levels, methods, models and repeats. Run it again to resume."""
    from engine.sweeps.planning import make_plan
    from engine.sweeps.progress import survey
    from hexa_tui.render.sweeps import plan_data, plan_view

    plan = make_plan(file, out, model, given)
    if only_plan and as_json:
        print_json(plan_data(plan, survey(plan)))
    elif only_plan:
        output.out.print(plan_view(plan, survey(plan)))
    else:
        sweeper = carry_out(plan, approved(plan, yes), jobs, scheduler)
        _report(sweeper, as_json)
        tell_the_rest(sweeper)


def approved(plan: "Plan", yes: bool) -> "SweepProgress":
    """Show the plan and its cost, and ask if that is money."""
    from engine.sweeps.progress import survey
    from hexa_tui.render.sweeps import plan_view

    standing = survey(plan)
    err.print(plan_view(plan, standing))
    if standing.is_paid and not yes:
        if not sys.stdin.isatty():
            raise InputError("This costs money, and there is no terminal to ask. Give --yes.")
        confirm("Start?", abort=True, err=True)
    return standing


def carry_out(
    plan: "Plan", standing: "SweepProgress", jobs: int | None, scheduler: str | None = None
) -> "Sweeper":
    import asyncio

    from engine.sweeps.sweeper import Sweeper

    sweeper = Sweeper(plan, standing, say)
    try:
        with _progress(sweeper), redirect_stdout(sys.stderr):
            asyncio.run(sweeper.finish(jobs, scheduler))
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to go on.", style="yellow")
        raise Exit(1) from None
    return sweeper


@contextmanager
def _progress(sweeper: "Sweeper") -> Iterator[None]:
    from rich.live import Live
    from rich.text import Text

    from engine.core.events import EpisodeEnded, Event
    from hexa_tui.cli.headless import tell_of_wait

    total, ended = len(sweeper.plan.runs), 0

    def follow(event: Event) -> None:
        nonlocal ended
        ended += isinstance(event, EpisodeEnded)
        tell_of_wait(event)

    def line() -> Text:
        return Text(
            f"{total - len(sweeper.to_do)} of {total} runs finished · {ended:,} episodes played · "
            f"${sweeper.budget.dollars:.2f} spent"
        )

    sweeper.listeners.append(follow)
    with Live(console=err, get_renderable=line, transient=True):
        yield


def _report(sweeper: "Sweeper", as_json: bool) -> None:
    from engine.analysis.report import build_report
    from engine.store.run import SETTINGS_FILE
    from hexa_tui.reports.files import write_report
    from hexa_tui.reports.terminal import report_view

    folder = sweeper.plan.folder
    paths = [folder / run.name for run in sweeper.plan.runs]
    if not (begun := [path for path in paths if (path / SETTINGS_FILE).exists()]):
        return
    report = build_report(begun)
    for kind in ("html", "md", "json"):
        write_report(report, folder / f"report.{kind}")
    if as_json:
        print((folder / "report.json").read_text(encoding="utf-8").rstrip())
    else:
        output.out.print(report_view(report))
    say(f"The report is in {folder / 'report.html'}, and beside it as .md and .json.")


def tell_the_rest(sweeper: "Sweeper") -> None:
    for problem, run in {problem: run for run, problem in sweeper.problems.items()}.items():
        say(f"Paused: {run}: {problem}", style="yellow")
    if sweeper.to_do:
        counts = f"{len(sweeper.to_do)} of {len(sweeper.plan.runs)}"
        say(f"Unfinished runs: {counts}. Run the command again to go on.", style="yellow")
        raise Exit(1)
