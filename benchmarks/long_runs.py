"""Throughput with many episodes at once, on a model that takes 200 ms a call.

Usage: python -m benchmarks.long_runs [--jobs N ...] [--clients NAME ...] [--calls KIND ...]
"""

import asyncio
import json
import os
import resource
import subprocess
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from multiprocessing import Pipe, Process
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from engine.core.values import Data
from tests.support import claude_answers, openai_server
from tests.support.canned_ollama import part
from tests.support.claude_stream import events_of
from tests.support.command import PROGRAM

DELAY, TURNS, WAVES = 0.2, 25, 2
WORDS = "I will try this."
CALLS: dict[str, Callable[[int], tuple[str, Data]]] = {
    "no-rollout": lambda _: ("get_level_state", {}),
    "same-try": lambda _: ("simulate_action", {"x": -4, "y": 4, "radius": 0.3}),
    "new-tries": lambda n: ("simulate_action", {"x": -4, "y": 4, "radius": 0.3 + n / 1e6}),
}
PAGES = {
    "/v1/models/claude-sonnet-4-6": {"type": "model", "id": "claude-sonnet-4-6"},
    "/v1/models": {"data": [{"id": "m", "max_model_len": 200_000}]},
    "/api/version": {"version": "0.24.0"},
    "/api/show": {"model_info": {}, "capabilities": ["completion", "tools"]},
}


def from_claude(tool: str, arguments: Data, tokens: int) -> list[str]:
    answer = claude_answers.answer(
        claude_answers.text(WORDS), claude_answers.call(tool, **arguments)
    )
    events = list(events_of(answer, {"model": "m", "messages": [], "max_tokens": 1000}))
    events[0]["message"]["usage"]["input_tokens"] = tokens
    return [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events]


def from_openai(tool: str, arguments: Data, tokens: int) -> list[str]:
    calling = openai_server.calling(tool, json.dumps(arguments))
    usage = {"prompt_tokens": tokens, "completion_tokens": 30}
    sent = openai_server.streamed({"content": WORDS}, *calling, usage=usage)
    return [f"{event}\n\n" for event in sent.body.decode().split("\n\n")[:-1]]


def from_ollama(tool: str, arguments: Data, tokens: int) -> list[str]:
    calls = [{"function": {"name": tool, "arguments": arguments}}]
    end = part(done=True) | {"prompt_eval_count": tokens, "eval_count": 30}
    return [f"{json.dumps(each)}\n" for each in (part(content=WORDS), part(tool_calls=calls), end)]


CLIENTS = {
    "claude": ("claude-sonnet-4-6", from_claude),
    "openai": ("openai:m", from_openai),
    "ollama": ("ollama:m", from_ollama),
}


def serve(pipe: Connection, client: str, kind: str) -> None:
    """In its own process, and checking nothing, so that it takes little time from the run's."""
    times: list[float] = []

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                size = int(head.partition("content-length:")[2].partition("\r")[0] or 0)
                await reader.readexactly(size)
                if page := PAGES.get(head.split()[1]):
                    form, pieces = "application/json", [json.dumps(page)]
                else:
                    times.append(perf_counter())
                    form = "text/event-stream"
                    pieces = CLIENTS[client][1](*CALLS[kind](len(times)), size // 4)
                    await asyncio.sleep(DELAY)
                top = f"HTTP/1.1 200 OK\r\ncontent-type: {form}\r\ntransfer-encoding: chunked\r\n"
                chunks = (f"{len(piece):x}\r\n{piece}\r\n" for piece in (*pieces, ""))
                writer.write(f"{top}\r\n{''.join(chunks)}".encode())

    async def until_told() -> None:
        server = await asyncio.start_server(talk, "127.0.0.1", 0)
        pipe.send(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        await asyncio.to_thread(pipe.recv)

    asyncio.run(until_told())
    pipe.send((len(times), times[-1] - times[0] + DELAY, process_time()))


def addresses(url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "none",
        "OLLAMA_HOST": url,
    }


def measure(jobs: int, client: str, kind: str) -> None:
    ours, theirs = Pipe()
    server = Process(target=serve, args=(theirs, client, kind), daemon=True)
    server.start()
    words = f"run catapult --method react --model {CLIENTS[client][0]} --turns {TURNS}"
    words += f" --max-cost 1000 --seeds 101-{100 + WAVES * jobs} --jobs {jobs}"
    env = os.environ | addresses(ours.recv())
    cpu, started = _cpu_of_children(), perf_counter()
    with TemporaryDirectory() as folder:
        command = [PROGRAM, *words.split()]
        subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)
    cpu, whole = _cpu_of_children() - cpu, perf_counter() - started
    ours.send("done")
    calls, calling, server_cpu = ours.recv()
    server.join()
    ideal = calls * DELAY / jobs
    print(
        f"{jobs} jobs, {client}, {kind}: {ideal / calling:.0%} of the ideal from the first call to "
        f"the last, {ideal / whole:.0%} with start-up. CPU a call, with start-up and workers: "
        f"{1000 * cpu / calls:.1f} ms, and {1000 * server_cpu / calls:.1f} ms in the server. "
        f"Load: {os.getloadavg()[0]:.1f}."
    )


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", type=int, default=[32])
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=CALLS)
    given = parser.parse_args()
    for each in product(given.jobs, given.clients, given.calls):
        measure(*each)
