"""Results that were made elsewhere: a CSV file with one episode a row."""

from collections import defaultdict
from pathlib import Path

from engine.analysis.tables import WHOLE_NUMBER, Columns, read_table
from engine.errors import InputError
from engine.values import Value

MAX_TURNS = 1000
MAX_LEVELS = 200
_COLUMNS = Columns(
    needed=("seed", "success", "iterations"),
    optional=("level", "variant"),
    synonyms={"solved": "success", "turns": "iterations"},
)
_WON, _LOST = ("1", "true", "yes"), ("0", "false", "no")


class Played(Value):
    """A scored episode. A result file does not know the last two."""

    seed: int
    variant: int
    solved: bool
    turns: int
    round: int | None = None
    assisted: bool | None = None


def read_results(path: Path) -> dict[str | None, list[Played]]:
    """By level, which is None where the file names none, and in the order of the seeds."""
    table = read_table(path, _COLUMNS)
    levels = defaultdict[str | None, dict[tuple[int, int], Played]](dict)
    for number, record in enumerate(table.records, 1):
        place = f"{path}, row {number} below the header"
        if "".join(record[len(table.names) :]).strip():
            raise InputError(f"{place}, has more cells than the header: check its separators.")
        cells = {name: cell.strip() for name, cell in zip(table.names, record, strict=False)}
        played = _played(cells, place)
        scenes = levels["_".join(cells.get("level", "").lower().replace("-", " ").split()) or None]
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

    seed, turns, success = whole("seed"), whole("iterations"), cells.get("success", "").lower()
    if number := WHOLE_NUMBER.fullmatch(success):
        success = number[1]
    if success not in (*_WON, *_LOST):
        raise refusal("success", "1 or 0, and leave out an episode that ended in an error")
    if turns > MAX_TURNS:
        raise refusal("iterations", f"at most {MAX_TURNS:,}")
    variant = whole("variant") if cells.get("variant") else 0
    return Played(seed=seed, variant=variant, solved=success in _WON, turns=turns)
