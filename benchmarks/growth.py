"""How CPU time, memory and disk grow with a run's episodes, and with a sweep's runs.

Usage: python -m benchmarks.growth [--method NAME] [--episodes 500 5000] [--runs 30 300]
"""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

PROGRAM = Path(sys.executable).with_name("hexa-lab")
SWEEP = """
[defaults]
levels = "down_to_earth"
warmup = "1-2"
seeds = "6-8"
turns = 5
[entries.grid]
methods = ["hexa", "react", "random"]
repeats = {repeats}
"""


class Used(NamedTuple):
    cpu_seconds: float
    """With that of its worker processes."""
    memory_mb: float
    """The peak of its largest process."""
    disk_mb: float


def measured(*words: object) -> Used:
    with TemporaryDirectory() as folder:
        command = [str(word) for word in (PROGRAM, *words, "--out", Path(folder, "out"))]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert process.stderr
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(said)
        disk = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    return Used(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, disk / 1e6)


def run(episodes: int, method: str) -> Used:
    return measured("run", "down_to_earth", "--method", method, "--seeds", f"6-{episodes + 5}")


def sweep(runs: int) -> Used:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "growth.toml")).write_text(SWEEP.format(repeats=runs // 3))
        return measured("sweep", file)


def show(unit: str, sizes: list[int], small: Used, large: Used) -> None:
    print(f"{unit:<16}{sizes[0]:>10,}{sizes[1]:>10,}{sizes[1] / sizes[0]:>8.1f}x")
    for name, less, more in zip(Used._fields, small, large, strict=True):
        print(f"  {name:<14}{less:>10.2f}{more:>10.2f}{more / less:>8.1f}x", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="hexa")
    parser.add_argument("--episodes", type=int, nargs=2, default=[500, 5000])
    parser.add_argument("--runs", type=int, nargs=2, default=[30, 300], help="multiples of 3")
    given = parser.parse_args()
    show("episodes", given.episodes, *(run(size, given.method) for size in given.episodes))
    show("runs", given.runs, *map(sweep, given.runs))
