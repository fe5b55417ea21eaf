import math
from contextlib import suppress
from random import Random

import pytest

from engine.api import Add, Ball, Bar, InputError, Move, Push, Remove, Scene, compare, simulate
from engine.physics.rollout import judge, observe
from levels.catalog import LEVELS
from levels.placement import random_placement


def ball(name, x, y, radius=0.4):
    return Ball(name=name, color="green", dynamic=True, x=x, y=y, radius=radius)


def bar(name, x, y, length):
    return Bar(name=name, color="black", dynamic=False, x=x, y=y, length=length)


SCENE = Scene(
    "shelf",
    0,
    0,
    (bar("ground", 0, -4.9, 10), bar("shelf", 0, 0, 2), ball("ball", 0, 1)),
    ("ball", "ground"),
)
ASLEEP = simulate(SCENE, None)
"""The ball drops on the shelf and sleeps there, long before step 500."""


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
def test_a_branch_is_the_unbroken_rollout_until_something_is_changed(level):
    random, branched = Random(level.name), 0
    for _ in range(3):
        scene = level.scene(random.randrange(1000))
        placement = random_placement(scene, random)
        unbroken = simulate(scene, placement)
        assert unbroken.branch().seen == observe(scene, placement)
        assert (unbroken.solved, unbroken.steps) == judge(scene, placement)
        assert compare(unbroken, unbroken.branch()).parts_at is None

        step = random.randrange(min(unbroken.steps, 200))
        spot = random_placement(scene, random)
        for change in (
            Push("red_ball", random.uniform(-9, 9), 6, at=step),
            Move(random.choice(scene.objects).name, spot.x, spot.y, at=step),
            Add(ball("extra", *spot), at=step),
            Remove("red_ball", at=step),
        ):
            with suppress(InputError):  # The random place may not be free.
                branch = unbroken.branch(change)
                branched += 1
                assert compare(unbroken, branch).parts_at == step + 1
                assert branch.at(step) == unbroken.at(step)
        assert branch.restore() == unbroken
    assert branched >= 6


@pytest.mark.parametrize("step", [0, ASLEEP.steps, 500, 503])
@pytest.mark.parametrize(
    "change",
    [
        lambda at: Remove("shelf", at=at),
        lambda at: Move("shelf", 3, 0, at=at),
        lambda at: Move("ball", 3, 0, at=at),
        lambda at: Push("ball", 4, 0, at=at),
        lambda at: Add(ball("heavy", 0.5, 4, 0.9), at=at),
    ],
)
def test_a_change_wakes_what_sleeps_even_after_the_rollout_would_have_ended(change, step):
    assert not ASLEEP.solved and ASLEEP.steps < 500
    branch = ASLEEP.branch(change(step))
    assert branch.solved and branch.steps > step + 180


def test_it_stops_at_a_contact_and_goes_on_from_there():
    met = ASLEEP.step_of(("shelf", "ball"))
    assert ASLEEP.at(("ball", "shelf"))["ball"].y == pytest.approx(0.5, abs=0.05)
    both = ASLEEP.branch(
        Push("ball", 0, 1, at=("shelf", "ball")), Remove("shelf", at=("ball", "shelf"))
    )
    assert both.film.changed_at == (met, met) and both.solved


def test_the_film_shows_objects_come_move_and_go():
    branch = ASLEEP.branch(
        Add(bar("lid", -3, 3, 1), at=5), Move("shelf", 3, 2, 90, at=10), Remove("lid", at=20)
    )
    shown = [{shape.name: shape for shape in branch.film.scene_at(s)} for s in range(22)]
    assert [step for step, shapes in enumerate(shown) if "lid" in shapes] == [*range(6, 21)]
    assert [(shown[s]["shelf"].x, shown[s]["shelf"].angle) for s in (10, 11)] == [(0, 0), (3, 90)]
    assert branch.restore(10).interventions == branch.interventions[:2]


def test_lifting_a_goal_object_starts_the_hold_again():
    won = ASLEEP.branch(Remove("shelf", at=0))
    lifted = won.branch(Move("ball", 0, 0, at=won.steps - 1))
    assert lifted.solved and lifted.steps > won.steps + 180
    with pytest.raises(InputError, match="already won"):
        won.branch(Push("ball", 1, 0, at=won.steps))


def test_the_hardest_push_does_not_go_through_a_bar():
    small = Scene("shelf", 0, 0, (*SCENE.objects[:2], ball("ball", 0, 0.3, 0.1)), SCENE.goal)
    for step in range(300, 310):
        assert not simulate(small, None).branch(Push("ball", 0, -20, at=step)).solved


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([Remove("ball", at=3)], "The goal needs ball"),
        ([Remove("shelves", at=3)], "no object 'shelves'"),
        ([Remove("shelf", at=3), Remove("shelf", at=4)], "no object 'shelf'"),
        ([Remove("shelf", at=30), Push("ball", 1, 0, at=4)], "in time order"),
        ([Remove("shelf", at=-1)], "no time to stop"),
        ([Remove("shelf", at=2000)], "no time to stop"),
        ([Remove("shelf", at=1.5)], "no time to stop"),
        ([Remove("shelf", at=("ball", "left_wall"))], "do not meet"),
        ([Push("shelf", 1, 0, at=3)], "is fixed"),
        ([Push("ball", 1e9, 0, at=3)], "out of range"),
        ([Push("ball", math.nan, 0, at=3)], "out of range"),
        ([Move("ball", 0, 0.2, at=3)], "would touch shelf"),
        ([Move("ball", 4.9, 0, at=3)], "not wholly inside"),
        ([Move("ball", 0, 3, math.inf, at=3)], "finite"),
        ([Add(ball("new", 0, 0.9), at=400)], "would touch ball"),
        ([Add(ball("new", 3, 3, 0), at=3)], "radius of new is 0"),
        ([Add(ball("top_wall", 3, 3), at=3)], "is not free"),
    ],
)
def test_what_cannot_be_done_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        ASLEEP.branch(*changes)
