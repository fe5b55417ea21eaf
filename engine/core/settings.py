"""Everything that decides what a run does, by owner. The defaults are the paper's.

Each setting is declared here only: the command's options and the lab's form derive from these.
"""

import os
from collections.abc import Iterable, Mapping
from itertools import chain, combinations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from engine.core.chat import ModelOptions
from engine.core.errors import InputError, advice
from engine.core.lineage import HF
from engine.core.methods import METHODS, Method
from engine.core.own_files import OwnFiles, OwnFunction, Role, is_python
from engine.core.values import Data, Value
from skills.documents import explain
from skills.retrieval import Policy
from skills.seeds import Seeds, format_seeds

GATE_SEEDS = 900_000_000
"""The first of those that only the gate plays."""

BUILTIN = "builtin"
"""In place of a model: the search that plays the physics puzzles."""
EXTERNAL = "external"
"""In place of a model: an agent that comes over MCP or through the Python API."""
PERSON = "person"
"""In place of a model, in a person's half of a match."""

INCIDENTAL = ("rng", "jobs", "max_cost", "max_tokens", "time_limit", "micro_batch", "save_every")
"""Settings that may differ between repeats."""
ON_RESUME = ("max_cost", "max_tokens", "jobs", "time_limit", "window", "reply_tokens")
"""Settings that a run may change as it goes on."""

# A run keeps its own copy of what a path names, so what it stores is only a label.
PathText = Annotated[
    str,
    BeforeValidator(lambda given: os.fspath(given) if isinstance(given, os.PathLike) else given),
    PlainSerializer(lambda path: os.fsencode(path).decode(errors="replace")),
]


def option(default: Any, help: str, unset: str = "", **more: Any) -> Any:
    """`unset` says what an empty default means."""
    return Field(default=default, description=help, json_schema_extra={"unset": unset}, **more)


class TaskSettings(Value, title="Task"):
    level: str
    """A short plain name, also for a level or a task that comes from a file."""
    variant: int = option(0, "Another scene for each seed, or another world.", ge=0)
    set: Data = option({}, "One of a task's own options. May be repeated.", examples=["KEY=VALUE"])


class Schedule(Value, title="Schedule"):
    method: str = option("hexa", f"One of {', '.join(METHODS)}.")
    seeds: Seeds = option(
        tuple(range(6, 56)), "The seeds to score: ranges and lists.", min_length=1
    )
    warmup: Seeds = option((1, 2, 3, 4, 5), "The seeds that make the first bank.", title="Warm-up")
    test_seeds: Seeds = option((), "Seeds to play at the end, frozen.", "none")
    turns: int = option(25, "Turns in an episode.", ge=1, le=500)
    round_size: int = option(3, "Episodes between evolutions.", ge=1)
    rng: int = option(0, "The agent's randomness.")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        name = name.strip().lower().replace("_", "-")
        if name not in METHODS:
            raise ValueError(f"there is no method {name!r}; {advice(name, METHODS)}")
        return name


class BankSettings(Policy, title="Bank"):
    bank: PathText = option("", "Start from this bank file or run, with no warm-up.")
    mistakes: bool = option(True, "Learn and retrieve mistakes.")
    retriever: Literal["score", "scene"] = option("score", "score, or scene: what suits this seed.")
    memory_tokens: int = option(2000, "What the scene Retriever may give.", ge=1)
    gate: bool = option(False, "Keep a new bank only if it does no worse.")
    gate_size: int = option(5, "Seeds on which the gate compares.", ge=1, le=1000)


class ModelSettings(Value, title="Models"):
    model: str = option(
        BUILTIN, "The Actor: builtin, a language model or py:FILE:FUNCTION.", title="Actor"
    )
    evolver: str = option("", "The Evolver: the same choices.", "the Actor's model")
    prompts: PathText = option("", "A folder of prompts, from `hexa-lab prompts`.", "hexa-lab's")
    agent: str = option(
        "", "A name for the outside agent. Only named runs are repeats.", max_length=80
    )
    window: int | None = option(None, "Tokens in a model's context.", "what suits the model", ge=1)
    reply_tokens: int | None = option(None, "Tokens in one reply.", "what suits the model", ge=1)
    think: bool | None = option(None, "Let a model think, if it can.", "what suits the model")
    temperature: float | None = option(
        None, "For a model that takes one.", "the server's", ge=0, le=2
    )
    effort: str | None = option(
        None, "How hard a model reasons: low, medium, high and so on.", "the model's"
    )


