"""Outages, kills and caps: nothing is lost, and nothing is paid for twice."""

import asyncio
import json
import random
import resource
import subprocess
import time

import pytest

from engine.analysis.summary import summarise
from engine.core import events
from engine.launch.start import run_to_end
from engine.loop.steering import Steering
from engine.models import caller
from engine.store.run import Run
from tests.support import claude_answers as answers
from tests.support.claude_server import KEY
from tests.support.command import PROGRAM, hexa_lab
from tests.support.lab import awaited
from tests.support.runs import bank_files, fresh, new_run, played, resumed, script, words_in

CLAUDE = {"model": "claude", "warmup": "1-2", "seeds": "6-9", "round_size": 2, "turns": 3}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(caller, "WAITS", (0,) * len(caller.WAITS))


def logged(run, kind):
    lines = (run.path / "events.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == kind]


@awaited
async def test_strict_claude_never_rejects_hints_a_cancelled_turn_or_a_resume(claude, tmp_path):
    def third_reply_hangs(body):
        claude.pause_before_the_end = 60 * (len(claude.requests) == 3)
        return answers.default_script(body)

    claude.script = script(third_reply_hangs)
    run = await fresh(tmp_path / "run", **CLAUDE)
    steering = Steering(run)
    heard = asyncio.Event()

    def stream(*_):
        if len(claude.requests) == 3:
            heard.set()

    playing = asyncio.create_task(run_to_end(run, steering=steering, stream=stream))
    await heard.wait()
    steering.hint("down_to_earth-1", "In mid-reply")
    playing.cancel()
    await asyncio.wait([playing])

    run = Run(run.path)
    assert not run.state.episodes["down_to_earth-1"].end
    Steering(run).hint("down_to_earth-1", "At rest")
    await run_to_end(run)
    assert run.state.finished and not claude.rejected
    assert any(
        "In mid-reply" in (sent := words_in(b)) and "At rest" in sent for b in claude.requests
    )
    assert "signature" in words_in(claude.requests[2])


def test_faults_on_three_in_ten_requests_and_jobs_change_no_result(claude, tmp_path):
    claude.script = script()
    clean = played(tmp_path / "clean", **CLAUDE)
    claude.fail_at_rate(0.3, seed=1)
    claude.fail_next(*answers.PASSING_FAULTS)
    rough = played(tmp_path / "rough", jobs=2, **CLAUDE)
    assert len(logged(rough, "call_failed")) > 8 and not claude.rejected
    assert summarise(rough).results == summarise(clean).results
    assert bank_files(rough.path) == bank_files(clean.path)
    assert Run(rough.path).state.usage.tokens > clean.state.usage.tokens  # Cut streams are billed.


@pytest.mark.parametrize("fault", [answers.NO_CREDIT, answers.BAD_KEY, answers.OVERLOAD])
def test_a_lasting_fault_pauses_and_burns_no_seed(claude, tmp_path, fault):
    claude.script = lambda body: fault
    run = played(tmp_path / "run", **CLAUDE)
    assert run.state.paused and not any(each.turns for each in run.state.episodes.values())
    assert len(claude.requests) == (len(caller.WAITS) + 1 if fault == answers.OVERLOAD else 1)
    claude.script = script()
    assert summarise(resumed(run.path)).episodes == 4


def test_the_cap_holds_with_calls_in_flight(claude, tmp_path):
    claude.delay = 0.05
    longest = answers.answer(answers.text("Hm."), output_tokens=2000)
    claude.script = lambda body: longest
    settings = {"method": "react", "seeds": "6-21", "jobs": 8, "reply_tokens": 2000}
    run = played(tmp_path / "run", **CLAUDE | settings | {"max_cost": 0.3})
    assert "cap" in run.state.paused and 0.2 < run.state.usage.cost_usd <= 0.3
    assert len(claude.requests) == len(logged(run, "actor_replied"))
    by_episode = summarise(run).usage_by_episode.values()
    assert sum(each.cost_usd for each in by_episode) == pytest.approx(run.state.usage.cost_usd)


def test_a_model_of_unknown_price_needs_a_token_cap(claude, tmp_path):
    words = ("run", "catapult", "--model", "claude-unpriced", "--out", tmp_path / "run")
    refused = hexa_lab(*words)
    assert refused.code == 2 and "--max-tokens" in refused.err and not claude.requests
    done = hexa_lab(*words, "--max-tokens", 12_000, "--reply-tokens", 500, "--json")
    assert done.code == 1 and done.json["cost_usd"] is None
    assert 0 < done.json["input_tokens"] + done.json["output_tokens"] <= 12_000


def test_twenty_kills_at_random_moments_change_nothing(tmp_path):
    settings = {"level": "cliffhanger", "seeds": "6-85", "turns": 25, "warmup": "1-5"}
    whole = played(tmp_path / "whole", **settings)
    size, rng = (whole.path / "events.jsonl").stat().st_size, random.Random(0)
    killed = new_run(tmp_path / "killed", **settings).path
    log = killed / "events.jsonl"
    for point in sorted(rng.uniform(0, 0.6 * size) for _ in range(20)):
        with subprocess.Popen([PROGRAM, "resume", killed], stdout=subprocess.DEVNULL) as process:
            before = log.stat().st_size if log.exists() else 0
            while process.poll() is None and not (
                log.exists() and log.stat().st_size > max(point, before)
            ):
                time.sleep(0.0005)
            process.kill()
        assert process.returncode == -9
    ours, theirs = summarise(resumed(killed)), summarise(whole)
    assert (ours.results, ours.rollouts) == (theirs.results, theirs.rollouts)
    assert bank_files(killed) == bank_files(whole.path)


def test_a_full_disk_stops_a_run_with_a_message_and_it_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # It would be cut short, and kept.
    words = ["run", "cliffhanger", "--seeds", "6-11", "--json", "--out"]
    whole = hexa_lab(*words, tmp_path / "whole").json

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    full = subprocess.run(
        [PROGRAM, *words, tmp_path / "full"], preexec_fn=no_room, capture_output=True, text=True
    )
    assert full.returncode == 1 and "cannot write" in full.stderr and "Traceback" not in full.stderr
    assert hexa_lab("resume", tmp_path / "full", "--json").json["results"] == whole["results"]
    assert bank_files(tmp_path / "full") == bank_files(tmp_path / "whole")


def test_a_key_is_in_no_file_or_message_even_if_the_server_echoes_it(claude, tmp_path, monkeypatch):
    claude.script = script()
    claude.fail_next(*(answers.Fault(code, "api_error", f"for {KEY}") for code in (500, 200, 403)))
    words = ("run", "catapult", "--model", "claude", "--turns", 1, "--seeds", 6, "--warmup", 1)
    told = [hexa_lab(*words, "--out", tmp_path), hexa_lab("resume", tmp_path), hexa_lab("doctor")]
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}-wrong")
    told += [hexa_lab(*words), hexa_lab("doctor")]
    assert [done.code for done in told] == [1, 0, 0, 1, 1]
    written = [file.read_text() for file in tmp_path.rglob("*") if file.is_file()]
    assert len(written) > 3 and KEY not in str([told, written])


