"""How many wins of a blind search here also win on Box2D: `python -m benchmarks.carry_over`."""

from random import Random

from benchmarks import box2d_peer
from engine.physics.rollout import judge
from levels.catalog import LEVELS
from levels.placement import random_placement

TRIES = 1500


def main() -> None:
    for name, level in LEVELS.items():
        rng = Random(0)
        scenes = (level.scene(seed) for seed in range(TRIES))
        trials = ((scene, random_placement(scene, rng)) for scene in scenes)
        wins = [trial for trial in trials if judge(*trial).solved]
        confirmed = sum(box2d_peer.solves(*trial) for trial in wins)
        print(f"{name:<20}{confirmed:>4} of {len(wins)} wins in {TRIES} tries", flush=True)


if __name__ == "__main__":
    main()