class RunLimits(Value, title="Limits"):
    max_cost: float = option(
        10.0, "Pause before spending more US dollars.", ge=0, allow_inf_nan=False, title="Cap, US$"
    )
    max_tokens: int | None = option(None, "Pause before using more tokens.", "none", ge=0)
    jobs: int = option(1, "Episodes played at once.", ge=1, le=64)
    time_limit: float = option(
        120.0, "Pause if a task takes more seconds to answer.", gt=0, le=10**6
    )


class PuzzleSettings(Value, title="Physics puzzles only"):
    engine: Literal["pymunk", "box2d"] = option(
        "pymunk", "pymunk, or box2d: the paper's benchmark exactly, and slower."
    )
    shift: str = option(
        "",
        "Factors on gravity, friction, restitution or density: gravity=1.2,friction=0.5.",
        examples=["LAW=FACTOR"],
    )
    interventions: bool = option(False, "Give the Actor a what-if tool.")
    recipes: bool = option(False, "A model's skills may carry recipes.")
    rehearse: int = option(
        0, "Rollouts for testing recipes, over the run.", ge=0, le=100_000_000, title="Rehearsal"
    )
    warmup_from: PathText = option("", "A folder of the authors' trajectory files, as the warm-up.")


class TrainingSettings(Value, title="Training"):
    algorithm: Literal["", "grpo", "sft"] = option("", "grpo, or sft on the wins of runs.", "grpo")
    sources: tuple[PathText, ...] = option((), "The runs whose wins sft imitates.")
    steps: int = option(500, "Updates of the weights.", ge=1, le=100_000)
    group: int = option(4, "Episodes on each seed of a step; for sft, examples.", ge=1, le=1024)
    seeds_per_step: int = option(1, "Groups in a step.", ge=1, le=1024)
    learning_rate: float | None = option(None, "Constant.", "1e-6, or 2e-5 for sft", gt=0, le=1)
    kl: float = option(1e-4, "The weight of the distance from the first model.", ge=0, le=100)
    entropy: float = option(1e-3, "The weight of the entropy bonus.", ge=0, le=100)
    train_reward: Literal["win", "task"] = option(
        "win", "win: 1 or 0, by the task's verdict. task: its own reward, from -1 to 1."
    )
    episode_tokens: int = option(4096, "Tokens in all replies of a training episode.", ge=1)
    lora: int = option(0, "The rank of a LoRA adapter. 0 trains all weights.", ge=0, le=1024)
    test_every: int = option(50, "Steps between frozen plays of the test seeds.", ge=1)
    save_every: int = option(10, "Steps between checkpoints.", ge=1)
    micro_batch: int = option(4, "Episodes in one backward pass. Fewer take less memory.", ge=1)

    @property
    def step_size(self) -> int:
        return self.group * self.seeds_per_step


_OF_GRPO = ("kl", "entropy", "train_reward", "episode_tokens", "bank")
MOST_TRAINING_EPISODES = 1_000_000

OWNERS = (TaskSettings, Schedule, BankSettings, ModelSettings, RunLimits, PuzzleSettings)


