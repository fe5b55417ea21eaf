"""Everything that decides what a run does. Its defaults are the paper's."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import chain, combinations
from typing import Any, Literal, Self

from pydantic import (
    Field,
    InstanceOf,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from engine.errors import InputError
from engine.models.catalog import BUILTIN, ModelOptions, resolve
from engine.physics.shift import canonical
from engine.runs.level_files import check_seeds, with_level_file
from engine.runs.methods import METHODS, Method
from levels.blueprint import Blueprint
from levels.bundle import Bundle
from skills.documents import explain
from skills.retrieval import Policy
from skills.seeds import Seeds, format_seeds

GATE_SEEDS = 900_000_000
"""The first of those that only the gate plays."""
EXTERNAL = "external"
"""In place of a model: an agent that comes over MCP or through the Python API."""
PERSON = "person"
"""In place of a model, in a person's half of a match."""


class Settings(Policy):
    level: str
    """A short plain name. `of` also takes a file's path here, and a `goal` for that file."""
    level_file: InstanceOf[Blueprint] | InstanceOf[Bundle] | None = Field(
        default=None, exclude=True, repr=False
    )
    """The content of that file. It travels with the settings, and a run keeps a copy."""
    method: str = "hexa"
    model: str = BUILTIN
    evolver: str = ""
    """Empty means the Actor's model."""
    agent: str = Field(default="", max_length=80)
    """The name of an Actor that comes over MCP or from Python. Unnamed runs are never repeats."""
    seeds: Seeds = Field(default=tuple(range(6, 56)), min_length=1)
    warmup: Seeds = (1, 2, 3, 4, 5)
    warmup_from: str = ""
    """A folder of trajectory files that stand in for the warm-up. The run keeps a copy."""
    test_seeds: Seeds = ()
    """Played at the end, with the memory frozen."""
    variant: int = Field(default=0, ge=0)
    shift: str = ""
    """Factors on the laws of the world. Empty means the paper's."""
    turns: int = Field(default=25, ge=1, le=500)
    interventions: bool = False
    """The Actor also gets the tool that tampers with a rollout."""
    round_size: int = Field(default=3, ge=1)
    rng: int = 0
    bank: str = ""
    """Where the first bank came from, if not from a warm-up. The run keeps a copy."""
    mistakes: bool = True
    """Without, the Evolver makes no second pass and the Actor is given none."""
    recipes: bool = False
    """A model's skills may carry recipes. Rehearsal implies it."""
    rehearse: int = Field(default=0, ge=0, le=100_000_000)
    retriever: Literal["score", "scene"] = "score"
    memory_tokens: int = Field(default=2000, ge=1)
    """What the scene Retriever may put in a prompt."""
    gate: bool = False
    gate_size: int = Field(default=5, ge=1, le=1000)
    max_cost: float = Field(default=10.0, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, ge=0)
    jobs: int = Field(default=1, ge=1, le=64)
    window: int | None = Field(default=None, ge=1)
    reply_tokens: int | None = Field(default=None, ge=1)
    think: bool | None = None

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        name = name.strip().lower().replace("_", "-")
        if name not in METHODS:
            near = get_close_matches(name, METHODS, n=1)
            advice = f"the nearest is {near[0]}" if near else f"choose from {', '.join(METHODS)}"
            raise ValueError(f"there is no method {name!r}; {advice}")
        return name

    @field_validator("bank", "warmup_from", mode="before")
    @classmethod
    def _path_as_text(cls, given: object) -> object:
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @field_serializer("bank", "warmup_from")
    def _path_as_utf8(self, path: str) -> str:
        """A run keeps its own copy of both, so what it stores is only a label."""
        return os.fsencode(path).decode(errors="replace")

    @field_validator("shift", mode="before")
    @classmethod
    def _canonical_shift(cls, given: object) -> str:
        return canonical(given)

    @field_validator("model", "evolver")
    @classmethod
    def _known_model(cls, name: str, field: ValidationInfo) -> str:
        is_no_model = name == EXTERNAL or (name == PERSON and field.field_name == "model")
        return name if is_no_model or not name else resolve(name)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        sets = {
            "--warmup": self.warmup_seeds,
            "--seeds": self.seeds,
            "--test-seeds": self.test_seeds,
        }
        for (one, first), (other, second) in combinations(sets.items(), 2):
            if shared := sorted({*first} & {*second}):
                raise ValueError(
                    f"seeds {format_seeds(shared)} would be scored after being played once; "
                    f"give {other} and {one} different seeds"
                )
        if self.warmup_from and (self.bank or not self.rules.warms_up):
            cause = "--bank takes the place of the" if self.bank else f"{self.method} has no"
            raise ValueError(f"{cause} warm-up; leave out --warmup-from")
        if self.warmup_from and self.variant:
            raise ValueError("the episodes of --warmup-from are of variant 0; leave out --variant")
        about_banks = {
            "--bank": self.bank,
            "--no-reward": not self.reward,
            "--no-mistakes": not self.mistakes,
            "--recipes": self.recipes,
            "--rehearse": self.rehearse,
            "--retriever": self.retriever != "score",
            "--gate": self.gate,
        }
        for option, given in about_banks.items():
            if given and self.rules.memory != "bank":
                raise ValueError(f"{self.method} uses no bank; leave out {option}")
        if (self.rehearse or self.gate) and not self.evolves:
            raise ValueError("this run never evolves its bank; leave out --rehearse and --gate")
        if self.shift and self.evolves:
            raise ValueError(
                "--shift tests what was learned without it, and this run learns a bank; "
                "leave it out, then give it to `hexa-lab eval`"
            )
        check_seeds(self.level_file, [*chain(*sets.values())], self.variant, self.gate)
        if max(chain(*sets.values())) >= GATE_SEEDS:
            raise ValueError(
                f"seeds from {GATE_SEEDS} on are reserved for the gate; use lower ones"
            )
        if self.rules.needs_words and self.model == BUILTIN:
            raise ValueError(
                f"{self.method} means nothing for the built-in agent, as {self.rules.needs_words}; "
                "give --model claude or --model ollama:NAME"
            )
        if self.rules.play == "two_trials" and self.turns < 2:
            raise ValueError(f"{self.method} has two trials, so it needs --turns 2 or more")
        if self.rules.play == "random" and self.model != BUILTIN:
            raise ValueError("random uses no model; leave out --model")
        return self

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Settings from what a person gave, where None means the default."""
        given = {key: value for key, value in given.items() if value is not None}
        if given.get("warmup_from"):
            given.setdefault("warmup", ())  # The files name their own seeds.
        usual = (cls.model_fields[name].default for name in ("seeds", "warmup"))
        try:
            return cls.model_validate(with_level_file(given, *usual))
        except ValidationError as error:
            raise InputError(f"{explain(error, cls)}.") from None

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.of(dict(self) | {k: v for k, v in changes.items() if v is not None})

    @property
    def level_mark(self) -> dict[str, str]:
        """What tells apart two levels from files that share a name."""
        return {"level_digest": self.level_file.digest} if self.level_file else {}

    @property
    def rules(self) -> Method:
        return METHODS[self.method]

    @property
    def warmup_seeds(self) -> tuple[int, ...]:
        """Those that are really played."""
        return self.warmup if self.rules.warms_up and not self.bank else ()

    @property
    def evolver_model(self) -> str:
        return self.evolver or self.model

    @property
    def evolves(self) -> bool:
        learns = bool(self.warmup_seeds or self.warmup_from) or self.rules.after_round != "nothing"
        return learns and self.rules.memory == "bank"

    @property
    def with_recipes(self) -> bool:
        """The built-in Actor reads nothing else, so a model that writes for it writes them."""
        return self.recipes or self.rehearse > 0 or self.model == BUILTIN != self.evolver_model

    @property
    def language_models(self) -> list[str]:
        """Those that the run will call."""
        # A person's wins can be handed to the Evolver under any method.
        names = [self.model, *[self.evolver_model] * (self.evolves or self.model == PERSON)]
        return [name for name in dict.fromkeys(names) if name not in (BUILTIN, PERSON, EXTERNAL)]

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(window=self.window, reply_tokens=self.reply_tokens, think=self.think)
