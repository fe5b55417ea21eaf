"""The rules of an episode, played by a scripted model over the real client."""

import pytest

from engine.analysis.summary import summarise
from tests.support.claude_answers import TOO_LONG, answer, call, text, thinking, written_call
from tests.support.runs import WORKED_EXAMPLE, played, resumed, words_in

MISS = {"x": -4.5, "y": 4.0, "radius": 0.2}


@pytest.fixture
def episode_of(claude, tmp_path):
    def episode_of(*answers):
        queue = iter(answers)
        claude.script = lambda body: next(queue)
        settings = {"level": "catapult", "seeds": "45", "turns": len(answers)}
        run = played(tmp_path / "run", model="claude", method="react", **settings)
        assert not claude.rejected
        return run.state.episodes["catapult-45"]

    return episode_of


@pytest.mark.parametrize("tool", ["simulate_action", "finish", "trace_green_ball"])
def test_any_rollout_that_reaches_the_goal_wins(episode_of, tool):
    episode = episode_of(answer(call(tool, **WORKED_EXAMPLE)), answer(text("never asked for")))
    assert (episode.outcome, len(episode.turns), episode.reward) == ("won", 1, 1.0)


def test_a_losing_finish_ends_it(episode_of):
    episode = episode_of(answer(call("finish", **MISS)), answer(text("never asked for")))
    assert (episode.outcome, len(episode.turns), episode.reward) == ("lost", 1, -0.75)


def test_a_bad_turn_costs_its_turn_and_is_told_what_was_wrong(episode_of, claude):
    bad_turns = {
        "called no tool": answer(thinking("Hm."), text("I wonder.")),
        "no tool 'teleport'": answer(call("teleport")),
        "radius: Field required": answer(call("finish", x=0, y=0)),
        "x: Input should be a valid number": answer(call("finish", **MISS | {"x": True})),
        "1.5": answer(call("finish", x=0, y=2, radius=2.0)),
        "length limit": answer(call("finish", **WORKED_EXAMPLE), stop="max_tokens"),
        "Be briefer": answer(written_call("finish", '{"x": 0.'), stop="max_tokens"),
    }
    episode = episode_of(*bad_turns.values())
    assert (episode.outcome, len(episode.turns)) == ("lost", len(bad_turns))
    for turn, said in zip(episode.turns, bad_turns, strict=True):
        assert turn.result.is_error and not turn.result.trial and said in turn.answer
    assert "You have 7 turns" in words_in(claude.requests[0])
    assert "Turns left: 1." in words_in(claude.requests[-1])


def test_a_turn_runs_one_tool(episode_of, claude):
    both = answer(call("simulate_action", **MISS), call("finish", **WORKED_EXAMPLE))
    assert episode_of(both, answer(text("Oh."))).outcome == "lost"
    assert "Not run" in words_in(claude.requests[1])


@pytest.mark.parametrize("fault", [answer(text("No."), stop="refusal"), TOO_LONG])
def test_a_refusal_or_a_full_context_is_an_error_until_retried(episode_of, claude, tmp_path, fault):
    episode = episode_of(fault)
    assert (episode.outcome, episode.reward) == ("error", None)
    claude.script = lambda body: answer(call("finish", **WORKED_EXAMPLE))
    before = summarise(resumed(tmp_path / "run"))
    assert (before.episodes, before.errors, before.solve_rate) == (1, 1, 0)
    after = summarise(resumed(tmp_path / "run", retry_errors=True))
    assert (after.episodes, after.solved, after.errors, after.finished) == (1, 1, 0, True)
    assert after.cost_usd > before.cost_usd
