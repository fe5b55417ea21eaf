"""A method is data: what is remembered, how that changes, and how an episode is played."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    summary: str
    memory: Literal["bank", "none"] = "none"
    warms_up: bool = False
    after_round: Literal["edit", "nothing"] = "nothing"
    play: Literal["tools", "random"] = "tools"


METHODS = {
    "hexa": Method("a bank from the warm-up, edited after each round", "bank", True, "edit"),
    "offline": Method("a bank from the warm-up, never changed", "bank", True),
    "react": Method("experiments with tools, and no memory"),
    "random": Method("legal placements drawn uniformly, with no model", play="random"),
}
