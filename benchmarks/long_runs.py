"""Throughput with many episodes at once, on a model that takes 200 ms a call.

Usage: python -m benchmarks.long_runs [JOBS ...]
"""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe, Process
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from engine.core.values import Data
from tests.support.claude_answers import Answer, answer, call, text
from tests.support.claude_server import KEY, ClaudeServer
from tests.support.command import PROGRAM

DELAY, TURNS, WAVES = 0.2, 25, 2


CALLS: dict[str, Callable[[int], Data]] = {
    "no rollout": lambda _: call("get_level_state"),
    "the same try": lambda _: call("simulate_action", x=-4, y=4, radius=0.3),
    "new tries": lambda number: call("simulate_action", x=-4, y=4, radius=0.3 + number / 1e6),
}


def serve(pipe: Connection, kind: str) -> None:
    """In its own process, so that it takes no time from the run's."""
    times: list[float] = []

    def script(body: object) -> Answer:
        times.append(perf_counter())
        return answer(text("I will try this."), CALLS[kind](len(times)))

    with ClaudeServer() as server:
        server.delay, server.script = DELAY, script
        pipe.send(server.url)
        pipe.recv()
        pipe.send((len(times), times[-1] - times[0] + DELAY, process_time()))


def measure(jobs: int, kind: str) -> None:
    ours, theirs = Pipe()
    server = Process(target=serve, args=(theirs, kind), daemon=True)
    server.start()
    os.environ.update(ANTHROPIC_BASE_URL=ours.recv(), ANTHROPIC_API_KEY=KEY)
    words = f"run catapult --method react --model claude --turns {TURNS} --max-cost 1000"
    words += f" --seeds 101-{100 + WAVES * jobs} --jobs {jobs}"
    cpu, started = _cpu_of_children(), perf_counter()
    subprocess.run([PROGRAM, *words.split()], capture_output=True, check=True)
    cpu, whole = _cpu_of_children() - cpu, perf_counter() - started
    ours.send("done")
    calls, calling, server_cpu = ours.recv()
    server.join()
    ideal = calls * DELAY / jobs
    print(
        f"{jobs} jobs, {kind}: {ideal / calling:.0%} of the ideal from the first call to "
        f"the last, {ideal / whole:.0%} with start-up. CPU a call: {1000 * cpu / calls:.1f} ms, "
        f"and {1000 * server_cpu / calls:.1f} ms in the server."
    )


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(Path(folder))
        for each in sys.argv[1:] or ("8", "32"):
            for kind in CALLS:
                measure(int(each), kind)
