import os
import signal
import subprocess
import time

import pytest

from tests.support.command import PROGRAM, hexa_lab
from tests.support.runs import bank_files

SHORT = ("--warmup", "1-3", "--seeds", "6-11", "--turns", 10)


def test_a_run_its_summary_and_its_bank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = hexa_lab("run", "Down-To-Earth", *SHORT, "--json")
    summary = done.json
    assert done.code == 0 and summary["run"].startswith("runs/")
    assert [result["seed"] for result in summary["results"]] == list(range(6, 12))
    assert summary["solved"] == sum(result["solved"] for result in summary["results"]) > 0
    assert summary["interval"][0] < summary["solve_rate"] <= summary["interval"][1]
    assert summary["rollouts"] > 0 and summary["cost_usd"] == summary["errors"] == 0
    assert hexa_lab("resume", summary["run"], "--json").json == summary
    assert "built-in agent" in hexa_lab("resume", summary["run"]).out
    best = hexa_lab("bank", "show", summary["run"], "--json").json["skills"][0]
    assert best["id"] and best["title"] in hexa_lab("bank", "show", summary["run"]).out


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("run catapolt", 2, "Did you mean catapult"),
        ("run catapult --model gpt", 2, "ollama:NAME"),
        ("run catapult --method hexxa", 2, "nearest is hexa"),
        ("run catapult --seeds 1-9", 2, "--warmup"),
        ("run catapult --seeds six", 2, "6-55"),
        ("run catapult --turns 0", 2, "turns"),
        ("run catapult --max-cost nan", 2, "max_cost"),
        ("run catapult --bank nowhere.toml", 2, "nowhere.toml"),
        ("run catapult --method react --bank b.toml", 2, "no bank"),
        ("run catapult --model claude", 1, "ANTHROPIC_API_KEY"),
        ("run catapult --evolver ollama:qwen", 1, "ollama serve"),
        ("resume nowhere", 2, "not a run"),
        ("bank show nowhere", 2, "nowhere"),
    ],
)
def test_a_failure_is_one_message_and_leaves_nothing(tmp_path, monkeypatch, words, code, said):
    monkeypatch.chdir(tmp_path)
    done = hexa_lab(*words.split())
    assert (done.code, done.out) == (code, "")
    assert said in done.err and done.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_paused_run_exits_1_and_says_how_to_go_on(claude, tmp_path):
    out = tmp_path / "my run"
    done = hexa_lab("run", "catapult", "--model", "claude", "--max-cost", 0, "--out", out, "--json")
    assert done.code == 1 and f"hexa-lab resume '{out}'" in done.err
    assert done.json["model"] == "claude-sonnet-5-6" and not claude.requests


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_to_the_same_end(tmp_path, how):
    words = ("run", "cliffhanger", "--seeds", "6-55", "--json", "--out")
    whole = hexa_lab(*words, tmp_path / "whole").json
    half = (tmp_path / "whole" / "events.jsonl").stat().st_size // 4
    log = tmp_path / "killed" / "events.jsonl"
    with subprocess.Popen([PROGRAM, *words, log.parent], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (log.exists() and log.stat().st_size > half):
            time.sleep(0.002)
        process.send_signal(how)
    assert process.returncode == (1 if how == signal.SIGINT else -how)
    assert hexa_lab("resume", log.parent, "--json").json | {"run": ""} == whole | {"run": ""}
    assert bank_files(log.parent) == bank_files(tmp_path / "whole")


def test_a_summary_is_printed_whatever_the_locale(tmp_path):
    words = [PROGRAM, "run", "catapult", "--method", "random", "--seeds", "6", "--out", tmp_path]
    done = subprocess.run(
        words, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert done.returncode == 0 and "catapult · random".encode() in done.stdout
