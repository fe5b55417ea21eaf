"""The options that set up a run, declared once for every command that starts or resumes one."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from engine.errors import InputError
from engine.runs.methods import METHODS
from hexa_tui.cli.options import GOAL

Command = Callable[..., None]


def _option(type: Any, panel: str, help: str, default: str = "", **more: Any) -> Any:
    # None stands for "not given": the defaults live in the engine's Settings.
    option = Option(help=help, show_default=default or False, rich_help_panel=panel, **more)
    return Annotated[type | None, option]


MODELS = "builtin, claude, claude-ID or ollama:NAME"
SHIFT = "Factors on gravity, friction, restitution or density: gravity=1.2,friction=0.5."
OPTIONS = {
    "method": _option(str, "Experiment", f"One of {', '.join(METHODS)}.", "hexa"),
    "seeds": _option(str, "Experiment", "The seeds to score: ranges and lists.", "6-55"),
    "warmup": _option(str, "Experiment", "The seeds that make the first bank.", "1-5"),
    "warmup_from": _option(
        str, "Experiment", "Take the warm-up from the authors' trajectory files.", metavar="DIR"
    ),
    "test_seeds": _option(str, "Experiment", "Seeds to play at the end, frozen.", "none"),
    "variant": _option(int, "Experiment", "Another scene for each seed.", "0"),
    "goal": _option(tuple[str, str], "Experiment", GOAL, metavar="A B"),
    "shift": _option(list[str], "Experiment", f"{SHIFT} Not while learning.", metavar="LAW=FACTOR"),
    "turns": _option(int, "Experiment", "Turns in an episode.", "25"),
    "interventions": _option(bool, "Experiment", "Give the Actor a what-if tool.", "off"),
    "round_size": _option(int, "Experiment", "Episodes between evolutions.", "3"),
    "rng": _option(int, "Experiment", "The built-in agent's randomness.", "0"),
    "bank": _option(str, "Bank", "Start from this bank file or run, with no warm-up."),
    "reward": _option(bool, "Bank", "Show the Evolver rewards, and rank by them.", "on"),
    "mistakes": _option(bool, "Bank", "Learn and retrieve mistakes.", "on"),
    "max_skills": _option(int, "Bank", "Skills that a bank holds.", "10"),
    "max_mistakes": _option(int, "Bank", "Mistakes that a bank holds.", "5"),
    "top_skills": _option(int, "Bank", "Skills that the Retriever gives.", "6"),
    "top_mistakes": _option(int, "Bank", "Mistakes that the Retriever gives.", "4"),
    "recipes": _option(bool, "Grounding", "A model's skills may carry recipes.", "off"),
    "rehearse": _option(int, "Grounding", "Rollouts for testing recipes, over the run.", "0"),
    "retriever": _option(str, "Grounding", "score, or scene: what suits this scene.", "score"),
    "memory_tokens": _option(int, "Grounding", "What the scene Retriever may give.", "2000"),
    "gate": _option(bool, "Grounding", "Keep a new bank only if it does no worse.", "off"),
    "gate_size": _option(int, "Grounding", "Seeds on which the gate compares.", "5"),
    "model": _option(str, "Models", f"The Actor: {MODELS}.", "builtin"),
    "evolver": _option(str, "Models", "The Evolver: the same choices.", "the Actor's model"),
    "agent": _option(
        str, "Models", "A name for the outside agent. Runs under one name are repeats."
    ),
    "window": _option(int, "Models", "Tokens in a model's context.", "what suits the model"),
    "reply_tokens": _option(int, "Models", "Tokens in one reply.", "what suits the model"),
    "think": _option(bool, "Models", "Let a model think, if it can.", "what suits the model"),
    "max_cost": _option(float, "Limits", "Pause before spending more US dollars.", "10"),
    "max_tokens": _option(int, "Limits", "Pause before using more tokens.", "none"),
    "jobs": _option(int, "Limits", "Episodes played at once.", "1"),
}
OF_A_MODEL = ("model", "window", "reply_tokens", "think", "max_cost", "max_tokens")
WHEN_FROZEN = (
    *("seeds", "variant", "turns", "rng", "reward", "mistakes", "top_skills", "top_mistakes"),
    *("recipes", "retriever", "memory_tokens"),
    *("shift", "interventions"),
    "goal",
    *OF_A_MODEL,
    "jobs",
)
ON_RESUME = ("max_cost", "max_tokens", "jobs", "window", "reply_tokens")


def with_settings(names: Iterable[str] = OPTIONS) -> Callable[[Command], Command]:
    """Give a command these options. It gets their values in its `given` parameter."""
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=OPTIONS[name]
        )
        for name in names
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(**arguments: Any) -> None:
            given = {each.name: arguments.pop(each.name) for each in added}
            for name, value in given.items():
                if value == "" and name not in ("warmup", "test_seeds"):  # An unset variable.
                    raise InputError(
                        f"--{name.replace('_', '-')} is empty. Give it a value, or leave it out."
                    )
            command(given=given, **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return call

    return decorate
