import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from tests.support.command import PROGRAM
from tests.support.runs import bank_files, played, script
from tests.support.sweeps import (
    CHAIN,
    PAID,
    TRANSFER,
    cost,
    outcome,
    runs_in,
    sweep,
    with_transfers,
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    done = sweep(folder, CHAIN, "--json", "--jobs", 2)
    assert done.code == 0 and len(done.json["runs"]) == 8
    return folder


def test_a_sweep_is_ordinary_runs_and_one_report(whole, tmp_path):
    settings = {"warmup": "1-2", "seeds": "6-11", "turns": 8, "round_size": 3, "rng": 1}
    alone, runs = played(tmp_path, **settings), runs_in(whole / "out")
    assert bank_files(alone.path) == bank_files(runs["train-down_to_earth-hexa-builtin-r1"].path)
    assert runs["test-down_to_earth-offline-builtin-r1"].bank().skills == alone.bank().skills
    assert all((whole / "out" / f"report.{kind}").exists() for kind in ("html", "md", "json"))


def test_a_folder_with_other_settings_is_refused(whole):
    done = sweep(whole, CHAIN.replace("turns = 8", "turns = 9"))
    assert done.code == 2 and "turns = 8" in done.err


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_leaves_no_workers_and_resumes(whole, tmp_path, how):
    (tmp_path / "sweep.toml").write_text(CHAIN)
    words = [PROGRAM, "sweep", "sweep.toml", "--out", "out", "--jobs", "1"]
    process = subprocess.Popen(
        words, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        while process.poll() is None and not any(tmp_path.glob("out/*/banks/v0001.toml")):
            time.sleep(0.005)
        process.send_signal(how)
        # The workers share its stderr, which ends only when the last of them has.
        _, said = process.communicate(timeout=60)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == (1 if how == signal.SIGINT else -how) and "Traceback" not in said
    assert sweep(tmp_path, CHAIN, "--jobs", 1).code == 0
    assert outcome(tmp_path / "out") == outcome(whole / "out")


def test_one_cap_holds_over_runs_and_resumes_and_nothing_is_paid_twice(claude, tmp_path):
    claude.script = script()
    assert sweep(tmp_path, PAID, "--yes", out="whole").code == 0
    calls, cap = len(claude.requests), cost(tmp_path / "whole") * 0.9
    for _ in range(2):
        done = sweep(tmp_path, PAID, "--yes", "--max-cost", cap)
        assert done.code == 1 and "--max-cost" in done.err and 0 < cost(tmp_path / "out") <= cap
    assert sweep(tmp_path, PAID, "--yes").code == 0
    assert sweep(tmp_path, PAID).code == 0
    assert len(claude.requests) == 2 * calls


def test_a_transfer_is_counted_and_made_once(claude, tmp_path):
    claude.script = with_transfers
    assert sweep(tmp_path, TRANSFER, "--yes").code == 0
    run = runs_in(tmp_path / "out")["b-catapult-offline-claude-sonnet-5-6-r0"]
    assert [skill.title for skill in run.bank().skills] == ["Nudge"]
    assert sweep(tmp_path, TRANSFER, "--plan", "--json").json["spent_usd"] > cost(tmp_path / "out")
    # As if killed between the reply and the bank's file.
    run.path.rename(tmp_path / "aside")
    next(tmp_path.glob("out/transfers/*.toml")).unlink()
    claude.script = script()
    assert sweep(tmp_path, TRANSFER, "--yes").code == 0
    assert bank_files(run.path) == bank_files(tmp_path / "aside")
