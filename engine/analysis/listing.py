"""The figures of every run in a folder, kept up to date, and read again only if a log changes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from time import monotonic
from typing import TYPE_CHECKING, Literal, NamedTuple

from platformdirs import user_cache_path

from engine.core.digests import digest
from engine.core.errors import InputError
from engine.store.shelf import Found, find_runs, is_locked
from skills.errors import BankError

if TYPE_CHECKING:  # The table's first rows wait for nothing that loads pydantic.
    from engine.store.run import Run

State = Literal["running", "damaged", "paused", "stopped", "unread", "done"]
_CACHE_FORMAT = 1
_REPEAT = re.compile(r"(.+)-(r\d+)")


class Figures(NamedTuple):
    level: str = ""
    method: str = ""
    model: str = ""
    agent: str = ""
    engine: str = ""
    shift: str = ""
    kind: str = ""
    """Repeats share it."""
    play: str = ""
    """Equal for a copy, and for a rerun that could not have come out otherwise."""
    solved: int = 0
    scored: int = 0
    turns: float | None = None
    cost: float | None = 0.0
    ended: int = 0
    planned: int = 0
    has_bank: bool = False
    state: State = "unread"
    why: str = ""


class Listed(NamedTuple):
    found: Found
    figures: Figures

    @property
    def in_sweep(self) -> tuple[str, str] | None:
        """If it is named as a sweep names its runs: its method's part, and its repeat's."""
        named = _REPEAT.fullmatch(self.found.path.name)
        return (named[1], named[2]) if named else None


class Pooled(NamedTuple):
    repeats: int = 0
    """Those that count: finished, and no copy of another."""
    rate: float | None = None
    interval: tuple[float, float] | None = None
    turns: float | None = None


def pooled(runs: Sequence[Figures]) -> Pooled:
    """As in a report. Until a run has finished, it is the mean so far, with no interval."""
    if not (scored := [run for run in runs if run.scored]):
        return Pooled()
    from engine.analysis.statistics import Estimate, wilson

    done = [*{run.play: run for run in scored if run.state == "done"}.values()]
    counts = [(run.solved, run.scored) for run in done or scored]
    interval = wilson(*counts[0]) if done else None
    if done[1:]:
        interval = Estimate.over_runs(counts).interval(lowest=0.0)
    turns = fmean(run.turns or 0 for run in done or scored)
    return Pooled(len(done), fmean(won / all for won, all in counts), interval, turns)


class Listing:
    """Its methods wait for the disk, and are for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[str, tuple[tuple[int, ...], Figures]] = {}
        self._open: dict[Path, Run] = {}
        """Runs that are being written, so that only their new events are read."""
        self._cache: Path | None = None
        self._unsaved = False

    def names(self) -> list[Listed]:
        """No file is read."""
        return [Listed(found, Figures()) for found in find_runs(self.folder)]

    def read(self, seconds: float) -> list[Listed]:
        """The newest first. Runs that there was no time for keep their old figures, if any."""
        self._cache = self._cache or self._load()
        runs = sorted(find_runs(self.folder), key=lambda run: run.created, reverse=True)
        listed, end, behind = [], monotonic() + seconds, False
        for found in runs:
            key = str(found.path)
            stamp, figures = self._known.get(key, ((), Figures()))
            if stamp != found.stamp and monotonic() > end:
                behind = True
            elif stamp != found.stamp:
                figures = self._figures(found.path)
                self._known[key] = found.stamp, figures
                self._unsaved |= figures.state == "done"
            if figures.state in ("paused", "stopped") and is_locked(found.path):
                figures = figures._replace(state="running", why="")
            else:
                self._open.pop(found.path, None)
            listed.append(Listed(found, figures))
        if self._unsaved and not behind:
            self._save(self._cache, runs)
        return listed

    def _figures(self, path: Path) -> Figures:
        from engine.store.run import Run

        try:
            run = self._open[path] = self._open.get(path) or Run(path)
            run.catch_up()
            return _figures_of(run)
        except (InputError, BankError, OSError) as error:
            return Figures(state="damaged", why=str(error))

    def _load(self) -> Path:
        name = digest(_CACHE_FORMAT, Figures._fields, ascii(self.folder.resolve()))
        file = user_cache_path("hexa-lab") / "listings" / f"{name}.json"
        with suppress(OSError, ValueError, TypeError):  # Then the runs are read again.
            rows = json.loads(file.read_bytes())
            self._known = {key: (tuple(stamp), Figures(*values)) for key, stamp, values in rows}
        return file

    def _save(self, file: Path, runs: Sequence[Found]) -> None:
        from skills.documents import write_whole

        known = ((key, *self._known[key]) for key in (str(run.path) for run in runs))
        self._unsaved = False
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, json.dumps([row for row in known if row[2].state == "done"]))


def _figures_of(run: "Run") -> Figures:
    from engine.analysis.repeats import own_method_key, play_of
    from engine.analysis.sources import source_of
    from engine.core.schedule import schedule

    source, state = source_of(run), run.state
    episodes = state.episodes.values()
    return Figures(
        level=run.settings.level,
        method=source.method or "",
        model=run.settings.model,
        agent=run.settings.agent,
        engine=run.settings.engine,
        shift=run.settings.shift,
        kind=digest(own_method_key(source)),
        play=digest(play_of(source)),
        solved=source.solved,
        scored=source.episodes,
        turns=source.charged_turns,
        cost=source.cost_usd,
        ended=sum(bool(each.end) and each.start.phase != "gate" for each in episodes),
        planned=sum(len(round.seeds) for round in schedule(run.settings)),
        has_bank=bool(run.bank().entries),
        state="done" if state.finished else "paused" if state.paused else "stopped",
        why=state.paused,
    )
