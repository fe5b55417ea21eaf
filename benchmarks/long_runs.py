"""What --jobs gains on a model that takes 200 ms a call.

Usage: python -m benchmarks.long_runs
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.support.claude_server import KEY, ClaudeServer
from tests.support.command import PROGRAM


def seconds(*words: object) -> float:
    started = perf_counter()
    subprocess.run([PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL, check=True)
    return perf_counter() - started


def jobs() -> None:
    Path("bank.toml").write_text('[[skills]]\nid = "p1"\ntitle = "Look"\nprinciple = "First."\n')
    with ClaudeServer() as server:
        server.delay = 0.2
        os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY)
        words = ("eval", "bank.toml", "catapult", "--seeds", "101-148", "--model", "claude")
        one, eight = (seconds(*words, "--max-cost", 1000, "--jobs", n) for n in (1, 8))
    print(
        f"48 seeds of 25 turns: {one:.1f} s at 1 job, {eight:.1f} s at 8, ratio {one / eight:.2f}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        jobs()
