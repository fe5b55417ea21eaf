"""hexa-lab bank transfer."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hexa_tui.cli.options import AsJson, NewBank
from hexa_tui.cli.output import claim, say
from hexa_tui.cli.run_options import OF_A_MODEL, with_settings


@with_settings([*OF_A_MODEL, "evolver", "max_skills", "goal"])
def transfer(
    banks: Annotated[list[Path], Argument(metavar="BANK...", help="Banks of other levels.")],
    to: Annotated[str, Option(metavar="LEVEL", help="The level to write a bank for.")],
    out: NewBank,
    given: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Have a language model write a bank for a level from the banks of others."""
    import asyncio

    from engine.runs import transfer as transferring
    from engine.runs.folder import open_bank
    from engine.runs.launch import connected
    from engine.runs.settings import Settings
    from hexa_tui.cli.banks import show
    from hexa_tui.cli.headless import tell_of_wait
    from hexa_tui.render.results import spending
    from skills.files import save_bank

    model = given.pop("evolver") or given["model"]
    settings = Settings.of(given | {"level": to, "model": model})
    sources = [open_bank(path) for path in banks]
    transferring.check_transfer(sources, settings)
    claim(out)

    async def write() -> None:
        async with connected(settings) as caller:
            ask = partial(caller.ask, settings.model, None, tell_of_wait)
            try:
                limits = caller.limits[settings.model]
                save_bank(await transferring.transfer(sources, settings, ask, limits), out)
            finally:
                say(f"Used {spending(caller.used)}.")

    asyncio.run(write())
    show(out, as_json=as_json)
