"""A method is data: what is remembered, how that changes, and how an episode is played."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    summary: str
    memory: Literal["bank", "wins", "episodes", "none"] = "none"
    warms_up: bool = False
    after_round: Literal["edit", "rebuild", "nothing"] = "nothing"
    play: Literal["tools", "two_trials", "one_answer", "random"] = "tools"
    needs_words: str = ""
    """Why the built-in agent cannot follow it, if it cannot."""

    @property
    def keeps_episodes(self) -> bool:
        return self.memory in ("wins", "episodes")


METHODS = {
    "hexa": Method("a bank from the warm-up, edited after each round", "bank", True, "edit"),
    "off2on-iterative": Method(
        "a bank from the warm-up, then a new one from each round alone", "bank", True, "rebuild"
    ),
    "offline": Method("a bank from the warm-up, never changed", "bank", True),
    "online-evolving": Method("an empty bank, edited after each round", "bank", False, "edit"),
    "online-iterative": Method(
        "an empty bank, then a new one from each round alone", "bank", False, "rebuild"
    ),
    "react": Method("experiments with tools, and no memory"),
    "reflexion": Method(
        "two trials that share the turns, with a written reflection between them",
        play="two_trials",
        needs_words="it can neither write nor read a reflection",
    ),
    "episodic": Method("the most similar past wins in the prompt, as they were", "wins", True),
    "memrl": Method("similar past episodes, ranked by how much they helped", "episodes", True),
    "direct": Method(
        "the task in the prompt, one answer and no tools",
        play="one_answer",
        needs_words="it can only search by experiment",
    ),
    "random": Method("calls drawn at random, with no model", play="random"),
}
