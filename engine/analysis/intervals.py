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
