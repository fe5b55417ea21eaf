"""A map on one core and on two: `python -m benchmarks.maps`. Run it on a quiet machine.

Each time is that of the whole command, held to that many cores, with its start-up.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

_PROGRAM = Path(sys.executable).with_name("hexa-lab")
_CASES = (("catapult", 0.9), ("pass_the_parcel", 0.6), ("down_to_earth", 0.6))
_ROW = "{:<20}{:>12}{:>12}{:>10}{:>10}"


def timed(level: str, radius: float, cores: list[int]) -> tuple[float, bytes]:
    command = [str(_PROGRAM), "map", level, "--seed=6", f"--radius={radius}", "--json"]
    os.sched_setaffinity(0, cores)  # The command inherits it.
    start = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, printed


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This needs two cores.")
    print(_ROW.format("level", "1 core, s", "2 cores, s", "speed-up", "same map"))
    for level, radius in _CASES:
        (one, first), (two, second) = (timed(level, radius, cores[:count]) for count in (1, 2))
        same = "yes" if first == second else "NO"
        print(_ROW.format(level, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x", same))


if __name__ == "__main__":
    main()
