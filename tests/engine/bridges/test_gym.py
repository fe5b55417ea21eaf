import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from engine.api import load_scene
from engine.bridges.gym import ENV_IDS, to_action

WINNING, LOSING, ILLEGAL = (3.444, 2.58, 0.689), (-4, 4, 0.3), (5, 5, 1)


def down_to_earth(**options):
    return gymnasium.make("engine.bridges.gym:HexaLab/DownToEarth-v0", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("id", ENV_IDS.values())
def test_every_level_passes_gymnasiums_checks(id):
    check_env(gymnasium.make(id).unwrapped)


def test_a_seed_is_the_scene_and_a_win_ends_the_episode_with_the_papers_reward():
    env = down_to_earth()
    env.reset(seed=1)
    assert env.unwrapped.scene == load_scene("down_to_earth", 1)
    seen, *outcome, _ = env.step(to_action(*LOSING))
    assert outcome == [0, False, False] and seen["last_try"][4] > 0
    seen, *outcome, info = env.step(to_action(*WINNING))
    assert outcome == [1, True, False] and info["placement"] == WINNING and info["is_success"]
    assert seen in env.observation_space
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(to_action(*WINNING))


def test_an_illegal_action_costs_a_turn_and_says_why():
    env = down_to_earth(turns=1)
    env.reset(seed=1)
    seen, reward, over, _, info = env.step(to_action(*ILLEGAL))
    assert reward < 0 and over and "inside the box" in info["error"]
    assert not seen["last_try"].any()


def test_both_renderings_show_the_last_try():
    text, image = (down_to_earth(render_mode=mode) for mode in ("ansi", "rgb_array"))
    text.reset(seed=1), image.reset(seed=1)
    before = image.render()
    assert "G" in text.render() and "R" not in text.render()
    text.step(to_action(*WINNING)), image.step(to_action(*WINNING))
    assert "R" in text.render() and (image.render() != before).any()
