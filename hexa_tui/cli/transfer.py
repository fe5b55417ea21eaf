"""hexa-lab bank transfer."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hexa_tui.cli.options import AsJson, NewBank
from hexa_tui.cli.output import say
from hexa_tui.cli.run_options import OF_A_MODEL, with_settings
from hexa_tui.expected import claim


@with_settings([*OF_A_MODEL, "evolver", "max_skills", "goal", "set", "variant"])
def transfer(
    banks: Annotated[list[Path], Argument(metavar="BANK...", help="Banks of other levels.")],
    to: Annotated[str, Option(metavar="LEVEL", help="The level to write a bank for.")],
    out: NewBank,
    given: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Have a language model write a bank for a level from the banks of others."""
    import asyncio

    from engine.agents import transfer as transferring
    from engine.core.events import Event
    from engine.launch.experiments import configure, marked_bank
    from engine.launch.start import connected
    from engine.launch.transfer import TransferJob, TransferLog, question_digest
    from engine.loop.jobs import unsteered
    from hexa_tui.cli.banks import show
    from hexa_tui.cli.headless import tell_of_wait
    from hexa_tui.render.results import spending
    from skills.files import save_bank

    model = given.pop("evolver") or given["model"]
    experiment = configure(given | {"level": to, "model": model})
    sources = [marked_bank(path) for path in banks]
    transferring.check_transfer(sources, experiment)
    claim(out)

    # Until the bank is written, its calls are logged beside it, so that a kill loses none.
    file = out.with_name(f".{out.name}.{question_digest(experiment, sources)}.jsonl")
    log = TransferLog(file)

    def record(event: Event) -> None:
        log.record(event)
        tell_of_wait(event)

    async def write() -> None:
        async with connected(experiment.settings, log.ledger.spent) as caller:
            job = TransferJob(experiment, tuple(sources), log.answers)
            try:
                bank = await job.do(caller, record, unsteered)
            finally:
                say(f"Used {spending(log.ledger.usage)}.")
        save_bank(log.billed(bank, experiment, banks), out)
        file.unlink()

    asyncio.run(write())
    show(out, as_json=as_json)
