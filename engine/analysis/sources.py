"""What a report is made from: runs and result files, in one shape."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import ConfigDict, Field

from engine.analysis.curves import Curve, learning_curve, solved_within
from engine.analysis.intervals import wilson
from engine.analysis.result_files import Played, read_results
from engine.analysis.summary import SetApart, Summary, summarise
from engine.errors import InputError
from engine.runs.folder import SETTINGS_FILE, Run
from engine.runs.settings import Settings
from engine.values import Data, Value
from skills.files import fingerprint

Part = Literal["main", "test"]
"""A run's scored seeds, or the frozen evaluation that ends it."""
PARTS: tuple[Part, ...] = ("main", "test")
_DEEPEST = 3


class Tally(Value):
    """A Score, with None for what a result file cannot know. Keys not named here pass through."""

    model_config = ConfigDict(extra="allow")

    episodes: int
    solved: int
    errors: int | None
    attempted: int | None
    assisted: int | None
    solve_rate: float | None
    interval: tuple[float, float]
    mean_turns: float | None
    results: tuple[Played, ...]


class Source(Tally):
    """A Summary, likewise."""

    run: str
    level: str | None
    method: str | None
    model: str | None
    finished: bool | None
    curated: bool | None
    history_known: bool | None
    bank: str | None
    rollouts: int | None
    rehearsal_rollouts: int | None
    bank_rehearsal_rollouts: int | None
    shift: str | None
    set_apart: tuple[SetApart, ...] | None
    search_rollouts: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    test: Tally | None
    settings: Data | None = None
    """With the physics version."""
    learning_curve: Curve
    solved_within: Curve
    created: str = Field(default="", exclude=True)
    transferred_from: Data = Field(default={}, exclude=True)
    """The levels and seeds behind its first bank, if a transfer wrote that."""
    last_bank: str = Field(default="", exclude=True)
    """The fingerprint of the bank that it ended with, if that is of its own making."""

    @property
    def rehearsed(self) -> int:
        """Every rollout of rehearsal behind its results, in this run or before it."""
        return (self.rehearsal_rollouts or 0) + (self.bank_rehearsal_rollouts or 0)

    @property
    def scenes_from(self) -> tuple[str | None, str | None]:
        """Equal only where the same seed and variant mean the same scene."""
        return self.level, (self.settings or {}).get("level_digest")

    def part(self, name: Part) -> Tally | None:
        return self if name == "main" else self.test


def read_sources(paths: Sequence[Path]) -> list[Source]:
    sources: list[Source] = []
    for path in paths:
        if path.is_file():
            sources += _from_file(path)
        elif folders := _runs_in(path, _DEEPEST):
            sources += map(from_run, folders)
        else:
            raise InputError(
                f"{path} {'holds no run' if path.exists() else 'does not exist'}: give a run's "
                "folder, a folder of runs, or a CSV file of results."
            )
    return sources


def from_run(path: Path) -> Source:
    run = Run(path)
    summary, first_bank, last_bank = summarise(run).model_dump(), run.bank(0), run.bank()
    learned = last_bank.entries and fingerprint(last_bank) != summary["bank"]
    results = [Played(**result) for result in summary["results"]]
    return Source(
        **summary,
        settings=described(run.settings) | {"physics": run.header.physics},
        learning_curve=learning_curve(results),
        solved_within=solved_within(results, run.settings.turns),
        created=run.header.created.isoformat(),
        transferred_from=first_bank.seen if first_bank.author == "transfer" else {},
        last_bank=fingerprint(last_bank) if learned else "",
    )


def described(settings: Settings) -> Data:
    """Two ways to say the same thing are not a difference."""
    evolver = "" if settings.evolver == settings.model else settings.evolver
    return settings.model_dump(mode="json") | {"evolver": evolver} | settings.level_mark


def _runs_in(folder: Path, depth: int) -> list[Path]:
    if (folder / SETTINGS_FILE).is_file():
        return [folder]
    inner = sorted(folder.glob("*/")) if depth else []
    return [run for each in inner for run in _runs_in(each, depth - 1)]


def _from_file(path: Path) -> list[Source]:
    levels, sources = read_results(path), []
    for level, results in levels.items():
        solved, turns = sum(each.solved for each in results), [each.turns for each in results]
        known = {
            "run": f"{path} ({level})" if len(levels) > 1 else str(path),
            "level": level,
            "episodes": len(results),
            "solved": solved,
            "solve_rate": solved / len(results),
            "interval": wilson(solved, len(results)),
            "mean_turns": fmean(turns),
            "results": results,
            "learning_curve": learning_curve(results),
            "solved_within": solved_within(results, max(turns)),
        }
        sources.append(Source.model_validate(dict.fromkeys(Summary.model_fields) | known))
    return sources
