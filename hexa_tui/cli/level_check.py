"""hexa-lab levels, and its check of a level from a file."""

from dataclasses import asdict
from typing import Annotated

from rich.table import Table
from typer import Argument, Context, Exit, Option, Typer

from engine.core.errors import InputError
from hexa_tui.cli import world
from hexa_tui.cli.options import AsJson, Goal, Variant
from hexa_tui.cli.output import err, out, print_json
from hexa_tui.render.text import count

app = Typer()
_SEEDS = 10


@app.callback(invoke_without_command=True)
def levels(context: Context, as_json: AsJson = False) -> None:
    """List the levels, with their goals and tools; or check one of your own."""
    if context.invoked_subcommand is None:
        world.levels(as_json)


@app.command("textarena", help="List TextArena's games for one player.")
@app.command("scienceworld", help="List ScienceWorld's experiments.")
def names(context: Context, as_json: AsJson = False) -> None:
    from hexa_tui.cli.families import print_names

    print_names(str(context.info_name), as_json)


@app.command()
def check(
    file: Annotated[str, Argument(metavar="FILE", help="A TOML scene, a bundle or a name.")],
    seeds: Annotated[
        str | None, Option(help="Ranges and lists.", show_default=f"its first {_SEEDS}")
    ] = None,
    variant: Variant = 0,
    goal: Goal = None,
    tries: Annotated[
        int, Option(min=100, max=1_000_000, help="The most placements to try on a seed.")
    ] = 2000,
    as_json: AsJson = False,
) -> None:
    """Say whether a level is valid, solvable and not trivial. Exits with 1 if it is not."""
    import asyncio

    from engine.tasks.needs_physics import puzzle_for
    from engine.tasks.puzzles.vetting import vet
    from skills.seeds import parse_seeds

    level = puzzle_for("`levels check`", file, goal)
    try:
        chosen = parse_seeds(seeds or "") or [*(level.variants or range(_SEEDS))][:_SEEDS]
    except ValueError as error:
        raise InputError(f"--seeds: {error}.") from None
    scenes, results = [level.scene(seed, variant) for seed in chosen], []
    with err.status("Searching") as status:
        for scene in scenes:
            status.update(f"Searching seed {scene.seed}")
            results.append(asyncio.run(vet(scene, tries)))
    failed = [each for each in results if each.problems]
    verdicts = {
        "valid": all(each.valid for each in results),
        "solvable": all(each.solvable for each in results),
        "trivial": any(each.trivial for each in results),
    }
    if as_json:
        details = [asdict(each) for each in results]
        print_json({"level": level.name, "ok": not failed, **verdicts, "seeds": details})
    else:
        table = Table("Seed", "Random wins", "Verdict", box=None, pad_edge=False)
        for each in results:
            share = f"{each.wins} of {each.tries:,}" if each.tries else "-"
            table.add_row(str(each.seed), share, "; ".join(each.problems[:5]) or "good")
        out.print(table)
        verdict = (
            f"fails on {len(failed)} of" if failed else "is valid, solvable and not trivial on"
        )
        out.print(f"{level.name} {verdict} {count(len(results), 'seed')}.", style="bold")
    if failed:
        raise Exit(1)
