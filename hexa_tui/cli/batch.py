"""Many rollouts from one file."""

import sys
from functools import cache
from pathlib import Path

from engine.physics.pool import judge_all
from engine.physics.settings import Physics
from hexa_tui.cli.batch_file import ADDED, Row, read_batch
from hexa_tui.cli.output import err, print_json, say
from hexa_tui.render.csv_text import as_csv
from hexa_tui.render.text import count
from levels.errors import LevelError
from levels.level import Level
from levels.placement import Placement, why_illegal
from levels.scene import Scene


def simulate_batch(
    level: Level, path: Path, variant: int, physics: Physics, jobs: int, as_json: bool
) -> None:
    batch = read_batch(path, variant)
    scene_of = cache(level.scene)
    names_variants = "variant" in (name.strip().lower() for name in batch.header)

    def trial_of(row: Row) -> tuple[Scene, Placement] | str:
        if isinstance(row.request, str):
            return row.request
        try:
            scene = scene_of(row.request.seed, row.request.variant)
        except LevelError as error:
            return str(error)
        if names_variants and scene.variant != row.request.variant:
            return f"{level.name} has seed {scene.seed} only as variant {scene.variant}."
        return why_illegal(scene, row.request.placement) or (scene, row.request.placement)

    trials = [trial_of(row) for row in batch.rows]
    legal = [trial for trial in trials if not isinstance(trial, str)]
    with err.status(f"Simulating {count(len(legal), 'placement')}"):
        verdicts = judge_all(legal, jobs, physics)

    in_order = iter(verdicts)
    table: list[tuple[object, ...]] = []
    for row, trial in zip(batch.rows, trials, strict=True):
        if isinstance(trial, str):
            table.append((*row.cells, None, None, trial))
        else:
            verdict = next(in_order)
            solved = verdict.solved if as_json else int(verdict.solved)
            table.append((*row.cells, solved, verdict.steps, None))

    header = (*batch.header, *ADDED)
    if as_json:
        print_json([dict(zip(header, cells, strict=True)) for cells in table])
    else:
        sys.stdout.buffer.write(as_csv([header, *table]).encode())  # UTF-8 whatever the locale.
        sys.stdout.flush()
    won, refused = sum(verdict.solved for verdict in verdicts), len(trials) - len(legal)
    unrun = f"; {count(refused, 'row')} not run (see the error column)" if refused else ""
    say(f"{won:,} of {count(len(legal), 'placement')} solved{unrun}.")
