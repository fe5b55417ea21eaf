"""The built-in agent with --rehearse, on unseen seeds with its bank frozen.

Prints a Markdown table. With --cores, times one rehearsal on one core and on two (Linux only).
"""

import argparse
import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from engine.tasks.puzzles.builtin.rehearsing import improve
from engine.tasks.puzzles.builtin.search import SceneModel
from engine.tasks.puzzles.puzzle_set import PuzzleSet
from engine.tasks.puzzles.rehearsal import RecipeResult, Rehearsal
from levels.catalog import LEVELS


def play(level: str, rng: int, options: list[str], folder: Path) -> dict[str, Any]:
    """The command's JSON, and the seconds that it took, its workers included."""
    command = [str(Path(sys.executable).with_name("hexa-lab")), "run", level, "--rng", str(rng)]
    command += [*options, "--out", str(folder / f"{level}-{rng}"), "--json"]
    cpu, wall = cpu_of_children(), time.perf_counter()
    answer = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = {"cpu": cpu_of_children() - cpu, "wall": time.perf_counter() - wall}
    return dict(json.loads(answer)) | seconds


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def row(level: str, runs: list[dict[str, Any]]) -> str:
    rates = [100 * run["test"]["solve_rate"] for run in runs]
    return (
        f"| {level} | {fmean(rates):.1f} ({min(rates):.0f}-{max(rates):.0f}) "
        f"| {fmean(run['test']['mean_turns'] for run in runs):.2f} "
        f"| {fmean(run['rehearsal_rollouts'] for run in runs):,.0f} "
        f"| {max(run['cpu'] for run in runs):.0f} | {max(run['wall'] for run in runs):.0f} |"
    )


def rehearse_on(cores: int, level: str, rollouts: int) -> tuple[float, int, list[RecipeResult]]:
    """The Evolver's search from nothing on 55 scenes, timed once the workers have started."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    scenes = {str(seed): PuzzleSet(level).open(seed) for seed in range(1, 56)}
    scene = scenes["1"].scene
    frame = SceneModel(scene.objects, scene.goal).first_guess, ""
    asyncio.run(improve(Rehearsal(scenes, 100, "warm-up"), [], [], frame, 6))
    rehearsal, start = Rehearsal(scenes, rollouts, "timed"), time.perf_counter()
    kept = asyncio.run(improve(rehearsal, [], [], frame, 6))
    return time.perf_counter() - start, rehearsal.spent, kept


def report_from(cores: int, level: str, rollouts: int) -> None:
    seconds, spent, kept = rehearse_on(cores, level, rollouts)
    print(json.dumps([seconds, spent, [[e.recipe.in_words(), sorted(e.won)] for e in kept]]))


def compare_cores(level: str, rollouts: int) -> None:
    """Each in a process of its own, as a process starts its workers only once."""
    command = [sys.executable, __file__, level, "--rehearse", str(rollouts), "--only-cores"]
    (one, *first), (two, *second) = (
        json.loads(subprocess.check_output([*command, cores])) for cores in "12"
    )
    if first != second:
        sys.exit(f"{level}: one core and two gave different results")
    print(
        f"{level}: {first[0]} rollouts, {one:.1f} s on one core, {two:.1f} s on two, "
        f"{one / two:.2f} times as fast, with equal results"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="*", default=list(LEVELS))
    parser.add_argument("--runs", type=int, default=3, help="one for each --rng from 0")
    parser.add_argument("--rehearse", type=int, default=10_000)
    parser.add_argument("--test-seeds", default="1000-1099")
    parser.add_argument("--out", type=Path, help="keep the runs here, as LEVEL-RNG")
    parser.add_argument("--cores", action="store_true", help="compare one core with two")
    parser.add_argument("--only-cores", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only_cores:
        report_from(args.only_cores, args.levels[0], args.rehearse)
        return
    if args.cores:
        for level in args.levels:
            compare_cores(level, args.rehearse)
        return
    options = ["--rehearse", str(args.rehearse), "--test-seeds", args.test_seeds]
    print("| Level | Solved % | Turns | Rollouts | CPU s | Wall s |\n|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        for level in args.levels:
            runs = [play(level, n, options, args.out or Path(scratch)) for n in range(args.runs)]
            print(row(level, runs), flush=True)


if __name__ == "__main__":
    main()
