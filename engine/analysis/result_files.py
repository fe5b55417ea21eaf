"""Results that were made elsewhere: a CSV file with one episode a row."""

from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from engine.analysis.summary import UNKNOWN_CAUSE
from engine.analysis.tables import WHOLE_NUMBER, Columns, read_table
from engine.core.errors import InputError
from engine.core.values import Value
from levels.catalog import LEVELS

MAX_TURNS = 1000
MAX_LEVELS = 200
_COLUMNS = Columns(
    needed=("seed", "success", "iterations"),
    optional=("level", "variant"),
    synonyms={"solved": "success", "turns": "iterations"},
)
_WON, _LOST = ("1", "true", "yes"), ("0", "false", "no", "error")


class Played(Value):
    """A scored episode. A result file does not know its round, or of help."""

    seed: int
    variant: int
    solved: bool
    turns: int
    round: int | None = None
    assisted: bool | None = None
    error: str = ""
    score: float | None = None


def level_key(name: str) -> str:
    """The same for DownToEarth, Down-to-earth and down_to_earth."""
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold())) or name


def read_results(path: Path) -> dict[str | None, list[Played]]:
    """By level, which is None where the file names none, and in the order of the seeds."""
    table = read_table(path, _COLUMNS)
    levels = defaultdict[str | None, dict[tuple[int, int], Played]](dict)
    names = {level_key(name): name for name in LEVELS}
    for number, record in enumerate(table.records, 1):
        place = f"{path}, row {number} below the header"
        if "".join(record[len(table.names) :]).strip():
            raise InputError(f"{place}, has more cells than the header: check its separators.")
        cells = {name: cell.strip() for name, cell in zip(table.names, record, strict=False)}
        played = _played(cells, place)
        spelt = "_".join(cells.get("level", "").lower().replace("-", " ").split())
        scenes = levels[names.setdefault(level_key(spelt), spelt) or None]
        if (played.seed, played.variant) in scenes:
            raise InputError(f"{place}, repeats seed {played.seed}: give each run its own file.")
        scenes[played.seed, played.variant] = played
    if not levels:
        raise InputError(f"{path} has no results: give it one row an episode.")
    if len(levels) > MAX_LEVELS:
        raise InputError(f"{path} names over {MAX_LEVELS} levels: check its level column.")
    return {level: [scenes[key] for key in sorted(scenes)] for level, scenes in levels.items()}


def _played(cells: dict[str, str], place: str) -> Played:
    def refusal(name: str, wanted: str) -> InputError:
        return InputError(f"{place}: {name} is {cells.get(name, '')[:40]!r}; give {wanted}.")

    def whole(name: str) -> int:
        if match := WHOLE_NUMBER.fullmatch(cells.get(name, "")):
            return int(match[1])
        raise refusal(name, "a whole number, such as 12")

    seed, success = whole("seed"), cells.get("success", "").lower()
    error = UNKNOWN_CAUSE if success == "error" else ""
    turns = 0 if error and not cells.get("iterations") else whole("iterations")
    if number := WHOLE_NUMBER.fullmatch(success):
        success = number[1]
    if success not in (*_WON, *_LOST):
        raise refusal("success", "1 or 0, or the word error, which counts as a loss")
    if turns > MAX_TURNS:
        raise refusal("iterations", f"at most {MAX_TURNS:,}")
    variant = whole("variant") if cells.get("variant") else 0
    return Played(seed=seed, variant=variant, solved=success in _WON, turns=turns, error=error)
