"""The built-in agent with --rehearse, on unseen seeds with its bank frozen.

Prints a Markdown table.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="*", default=list(LEVELS))
    parser.add_argument("--runs", type=int, default=3, help="one for each --rng from 0")
    parser.add_argument("--rehearse", type=int, default=10_000)
    parser.add_argument("--test-seeds", default="1000-1099")
    parser.add_argument("--out", type=Path, help="keep the runs here, as LEVEL-RNG")
    args = parser.parse_args()
    options = ["--rehearse", str(args.rehearse), "--test-seeds", args.test_seeds]
    print("| Level | Solved % | Turns | Rollouts | CPU s | Wall s |\n|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        for level in args.levels:
            runs = [play(level, n, options, args.out or Path(scratch)) for n in range(args.runs)]
            print(row(level, runs), flush=True)


if __name__ == "__main__":
    main()
