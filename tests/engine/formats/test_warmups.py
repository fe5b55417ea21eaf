import json
import shutil

import pytest

from engine.core.errors import InputError
from engine.formats.warmups import Trajectory, call_in
from tests.support.command import hexa_lab
from tests.support.lab import awaited, sees, watching
from tests.support.runs import (
    WORKED_EXAMPLE,
    evolver_requests,
    fresh,
    new_run,
    played,
    resumed,
    script,
    words_in,
)
from tests.support.shared_data import shared_data

FAR = {"x": -4.0, "y": 4.0, "radius": 0.3}
ON_CATAPULT = {"level": "catapult", "warmup": None, "seeds": "6", "turns": 1}


def episode(seed, success, *steps, **more):
    return {"seed": seed, "success": success, "trajectory": list(steps), **more}


EPISODES = [
    episode(
        45,
        True,
        ["Peek [b]", "old_tool", "Gone"],
        {"thought": None, "action": None, "observation": "Nothing"},
        ["Heavy", f"finish({WORKED_EXAMPLE | {'radius': 2}})", "SUCCESS! As it was"],
    ),
    episode(1, True, ["Luck", f"finish({FAR})", "SUCCESS!"]),
    episode(2, True, ["Outside", "finish({'x': 9, 'y': 0, 'radius': 1})", "SUCCESS!"]),
    episode(3, False, ["Try", f"simulate_action({FAR})", "FAILURE"], iterations=12),
    episode(4, False, ["An error communicating with it", "finish({})", "No action"]),
    episode(5, False, ["Look", "get_level_state", "ERROR: the disk is gone"]),
    episode(8, False, ["Look", "peek", "ERROR: Unknown tool"]),
    episode(9, True, ["Other", "finish", "SUCCESS!"], level="down_to_earth"),
]


@pytest.fixture
def given(tmp_path):
    (folder := tmp_path / "theirs" / "catapult").mkdir(parents=True)
    for each in EPISODES:
        (folder / f"t{each['seed']}.json").write_text(json.dumps(each))
    return ON_CATAPULT | {"warmup_from": str(folder.parent)}


def test_episodes_are_kept_as_recorded_and_the_run_needs_no_files(tmp_path, given, caplog):
    run = new_run(tmp_path / "run", **given)
    shutil.rmtree(given["warmup_from"])
    assert "1 of the level 'down_to_earth'" in caplog.text
    assert run.state.rollouts == 0 and not run.state.usage.tokens
    run = resumed(run.path, retry_errors=True)
    imported = {e.start.seed: e for e in run.state.episodes.values() if e.start.imported}
    assert {seed: e.reward for seed, e in imported.items()} == {
        **{45: 1, 1: 1, 2: 1, 3: -0.5, 8: -0.75},
        **{4: None, 5: None},
    }
    assert imported[45].turns[-1].answer == "SUCCESS! As it was"
    assert run.state.finished and run.bank().seen["catapult"] == (1, 2, 3, 4, 5, 6, 8, 45)


def test_rehearsal_and_episodic_memory_take_them_too(tmp_path, given):
    assert played(tmp_path / "a", **given, rehearse=20).bank(1).skills
    episodic = played(tmp_path / "b", **given, method="episodic")
    assert "catapult-45" in episodic.state.episodes["catapult-6"].start.retrieved


def test_the_built_in_evolver_learns_only_from_wins_that_win_here(tmp_path, given):
    run = played(tmp_path / "run", **given, method="offline")
    assert {*run.state.evolutions[0].start.episodes} == {"catapult-3", "catapult-8", "catapult-45"}
    assert [list(skill.sources) for skill in run.bank().skills] == [["catapult-45"]]
    assert not run.bank().curated


def test_a_model_reads_their_words_but_no_outage(tmp_path, given, claude):
    claude.script = script()
    run = played(tmp_path / "run", **given | {"method": "offline", "evolver": "claude"})
    read = words_in(evolver_requests(claude)[0])
    assert all(words in read for words in ("catapult-1: won", "As it was", "catapult-3: lost"))
    assert "communicating" not in read and "disk is gone" not in read
    assert run.bank().skills


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"seeds": "44-46"}, "Seeds 45 are among"),
        ({"warmup": "1,7"}, "no episode for seeds 7"),
        ({"level": "cliffhanger"}, "no trajectory file for cliffhanger"),
        ({"method": "react"}, "has no warm-up"),
        ({"variant": 1}, "variant 0"),
        ({"warmup_from": "nowhere"}, "not a folder"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, given, more, cause):
    with pytest.raises(InputError, match=cause):
        new_run(tmp_path / "run", **given | more)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "arguments", ["{'x': len('a')}", "[" * 900, "{'x': 1e999}", "1", "{[]: 1}"]
)
def test_only_a_plain_literal_is_a_call(arguments):
    assert call_in(f"finish({arguments})") is None


def test_steps_inside_an_observation_are_unfolded():
    inner = 'Action: finish\nAction Input: {"x": 2}\nObservation:Done'
    whole = 'Action: simulate_action\nAction Input: {"x": 1}\nObservation:No\n' + inner
    content = episode(1, False, ["Go", "simulate_action", f"No\n{inner}"], raw_response=whole)
    steps = Trajectory.model_validate(content).steps()
    assert [(s.call.name, s.call.arguments, s.observation) for s in steps] == [
        ("simulate_action", {"x": 1}, "No"),
        ("finish", {"x": 2}, "Done"),
    ]


@pytest.mark.parametrize(
    ("level", "outcomes"),
    [("catapult", "won error error lost won"), ("down_to_earth", "lost error lost won won")],
)
def test_the_published_episodes(tmp_path, level, outcomes):
    folder, out = shared_data(f"hexa/trajectories/{level}"), tmp_path / "run"
    options = ("--warmup-from", folder, "--seeds", 6, "--turns", 1, "--out", out)
    assert hexa_lab("run", level, *options).code == 0
    run = resumed(out)
    assert [e.outcome for e in run.state.episodes.values()][:5] == outcomes.split()
    assert [list(skill.sources) for skill in run.bank(1).skills] == [[f"{level}-5"]]


@awaited
async def test_the_lab_says_that_it_replays_them(tmp_path, given):
    async with watching(await fresh(tmp_path / "run", **given), start=False) as pilot:
        await sees(pilot, "imported: replayed on pymunk")
        await sees(pilot, "In the replay, radius 1.5 wins")
        for _ in EPISODES:
            await pilot.press("left_square_bracket")
        await sees(pilot, "there; no win here")
