"""A run, served over MCP on standard input and output."""

import asyncio
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any, Literal

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import Field

from engine.agents.prompts import prompt, prompts_of
from engine.bridges.external import ExternalAgent
from engine.core.chat import ToolCall
from engine.core.errors import InputError
from engine.core.settings import EXTERNAL
from engine.core.task_set import TaskSet
from engine.core.tools import BadCall, Tool, bound, spec_of
from engine.core.values import Data, Value
from engine.launch.start import connected, run_to_end
from engine.loop.jobs import local_executor
from engine.store.run import Run
from engine.tasks.catalog import tasks_of
from engine.tasks.puzzles.grounding import rehearse
from engine.tasks.puzzles.recipe import Recipe


class _Edit(Value):
    op: Literal["add", "refine", "merge", "replace", "retire", "support"]
    targets: tuple[str, ...] = Field(default=(), description="Ids of entries in the bank.")
    episodes: tuple[str, ...] = Field(default=(), description="Ids of the episodes it rests on.")


class SkillEdit(_Edit):
    title: str = ""
    principle: str = ""
    when_to_apply: str = ""
    example: str = ""


class RecipeEdit(SkillEdit):
    recipe: Recipe | None = Field(default=None, description="Only where review_round offers it.")


class MistakeEdit(_Edit):
    description: str = ""
    why: str = ""
    fix: str = ""


async def next_episode(agent: ExternalAgent) -> str:
    """Get the next episode: its rules, its turn budget and the skills retrieved for it. It uses
    no turn, and says so if something else is due first."""
    return await agent.next_episode()


async def review_round(agent: ExternalAgent) -> str:
    """Get a finished round's episodes and the bank, to learn from. A round has up to two passes."""
    return await agent.review_round()


async def edit_bank(
    agent: ExternalAgent, skills: tuple[SkillEdit, ...] = (), mistakes: tuple[MistakeEdit, ...] = ()
) -> str:
    """End the pass that review_round showed, with your edits to the bank. None is an answer too."""
    edits = {"skills": skills, "mistakes": mistakes}
    return await agent.edit_bank({k: [e.model_dump() for e in each] for k, each in edits.items()})


async def _edit_with_recipes(
    agent: ExternalAgent,
    skills: tuple[RecipeEdit, ...] = (),
    mistakes: tuple[MistakeEdit, ...] = (),
) -> str:
    return await edit_bank(agent, skills, mistakes)


_edit_with_recipes.__name__, _edit_with_recipes.__doc__ = edit_bank.__name__, edit_bank.__doc__


async def serve(run: Run, changes: Data) -> None:
    """Until the client leaves. Every turn is in the log by then, so a restart goes on from it."""
    settings, agent, tasks = run.settings.changed(changes), ExternalAgent(run), tasks_of(run)
    with prompts_of(settings):
        server = _server_for(agent, tasks)
    with run.writing():
        async with connected(settings, run.state.spent) as caller:
            await caller.bring(EXTERNAL, agent)

            async def drive() -> None:
                try:
                    await run_to_end(run, changes, executor=local_executor(caller), tasks=tasks)
                except Exception as error:
                    agent.end(str(error))
                else:
                    agent.end()

            async with stdio_server() as (reading, writing):
                with redirect_stdout(sys.stderr):  # What a task prints is no message to the client.
                    driving = asyncio.create_task(drive())
                    try:
                        await server.run(reading, writing, server.create_initialization_options())
                    finally:
                        driving.cancel()
                        await asyncio.wait([driving])


def _server_for(agent: ExternalAgent, tasks: TaskSet) -> Server[Any]:
    settings = agent.run.settings
    evolves = settings.evolves and settings.evolver_model == EXTERNAL
    edit = _edit_with_recipes if tasks.recipes else edit_bank
    own: list[Tool] = [next_episode, review_round, edit] if evolves else [next_episode]
    level_tools = {tool.name: tool for tool in tasks.specs}
    if taken := [tool.__name__ for tool in own if tool.__name__ in level_tools]:
        raise InputError(f"Over MCP, {taken[0]} is a tool of the server's. Rename the task's.")
    rehearsal = [spec_of(rehearse)] if evolves and settings.rehearse else []
    one_at_a_time = asyncio.Lock()

    async def answer(call: ToolCall) -> tuple[str, bool]:
        if call.name in level_tools:
            return await agent.take_turn(call)
        if rehearsal and call.name == rehearse.__name__:
            return await agent.rehearse(call)
        return await bound(own, call)(agent), False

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
