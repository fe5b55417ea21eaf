"""What an ablation found, as text."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from engine.core.events import Ablated, Worth
from hexa_tui.render.text import one_line
from skills.bank import Bank

_COLOURS = {"helps": "green", "harms": "red", "unclear": "dim"}
_QUESTIONS = {
    "In the bank": "the bank with it, less the bank without it",
    "Alone": "it alone, less no entry",
}


def effects(worth: Worth) -> tuple[str, str]:
    """On the solve rate, and on the turns."""

    def effect(form: str, mean: float, interval: tuple[float, float]) -> str:
        return f"{mean:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"

    return (
        effect("+z.0%", worth.solve_rate, worth.solve_rate_interval),
        effect("+z.1f", worth.turns, worth.turns_interval),
    )


def measures(ablation: Ablated | None, id: str) -> dict[str, Worth]:
    both = (ablation.worth, ablation.alone) if ablation else ({}, {})
    return {name: found[id] for name, found in zip(_QUESTIONS, both, strict=True) if id in found}


def verdict_of(ablation: Ablated | None, id: str) -> tuple[str, str] | None:
    """The clear one, if any, and its mark: that in the bank comes before that alone."""
    for name, worth in measures(ablation, id).items():
        if (verdict := worth.verdict) != "unclear":
            return verdict, {"helps": "▲", "harms": "▼"}[verdict] if name == "Alone" else verdict
    return None


def ablation_answer(ablation: Ablated, bank: Bank) -> str:
    needed, useful = (
        [id for id, worth in _best_first(found) if worth.verdict == "helps"]
        for found in (ablation.worth, ablation.alone)
    )
    harmful = [id for id, worth in ablation.worth.items() if worth.verdict == "harms"]
    said = []
    if needed:
        said.append(f"The bank does clearly worse without {' or '.join(needed)}.")
    else:
        said.append("The bank does not clearly need any one entry.")
    if useful:
        best, worth = useful[0], ablation.alone[useful[0]]
        said.append(
            f"Alone, {best} ({bank.entries[best].heading}) is worth the most: "
            f"{100 * worth.solve_rate:+z.0f} points and {worth.turns:+z.1f} turns."
        )
        said.append(f"{len(useful)} of {len(ablation.alone)} skills clearly help alone.")
    elif ablation.alone:
        said.append("No skill clearly helps alone.")
    said += [f"It does clearly better without {' or '.join(harmful)}."] * bool(harmful)
    return one_line(" ".join(said))


def ablation_view(ablation: Ablated, bank: Bank) -> Group:
    """The answer comes last, where a terminal stops."""
    tables: list[Table | Text] = []
    for (name, meaning), found in zip(
        _QUESTIONS.items(), (ablation.worth, ablation.alone), strict=True
    ):
        table = Table(box=None, pad_edge=False, title=f"{name}: {meaning}", title_justify="left")
        table.add_column("Entry", overflow="fold")
        for heading in ("Solve rate", "Turns", "Verdict"):
            table.add_column(heading, no_wrap=True)
        for id, worth in _best_first(found):
            entry = Text(one_line(f"{id} {bank.entries[id].heading}"))
            table.add_row(entry, *effects(worth), Text(worth.verdict, _COLOURS[worth.verdict]))
        tables += [table, Text()] if found else []
    note = Text("With 95% intervals. Verdicts have Holm's correction within each table.", "dim")
    return Group(*tables, note, Text(ablation_answer(ablation, bank), "bold"))


def _best_first(found: dict[str, Worth]) -> list[tuple[str, Worth]]:
    return sorted(found.items(), key=lambda each: (-each[1].solve_rate, each[1].turns))
