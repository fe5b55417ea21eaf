"""The built-in agent with its bank (hexa), without it (react), and blind search (random).

Prints a Markdown table: % solved, its range over the runs, and mean turns.
"""

import argparse
import asyncio
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from engine.analysis.summary import Summary, summarise
from engine.core.task_set import Experiment
from engine.launch.experiments import configure
from engine.launch.start import create_run, run_to_end
from levels.catalog import LEVELS

METHODS = ("hexa", "react", "random")


def play(experiment: Experiment) -> Summary:
    with TemporaryDirectory() as folder:
        run = asyncio.run(create_run(experiment, Path(folder)))
        asyncio.run(run_to_end(run))
        return summarise(run)


def cell(runs: list[Summary]) -> str:
    rates = [100 * run.solved / run.episodes for run in runs]
    turns = fmean(result.turns for run in runs for result in run.results)
    return f"{fmean(rates):.1f} ({min(rates):.0f}-{max(rates):.0f}) | {turns:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="*", default=list(LEVELS))
    parser.add_argument("--runs", type=int, default=5, help="one for each --rng from 0")
    parser.add_argument("--warmup", default="1-5")
    parser.add_argument("--seeds", default="6-55")
    parser.add_argument("--engine", default="pymunk")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    args = parser.parse_args()
    print("| Level |", *(f"`{method}` % | turns |" for method in args.methods))
    print("|---|" + "--:|--:|" * len(args.methods), flush=True)
    with ProcessPoolExecutor() as pool:
        for level in args.levels:
            given = {
                "level": level,
                "warmup": args.warmup,
                "seeds": args.seeds,
                "engine": args.engine,
            }
            columns = [
                pool.map(
                    play,
                    [configure(given | {"method": method, "rng": n}) for n in range(args.runs)],
                )
                for method in args.methods
            ]
            print(f"| {level} |", *(f"{cell(list(runs))} |" for runs in columns), flush=True)


if __name__ == "__main__":
    main()
