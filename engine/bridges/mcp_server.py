"""A run, served over MCP on standard input and output."""

import asyncio
from importlib.metadata import version
from typing import Any, Literal

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import Field

from engine.agents.prompts import prompt
from engine.agents.rehearsing import rehearse
from engine.bridges.outside import Desk
from engine.models.chat import ToolCall
from engine.runs.folder import Run
from engine.runs.jobs import local_crew
from engine.runs.launch import carry_on, connected
from engine.runs.settings import EXTERNAL
from engine.runs.tasks import puzzle_for
from engine.tools.recipe import Recipe
from engine.tools.tool import BadCall, bound, spec_of
from engine.values import Data, Value


class _Edit(Value):
    op: Literal["add", "refine", "merge", "replace", "retire", "support"]
    targets: tuple[str, ...] = Field(default=(), description="Ids of entries in the bank.")
    episodes: tuple[str, ...] = Field(default=(), description="Ids of the episodes it rests on.")


class SkillEdit(_Edit):
    title: str = ""
    principle: str = ""
    when_to_apply: str = ""
    example: str = ""
    recipe: Recipe | None = Field(default=None, description="Only where review_round offers it.")


class MistakeEdit(_Edit):
    description: str = ""
    why: str = ""
    fix: str = ""


async def next_episode(desk: Desk) -> str:
    """Get the next episode: its rules, its turn budget and the skills retrieved for it. It uses
    no turn, and says so if something else is due first."""
    return await desk.next_episode()


async def review_round(desk: Desk) -> str:
    """Get a finished round's episodes and the bank, to learn from. A round has up to two passes."""
    return await desk.review_round()


async def edit_bank(
    desk: Desk, skills: tuple[SkillEdit, ...] = (), mistakes: tuple[MistakeEdit, ...] = ()
) -> str:
    """End the pass that review_round showed, with your edits to the bank. None is an answer too."""
    edits = {"skills": skills, "mistakes": mistakes}
    return await desk.edit_bank({k: [e.model_dump() for e in each] for k, each in edits.items()})


async def serve(run: Run, changes: Data) -> None:
    """Until the client leaves. Every turn is in the log by then, so a restart goes on from it."""
    settings, desk = run.settings.changed(changes), Desk(run)
    with run.writing():
        async with connected(settings, run.state.spent) as caller:
            await caller.bring(EXTERNAL, desk)

            async def drive() -> None:
                try:
                    await carry_on(run, changes, crew=local_crew(caller))
                except Exception as error:
                    desk.end(str(error))
                else:
                    desk.end()

            driving, server = asyncio.create_task(drive()), _server_for(desk)
            try:
                async with stdio_server() as (reading, writing):
                    await server.run(reading, writing, server.create_initialization_options())
            finally:
                driving.cancel()
                await asyncio.wait([driving])


def _server_for(desk: Desk) -> Server[Any]:
    settings = desk.run.settings
    evolves = settings.evolves and settings.evolver_model == EXTERNAL
    own = [next_episode, review_round, edit_bank] if evolves else [next_episode]
    level_tools = {tool.name: tool for tool in puzzle_for(settings, settings.seeds[0]).tools}
    rehearsal = [spec_of(rehearse)] if evolves and settings.rehearse else []
    one_at_a_time = asyncio.Lock()

    async def answer(call: ToolCall) -> tuple[str, bool]:
        if call.name in level_tools:
            return await desk.take_turn(call)
        if rehearsal and call.name == rehearse.__name__:
            return await desk.rehearse(call)
        return await bound(own, call)(desk), False

    async def list_tools(*_: object) -> types.ListToolsResult:
        specs = [*map(spec_of, own), *rehearsal, *level_tools.values()]
        tools = [
            types.Tool(name=s.name, description=s.description, input_schema=s.parameters)
            for s in specs
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            async with one_at_a_time:
                text, failed = await answer(
                    ToolCall(name=params.name, arguments=params.arguments or {})
                )
        except BadCall as error:
            text, failed = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    return Server(
        "hexa-lab",
        version=version("hexa-lab"),
        instructions=prompt("outside"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
