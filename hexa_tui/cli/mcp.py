"""hexa-lab mcp."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from engine.errors import InputError
from hexa_tui.cli.options import LevelName
from hexa_tui.cli.output import say
from hexa_tui.cli.run_options import ON_RESUME, OPTIONS, with_settings

if TYPE_CHECKING:
    from engine.runs.folder import Run


@with_settings(name for name in OPTIONS if name not in ("model", "jobs"))
def mcp(
    level: LevelName,
    out: Annotated[Path, Option(metavar="RUN", help="The run's folder, to make or to resume.")],
    given: dict[str, Any],
) -> None:
    """Serve a run over MCP, with the client's agent as its Actor and its Evolver."""
    import asyncio

    if find_spec("mcp") is None:
        raise InputError("This needs the MCP SDK: in hexa-lab's folder, pip install '.[mcp]'.")
    from engine.bridges.mcp_server import serve

    run = _made_or_found(out.expanduser(), given | {"level": level})
    say(f"Serving {run.path.absolute()} on standard input. Follow it with `hexa-lab watch`.")
    asyncio.run(serve(run, {name: given.get(name) for name in ON_RESUME}))


def _made_or_found(out: Path, given: dict[str, Any]) -> "Run":
    """A client starts the server with the same words each time, and must find the same run."""
    from engine.runs.folder import SETTINGS_FILE, Run
    from engine.runs.launch import prepared
    from engine.runs.prospects import check_prospects
    from engine.runs.settings import EXTERNAL, Settings
    from engine.runs.tasks import level_name

    wanted = Settings.of(given | {"model": EXTERNAL})
    if wanted.rules.play != "tools":
        raise InputError(
            f"{wanted.method} cannot be held to over MCP, where the agent keeps its tools and its "
            "conversation. Choose another --method."
        )
    if not (out / SETTINGS_FILE).exists():
        settings, bank = prepared(wanted, outside=True)
        check_prospects(settings, bank)
        return Run.create(out, settings, bank)
    run = Run(out)
    named = {name for name, value in given.items() if value is not None} - {
        *ON_RESUME,
        "level",
        "goal",
    }
    differing = [n for n in (*named, "model") if getattr(wanted, n) != getattr(run.settings, n)]
    if (level_name(wanted), wanted.level_mark) != (run.settings.level, run.settings.level_mark):
        differing.append("level")
    if differing:
        raise InputError(
            f"{out} holds a run with another {' and '.join(sorted(differing))}. Leave that as it "
            "was, or choose another --out."
        )
    return run
