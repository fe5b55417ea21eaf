"""The SDK's own client plays through a real subprocess."""

import os
import re
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from engine.store.run import Run
from tests.support.command import PROGRAM, hexa_lab
from tests.support.lab import awaited
from tests.support.runs import WORKED_EXAMPLE

MISS = {"x": -4.5, "y": 4.0, "radius": 0.2}
TWO_ROUNDS = ["--method", "online-evolving", "--seeds", "45,6", "--round-size", "1", "--turns", "3"]


@asynccontextmanager
async def agent_of(out, *options):
    words = ["mcp", "catapult", "--out", str(out), *options]
    async with Client(
        StdioServerParameters(command=str(PROGRAM), args=words, env=dict(os.environ))
    ) as client:

        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result.content
            return result.content[0].text

        call.tools = [tool.name for tool in (await client.list_tools()).tools]
        yield call


def lesson(episode, **more):
    return {
        "op": "add",
        "title": "Heavy on the arm",
        "principle": "P",
        "episodes": [episode],
    } | more


@awaited
async def test_two_rounds_with_a_restart(tmp_path):
    out = tmp_path / "run"
    async with agent_of(out, *TWO_ROUNDS) as call:
        assert {"next_episode", "edit_bank", "trace_green_ball"} <= {*call.tools}
        assert "No turn was used" in await call("simulate_action", fails=True, **MISS)
        briefing = await call("next_episode")
        assert "You have 3 turns" in briefing and not re.search(r"0\.3\b|0\.9\b", briefing)
        assert "Turns left: 2" in await call("simulate_action", fails=True, x=0, y=0)
        assert Run(out).is_written_elsewhere()
    async with agent_of(out, *TWO_ROUNDS) as call:
        assert "1. simulate_action(x=0, y=0)" in await call("next_episode")
        assert "The episode is won" in await call("simulate_action", **WORKED_EXAMPLE)
        assert "review_round" in await call("next_episode")
        assert "catapult-45: won" in await call("review_round")
        assert "no episode e9" in await call("edit_bank", fails=True, skills=[lesson("e9")])
        mistake = {"op": "add", "description": "Too light", "episodes": ["catapult-6"]}
        assert "skills only" in await call("edit_bank", fails=True, mistakes=[mistake])
        assert "accepted: 1" in await call("edit_bank", skills=[lesson("catapult-45")])
        assert "Heavy on the arm" in await call("next_episode")
        assert "The episode is lost" in await call("finish", **MISS)
        for edits in ({}, {"mistakes": [mistake]}):
            await call("review_round")
            await call("edit_bank", **edits)
        assert "finished: 1 of 2" in await call("next_episode")
    assert [entry.heading for entry in Run(out).bank().entries.values()] == [
        "Heavy on the arm",
        "Too light",
    ]
    [summary] = hexa_lab("report", out, "--json").json["runs"]
    assert summary["external"] and [each["turns"] for each in summary["results"]] == [2, 1]
    assert "may remember more" in " ".join(hexa_lab("report", out).out.split())
    assert "another turns" in hexa_lab("mcp", "catapult", "--out", out, "--turns", 9).err


@awaited
async def test_the_agent_can_rehearse(tmp_path):
    recipe = {"anchor": "gray_ball", "dx": -3.5, "dy": 3.0, "radius": 0.1}
    options = ["--method", "online-evolving", "--seeds", "45", "--rehearse", "5"]
    async with agent_of(tmp_path / "run", *options) as call:
        await call("next_episode")
        await call("finish", **WORKED_EXAMPLE)
        await call("review_round")
        assert "won 0 of 1" in await call("rehearse", **recipe)
        edits = [lesson("catapult-45", recipe=recipe)]
        assert "not kept" in await call("edit_bank", fails=True, skills=edits)
        await call("edit_bank", skills=[lesson("catapult-45")])
        assert "finished" in await call("next_episode")


def test_an_external_run_is_played_only_from_outside(tmp_path):
    assert "hexa-lab mcp" in hexa_lab("run", "catapult", "--model", "external").err
    assert hexa_lab("mcp", "catapult", "--out", tmp_path, "--method", "direct").code == 2
