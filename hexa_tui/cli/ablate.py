"""hexa-lab bank ablate."""

from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any

from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from engine.core.errors import InputError
from hexa_tui.cli import output
from hexa_tui.cli.options import AsJson, BankPath
from hexa_tui.cli.output import print_json, say
from hexa_tui.cli.run_options import WHEN_FROZEN, with_settings
from hexa_tui.render.text import one_line

_FIRST_SEED, _SEEDS = 2001, 40


@with_settings(name for name in WHEN_FROZEN if name not in ("seeds", "jobs"))
def ablate(
    bank: BankPath,
    given: dict[str, Any],
    level: Annotated[str | None, Argument(metavar="[LEVEL]", show_default="the bank's")] = None,
    seeds: Annotated[
        str | None, Option(help="The seeds to play.", show_default=f"{_SEEDS} unseen ones")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder of its runs.")] = None,
    jobs: Annotated[int | None, Option(min=1, max=64, show_default="every core")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Spend without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Play unseen seeds with and without each entry, and report what each is worth."""
    from engine.core.events import Ablated
    from engine.launch.experiments import configure
    from engine.store.run import Run, copy_in, fresh_folder, open_bank, read_header
    from engine.sweeps.ablation import plan_ablation
    from engine.tasks.catalog import FAMILIES
    from hexa_tui.cli.sweep import approved, carry_out, tell_the_rest
    from hexa_tui.render.banks import effects

    opened = open_bank(bank)
    if not level and bank.is_dir() and (kept := read_header(bank).level):
        if kept.source and opened.level.partition(":")[0] not in FAMILIES:
            raise InputError(f"This would run the code of {kept.source}. Give that as LEVEL.")
        if not kept.source:
            level, given["goal"] = str(copy_in(bank, kept)), given["goal"] or kept.goal
    if not (level := level or opened.level):
        raise InputError(f"{bank} names no level. Give one: hexa-lab bank ablate BANK LEVEL.")
    seen = {seed for seeds in opened.seen.values() for seed in seeds}
    given |= {"level": level, "method": "offline", "bank": str(bank)}
    candidates = configure(given).tasks.seeds or count(_FIRST_SEED)
    unseen = [*islice((seed for seed in candidates if seed not in seen), _SEEDS)]
    if not (seeds or unseen):
        raise InputError(f"{level} has no seed that is new to this bank. Give a larger bundle.")
    experiment = configure(given | {"seeds": seeds or unseen})
    ablation = plan_ablation(experiment, out or fresh_folder("ablation"))
    standing = approved(ablation.plan, yes)
    ablation.write_banks()
    say(f"The runs are in {ablation.plan.folder}. To go on after a pause, give that as --out.")
    tell_the_rest(carry_out(ablation.plan, standing, jobs))
    worth = ablation.worth()
    if as_json:
        entries = [{"id": id, **each.model_dump()} for id, each in worth.items()]
        print_json({"entries": entries, "left_out": ablation.left_out})
    else:
        table = Table("Entry", "Solve rate", "Turns", "Verdict", box=None, pad_edge=False)
        table.caption = "With the entry less without it, and 95% intervals. Verdicts use Holm."
        for id, each in worth.items():
            name = Text(one_line(f"{id} {opened.entries[id].heading}"))
            table.add_row(name, *effects(each), each.verdict)
        output.out.print(table)
    if bank.is_dir():
        try:
            with (run := Run(bank)).writing():
                model = ablation.plan.runs[0].settings.model
                run.record(Ablated(version=opened.version, model=model, worth=worth))
        except (InputError, OSError) as error:
            say(f"The lab will not show this, as it could not go into the run: {error}")