@awaited
async def test_stopping_ollama_pauses_a_run_and_it_resumes(ollama, tmp_path):
    settings = {"model": f"ollama:{ollama.with_tools}", "method": "react", "reply_tokens": 100}
    run = await fresh(tmp_path / "run", seeds="6", **settings)
    run.listeners.append(lambda event: isinstance(event, events.ToolAnswered) and ollama.stop())
    await run_to_end(run)
    assert "ollama serve" in run.state.paused and summarise(run).attempted == 0
    ollama.start()
    await run_to_end(run := Run(run.path))
    assert [result.turns for result in summarise(run).results] == [2]
    assert run.state.episodes["down_to_earth-6"].turns[0].call  # A native call.


def test_a_window_that_is_too_small_is_an_error_that_counts(ollama, tmp_path):
    settings = {"model": f"ollama:{ollama.plain}", "method": "react", "seeds": "6", "window": 256}
    summary = summarise(played(tmp_path / "run", **settings))
    assert (summary.finished, summary.episodes, summary.errors) == (True, 1, 1)


def test_an_unpriced_evolver_does_not_make_a_resume_forget_the_actors_cost(claude, tmp_path):
    claude.script = script()
    caps = {"max_cost": 0.03, "max_tokens": 10**7, "reply_tokens": 1000, "seeds": "6-99"}
    run = played(tmp_path / "run", **CLAUDE | caps | {"evolver": "claude-unpriced"})
    assert run.state.usage.cost_usd is None and "--max-cost" in run.state.paused
    calls = len(claude.requests)
    assert resumed(run.path).state.paused and len(claude.requests) == calls
