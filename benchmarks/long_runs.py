"""What --jobs gains on a model that takes 200 ms a call, and how a run scales with its length.

Usage: python -m benchmarks.long_runs
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.support.claude_server import KEY, ClaudeServer
from tests.support.command import PROGRAM


def measured(*words: object) -> tuple[float, float]:
    """A whole command's seconds and peak megabytes."""
    started = perf_counter()
    process = subprocess.Popen([PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return perf_counter() - started, usage.ru_maxrss / 1024


def jobs() -> None:
    Path("bank.toml").write_text('[[skills]]\nid = "p1"\ntitle = "Look"\nprinciple = "First."\n')
    with ClaudeServer() as server:
        server.delay = 0.2
        os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY)
        words = ("eval", "bank.toml", "catapult", "--seeds", "101-148", "--model", "claude")
        one, eight = (measured(*words, "--max-cost", 1000, "--jobs", n)[0] for n in (1, 8))
    print(
        f"48 seeds of 25 turns: {one:.1f} s at 1 job, {eight:.1f} s at 8, ratio {one / eight:.2f}"
    )


def length() -> None:
    for level in ("catapult", "pass_the_parcel"):
        short, _ = measured("run", level)
        long, megabytes = measured("run", level, "--seeds", "6-550")
        times = f"55 seeds {short:.1f} s, 550 seeds {long:.1f} s, ratio {long / short:.1f}"
        print(f"{level}: {times}, {megabytes:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        length()
        jobs()
