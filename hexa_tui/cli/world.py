"""The commands that look at the puzzles: levels, show and simulate."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from rich.segment import Segments
from rich.table import Table
from typer import Option

from engine.analysis.tables import MAX_MEGABYTES, MAX_ROWS
from engine.errors import InputError
from hexa_tui.cli.options import AsJson, GlyphsOption, LevelName, Seed, Variant
from hexa_tui.cli.output import out, print_json
from hexa_tui.render.picture import Glyphs, Picture
from hexa_tui.render.text import one_line
from levels.errors import LevelError
from levels.placement import Placement, why_illegal
from levels.scene import Scene

_FEWEST_ROWS, _MOST_ROWS = 20, 41


def levels(as_json: AsJson = False) -> None:
    """List the levels, with their goals and tools."""
    from engine.tools.puzzle import Puzzle
    from levels.catalog import LEVELS

    tools = {
        name: [tool.name for tool in Puzzle(level, level.scene(0)).tools]
        for name, level in LEVELS.items()
    }
    if as_json:
        print_json(
            [
                {"name": name, "goal": it.goal, "description": it.description, "tools": tools[name]}
                for name, it in LEVELS.items()
            ]
        )
        return
    first, *others = tools.values()
    shared = [tool for tool in first if all(tool in other for other in others)]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("Level", style="bold", no_wrap=True)
    table.add_column("Goal", overflow="fold")
    table.add_column("Its own tools", overflow="fold")
    for name, level in LEVELS.items():
        own = (tool for tool in tools[name] if tool not in shared)
        table.add_row(name, " on ".join(level.goal), "\n".join(own))
    out.print(table)
    out.print(f"\nEvery level has {', '.join(shared)}.")


def show(
    level: LevelName,
    seed: Seed = 0,
    variant: Variant = 0,
    glyphs: GlyphsOption = Glyphs.BRAILLE,
    names: Annotated[bool, Option(help="Write each object's name beside it.")] = True,
    as_json: AsJson = False,
) -> None:
    """Draw a scene."""
    from levels.catalog import find_level

    scene = find_level(level).scene(seed, variant)
    if as_json:
        objects = {shape.name: {"kind": shape.kind, **asdict(shape)} for shape in scene.objects}
        print_json({**_identity(scene), "goal": scene.goal, "objects": objects})
        return
    out.print(_title(scene), style="bold", soft_wrap=True)
    _print_picture(Picture(scene.objects, names=names), glyphs)
    out.print(one_line(f"Goal: {' touches '.join(scene.goal)} for 3 s."), soft_wrap=True)


def simulate(
    level: LevelName,
    seed: Annotated[
        int | None, Option(help="Which scene of the level, for --at.", show_default="0")
    ] = None,
    variant: Variant = 0,
    at: Annotated[
        tuple[float, float, float] | None,
        Option(metavar="X Y R", help="The red ball's centre and radius."),
    ] = None,
    batch: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv",
            help="Many placements, in the columns seed, x, y, radius and optionally variant; "
            f"at most {MAX_ROWS:,} rows and {MAX_MEGABYTES} MB. "
            "They are printed with solved, steps and error added.",
        ),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Processes for --batch.", show_default="one a core")
    ] = None,
    glyphs: GlyphsOption = Glyphs.BRAILLE,
    as_json: AsJson = False,
) -> None:
    """Place the red ball and see what happens: once, or for each row of a file."""
    from levels.catalog import find_level

    found = find_level(level)
    if at and not batch:
        _simulate_one(found.scene(seed or 0, variant), Placement(*at), glyphs, as_json)
    elif at or not batch:
        raise InputError("Give either --at X Y R for one rollout, or --batch FILE.csv for many.")
    elif seed is not None:
        raise InputError("A batch takes its seeds from its seed column: leave out --seed.")
    else:
        from hexa_tui.cli.batch import simulate_batch

        cores = os.cpu_count() or 1
        simulate_batch(found, batch, variant, min(jobs or cores, cores), as_json)


def _simulate_one(scene: Scene, placement: Placement, glyphs: Glyphs, as_json: bool) -> None:
    if problem := why_illegal(scene, placement):
        raise LevelError(problem)
    from hexa_tui.render.replay import Replay

    replay = Replay.of(scene, placement)
    solved, steps = replay.film.solved, replay.film.steps
    if as_json:
        print_json({**_identity(scene), **placement._asdict(), "solved": solved, "steps": steps})
        return
    if out.is_terminal:
        out.print(_title(scene), style="bold", soft_wrap=True)
        _print_picture(replace(replay.picture_at(steps), names=True), glyphs)
    outcome = "Solved" if solved else "Not solved"
    out.print(f"{outcome} after {steps:,} steps.", style="bold")


def _identity(scene: Scene) -> dict[str, object]:
    return {"level": scene.level, "seed": scene.seed, "variant": scene.variant}


def _title(scene: Scene) -> str:
    return one_line(f"{scene.level}, seed {scene.seed}, variant {scene.variant}")


def _print_picture(picture: Picture, glyphs: Glyphs) -> None:
    """As large as leaves room on the screen for a title, a last line and the prompt."""
    from hexa_tui.render.palette import Palette
    from hexa_tui.render.scene import draw
    from hexa_tui.render.viewport import TICK_COLUMNS, Viewport

    height = min(max(out.height - 4, _FEWEST_ROWS), _MOST_ROWS)
    view = Viewport.fit(out.width, height, ticks=True)
    if out.options.ascii_only:
        glyphs = Glyphs.ASCII
    width, height = view.columns + TICK_COLUMNS, view.rows + 1
    for line in draw(replace(picture, ticks=True), width, height, glyphs, Palette()):
        out.print(Segments(line))
        out.line()
