import asyncio

from engine.physics.rollout import judge
from engine.physics.settings import shifted
from engine.tasks.puzzles.maps import Cell, survey
from levels.catalog import find_level
from levels.placement import why_illegal

SCENE, PHYSICS = find_level("down_to_earth").scene(6), shifted("density=3")


def test_every_cell_is_its_rollout_on_any_number_of_cores():
    grown = []
    wins = asyncio.run(survey(SCENE, PHYSICS, 0.6, 10, jobs=1, show=grown.append))
    assert wins == asyncio.run(survey(SCENE, PHYSICS, 0.6, 10))
    assert set(wins.cells) == {Cell.ILLEGAL, Cell.LOST, Cell.WON}
    for index, cell in enumerate(wins.cells):
        at = wins.placement(index)
        assert (cell == Cell.ILLEGAL) == bool(why_illegal(SCENE, at))
        assert cell == Cell.ILLEGAL or (cell == Cell.WON) == judge(SCENE, at, PHYSICS).solved
    assert grown[0].progress < 0.2 and grown[0].sampled(33, 17).all()
    assert wins.sampled(10, 10).tobytes() == wins.cells
