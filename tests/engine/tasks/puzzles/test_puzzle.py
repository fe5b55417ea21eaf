import json
import pickle
import re
import subprocess
import sys
from random import Random

import pytest

from engine.launch.experiments import configure
from engine.physics.rollout import judge
from engine.tasks.puzzles.puzzle_set import PuzzleSet
from levels.catalog import LEVELS
from levels.placement import Placement
from tests.support.puzzles import last_answer

WIN = {"x": 0.3, "y": 0.9, "radius": 1.5}
MISS = {"x": -4.51234567, "y": -4.5, "radius": 0.2}
CATAPULT = configure({"level": "catapult"})


def call(name, earlier=(), **arguments):
    return last_answer(CATAPULT, 45, *earlier, (name, arguments))


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
def test_every_tool_of_every_level_answers(level):
    experiment = pickle.loads(pickle.dumps(configure({"level": level.name})))
    puzzle = experiment.tasks.open(7)
    action = puzzle.random_call(Random(0)).arguments
    offered = {**action, "stop_step": 2000, "object_names": list(level.goal)}
    verdict, calls = judge(puzzle.scene, Placement(**action)), []
    assert len(experiment.tasks.specs) == (9 if level.name == "catapult" else 6)
    for tool in experiment.tasks.specs:
        arguments = {name: offered[name] for name in tool.parameters["properties"]}
        calls.append((tool.name, arguments))
        result = last_answer(experiment, 7, *calls)
        assert tool.description and result.data and not result.is_error
        assert len(result.summary) < 50
        assert json.loads(json.dumps(result.data, allow_nan=False)) == result.data
        assert not re.search(r"\.\d{4}", result.text)
        assert (result.trial and result.trial.action) == (action if arguments else None)
        if arguments and tool.name != "predict_first_contact":
            assert (result.trial.solved, result.trial.steps) == verdict


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
def test_the_description_holds_for_every_seed_and_names_only_the_scenes_objects(level):
    puzzles = PuzzleSet(level.name)
    one, other = puzzles.open(1), puzzles.open(2)
    named = set(re.findall(r"\w+_\w+", puzzles.rules))
    for puzzle in (one, other):
        assert set(level.goal) <= named <= {shape.name for shape in puzzle.scene.objects}
    assert one.features().keys() == other.features().keys()
    assert one.features() != other.features()


@pytest.mark.parametrize(
    ("name", "arguments", "verdict"),
    [
        ("simulate_action", WIN, "won"),
        ("simulate_action", MISS, None),
        ("finish", WIN, "won"),
        ("finish", MISS, "lost"),
        ("trace_green_ball", WIN, "won"),
        ("simulate_partial", {**WIN, "stop_step": 2000}, "won"),
        ("simulate_partial", {**WIN, "stop_step": 100}, None),
        ("predict_first_contact", WIN, None),
    ],
)
def test_a_rollout_wins_only_within_the_steps_that_it_ran(name, arguments, verdict):
    assert call(name, **arguments).verdict == verdict


def test_a_try_tells_how_close_it_came_and_keeps_its_placement_unrounded():
    won, missed = call("simulate_action", **WIN), call("simulate_action", **MISS)
    assert [won.data[key] for key in ("closest_gap", "final_gap", "held_steps")] == [0, 0, 180]
    assert missed.data["final_gap"] >= missed.data["closest_gap"] > 1
    assert "red_ball" in missed.data["final"] and "ledge" not in missed.data["final"]
    assert missed.trial.action == MISS


def test_the_contact_log_is_of_the_last_try_as_far_as_it_ran():
    first = call("predict_first_contact", **WIN)
    assert first.data["hits"] == "gray_platform"
    short = ("simulate_partial", WIN | {"stop_step": first.data["step"]})
    log = call("get_contact_log", [("simulate_action", MISS), short]).data
    assert log["left_out"] == 0
    assert log["contacts"][-1]["step"] == first.data["step"]
    assert ["gray_platform", "red_ball"] in [contact["between"] for contact in log["contacts"]]


@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("finish", {**WIN, "radius": 2}, "0.1 to 1.5"),
        ("simulate_action", {**WIN, "y": 0}, "touches gray_platform"),
        ("simulate_partial", {**WIN, "stop_step": 0}, "stop_step"),
        ("simulate_with_trace", {**WIN, "object_names": ["cat"]}, "no object 'cat'"),
        ("get_contact_log", {}, "simulate_action first"),
        ("get_ramp_center", {}, "no tool"),
    ],
)
def test_a_bad_call_says_what_was_wrong_and_ends_nothing(name, arguments, says):
    result = call(name, **arguments)
    assert result.is_error and says in result.summary
    assert result.verdict is None and result.trial is None


def test_describing_a_puzzle_does_not_load_pymunk():
    code = (
        "import sys; from engine.tasks.puzzles.puzzle_set import PuzzleSet;"
        "puzzles = PuzzleSet('catapult'); puzzles.open(0).overview();"
        "puzzles.rules, puzzles.specs; sys.exit('pymunk' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
