import pytest

from engine.api import ToolCall, run_experiment
from engine.launch.experiments import configure
from engine.store.run import Run
from engine.tasks.puzzles.builtin.actor import placements_in, tries_in
from tests.support.puzzles import last_answer

NAME = "simulate_intervention"
LOSING = {"x": -4, "y": 4, "radius": 0.3}
NO_PLATFORM = {**LOSING, "change": "remove", "object_name": "platform"}


def experiment(**settings):
    return configure({"level": "down_to_earth"} | settings)


def test_it_is_off_by_default():
    assert last_answer(experiment(), 1, (NAME, NO_PLATFORM)).is_error
    assert experiment(interventions=True).tasks.specs[:-1] == experiment().tasks.specs


def test_a_tampered_rollout_wins_nothing_and_teaches_no_recipe(tmp_path):
    call = ToolCall(name=NAME, arguments={**NO_PLATFORM, "at_contact": ["green_ball", "platform"]})
    options = {"seeds": "2", "warmup": "1", "turns": 2, "interventions": True}
    summary = run_experiment("down_to_earth", lambda view: call, tmp_path / "run", **options)
    run = Run(tmp_path / "run")
    assert (summary.solved, summary.rollouts) == (0, 4) and not run.bank().entries
    for episode in run.state.episodes.values():
        assert [result.data["goal_reached"] for result in episode.results] == [True, True]
        assert episode.outcome == "lost" and not placements_in(episode) and not tries_in(episode)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"object_name": "green_ball"}, "The goal needs"),
        ({"at_contact": ["green_ball"]}, "two objects"),
        ({"at_contact": ["green_ball", "platform"], "at_step": 3}, "either"),
        ({"change": "add", "object_name": "new", "change_y": 9}, "inside the box"),
        ({"radius": 9}, "out of range"),
    ],
)
def test_a_bad_call_is_answered(arguments, words):
    result = last_answer(experiment(interventions=True), 1, (NAME, NO_PLATFORM | arguments))
    assert result.is_error and words in result.summary
