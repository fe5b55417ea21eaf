"""How far a measured rate may be from the true one."""

from math import sqrt
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    if not trials:
        return 0.0, 1.0
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    spread = Z * sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return (centre - spread if successes else 0.0, centre + spread if successes < trials else 1.0)


def paired_interval(only_a: int, only_b: int, pairs: int) -> tuple[float, float]:
    """Bonett and Price's 95% interval for a's rate less b's. Full agreement leaves it open."""
    a, b = (only_a + 1) / (pairs + 2), (only_b + 1) / (pairs + 2)
    spread = Z * sqrt((a + b - (a - b) ** 2) / (pairs + 2))
    return max(a - b - spread, -1.0), min(a - b + spread, 1.0)