class TaskChoice(PuzzleSettings, TaskSettings):
    """The settings that a run's tasks depend on."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """None means the default."""
        try:
            return cls.model_validate({k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            raise InputError(f"{explain(error, cls)}.") from None


class Settings(TrainingSettings, RunLimits, ModelSettings, BankSettings, Schedule, TaskChoice):
    own: OwnFiles = Field(default=OwnFiles(), exclude=True, repr=False)
    """The text behind `prompts`, and behind a py: model. A run keeps it in files."""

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
        if max(chain(*sets.values())) >= GATE_SEEDS:
            raise ValueError(
                f"seeds from {GATE_SEEDS} on are reserved for the gate; use lower ones"
            )
        if self.rules.needs_words and self.model == BUILTIN:
            raise ValueError(
                f"{self.method} means nothing for the built-in agent, as {self.rules.needs_words}; "
                "give --model a language model"
            )
        if self.rules.needs_words and is_python(self.model):
            raise ValueError(f"{self.method} needs a language model; choose another --method")
        if self.rules.play == "two_trials" and self.turns < 2:
            raise ValueError(f"{self.method} has two trials, so it needs --turns 2 or more")
        if self.rules.play == "random" and self.model != BUILTIN:
            raise ValueError("random uses no model; leave out --model")
        return self

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if not self.algorithm:
            self._refuse(TrainingSettings.model_fields, "only a training takes {}")
            return self
        self._refuse(("gate", "rehearse", "shift", "warmup_from"), "a training takes no {}")
        if not self.model.startswith(HF):
            raise ValueError("a training needs weights; give --model hf:NAME or hf:FOLDER")
        if self.algorithm == "sft":
            self._refuse(_OF_GRPO, "sft takes no {}")
            if self.evolves:
                raise ValueError("sft plays no episodes for an Evolver; leave out --evolver")
            if not self.sources:
                raise ValueError("sft learns from the wins of runs; give --from RUN")
        elif self.sources:
            raise ValueError("grpo plays its own episodes; give --algorithm sft with --from")
        elif self.group < 2 or self.temperature == 0:
            raise ValueError(
                "grpo compares episodes that differ; give --group 2 or more, and a "
                "--temperature above 0"
            )
        elif self.seeds_per_step > len(self.seeds):
            raise ValueError("a step plays each seed in one group; lower --seeds-per-step")
        tests = len(self.test_seeds) * (self.steps // self.test_every + 2)
        if self.steps * self.step_size + tests > MOST_TRAINING_EPISODES:
            raise ValueError(
                f"that is over {MOST_TRAINING_EPISODES:,} episodes, the limit; lower --steps"
            )
        return self

    def _refuse(self, names: Iterable[str], why: str) -> None:
        for name in names:
            if getattr(self, name) != Settings.model_fields[name].default:
                raise ValueError(f"{why.format('--' + name.replace('_', '-'))}; leave it out")

    @model_serializer(mode="wrap")
    def _stored(self, dump: SerializerFunctionWrapHandler) -> Data:
        """Only a training has the settings of one."""
        unused = () if self.algorithm else TrainingSettings.model_fields
        return {name: value for name, value in dump(self).items() if name not in unused}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.of(dict(self) | {k: v for k, v in changes.items() if v is not None})

    @property
    def rules(self) -> Method:
        return METHODS[self.method]

    @property
    def method_name(self) -> str:
        """A training's `method` only says what its bank does, so it goes by its algorithm."""
        with_bank = "-evolving" if self.evolves else "-bank" if self.bank else ""
        return self.algorithm + with_bank if self.algorithm else self.method

    @property
    def scored_seeds(self) -> tuple[int, ...]:
        """None of them may have shaped a bank or weights that play them."""
        return self.test_seeds if self.algorithm else (*self.seeds, *self.test_seeds)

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
        if self.algorithm:
            del names[0]  # The trainer holds the Actor's weights itself.
        names = [name for name in names if not is_python(name)]
        return [name for name in dict.fromkeys(names) if name not in (BUILTIN, PERSON, EXTERNAL)]

    @property
    def functions(self) -> dict[Role, OwnFunction]:
        """The user's own that stand in for models."""
        return {
            role: it for role, it in self.own.functions.items() if is_python(getattr(self, role))
        }

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in ModelOptions.model_fields})


def usual(name: str) -> str:
    """A setting's default, as a person would type or say it."""
    field = Settings.model_fields[name]
    match field.default:
        case bool(value):
            return "on" if value else "off"
        case int(value) | float(value):
            return f"{value:g}"
        case tuple(seeds) if seeds:
            return format_seeds(seeds)
    extra = field.json_schema_extra
    return str(field.default or (extra["unset"] if isinstance(extra, dict) else ""))
