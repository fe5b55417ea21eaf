"""The paper's rewards: quick wins earn most, and giving up early costs most."""


def reward(won: bool, turns: int) -> float:
    if not won:
        return -0.5 if turns >= 10 else -0.75
    for limit, value in ((3, 1.0), (7, 0.75), (15, 0.5)):
        if turns <= limit:
            return value
    return 0.25
