import json
import lzma

import pytest

from levels.catalog import LEVELS
from tests.support.shared_data import shared_data

OUR_NAMES = {"bottom_width": "floor_width", "top_width": "rim_width", "wall_thickness": "wall"}
GEOMETRY = {"x", "y", "angle", "radius", "length", "thickness", "scale", "height", "anchor"}


@pytest.mark.parametrize("name", LEVELS)
def test_scenes_match_the_benchmark_seed_for_seed(name):
    with lzma.open(shared_data(f"interphyre/bundles/{name}.json.lzma")) as file:
        entries = json.load(file)["entries"]
    assert len(entries) == 300
    for entry in entries:
        scene = LEVELS[name].scene(entry["seed"], entry["variant"])
        assert {shape.name for shape in scene.objects} == entry["scene"].keys() - {"red_ball"}
        for shape in scene.objects:
            theirs = {key.lstrip("_"): value for key, value in entry["scene"][shape.name].items()}
            keys = theirs.keys() & {*GEOMETRY, *OUR_NAMES, "color", "dynamic"}
            ours = {key: getattr(shape, OUR_NAMES.get(key, key)) for key in keys}
            assert ours == pytest.approx({key: theirs[key] for key in keys}, abs=1e-6, rel=0)
