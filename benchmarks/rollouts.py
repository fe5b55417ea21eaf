"""Agreement with the probes, and speed beside bare Box2D: `python -m benchmarks.rollouts`.

Each probe runs on one engine and then the other, timed by CPU, so a busy machine slows both alike.
"""

import gc
import time
from collections.abc import Sequence

from benchmarks import box2d_peer
from benchmarks.probe_files import Probe, probes_of
from engine.physics.rollout import judge
from levels.catalog import LEVELS

_ROW = "{:<20}{:>8}{:>14}{:>10}{:>10}{:>10}"


def race(probes: Sequence[Probe]) -> tuple[int, int, int, float, float]:
    """The number of probes, how many each engine agrees with, and the seconds that each took."""
    ours_agree = peer_agrees = 0
    ours = peer = 0.0
    for scene, placement, solved in probes:
        start = time.process_time()
        peer_agrees += box2d_peer.solves(scene, placement) == solved
        middle = time.process_time()
        ours_agree += judge(scene, placement).solved == solved
        gc.collect(0)  # Freeing a space is our cost, not that of the peer's next rollout.
        peer += middle - start
        ours += time.process_time() - middle
    return len(probes), ours_agree, peer_agrees, ours, peer


def report(name: str, count: int, agree: int, peer_agrees: int, ours: float, peer: float) -> None:
    shares = f"{agree / count:.1%}", f"{peer_agrees / count:.1%}"
    times = f"{1000 * ours / count:.2f}", f"{1000 * peer / count:.2f}"
    print(_ROW.format(name, *shares, *times, f"{peer / ours:.2f}x"))


def main() -> None:
    print(_ROW.format("level", "agrees", "Box2D agrees", "ms", "Box2D ms", "speed-up"))
    results = []
    for name, level in LEVELS.items():
        results.append(race(probes_of(level)))
        report(name, *results[-1])
    report("all", *map(sum, zip(*results, strict=True)))


if __name__ == "__main__":
    main()
