"""Short runs, and scripts that make the loopback Claude act in them."""

import asyncio
import json

from engine.launch.experiments import configure
from engine.launch.start import create_run, run_to_end
from engine.store.run import Run
from engine.tasks.puzzles.puzzle import TRY
from tests.support.claude_answers import answer, call, default_script, text

SHORT = {"level": "down_to_earth", "warmup": "1", "seeds": "6-7", "round_size": 1, "turns": 2}
# Seed 45 is the paper's worked example, so a script can win it.
WORKED_EXAMPLE = {"x": 0.3, "y": 0.9, "radius": 1.5}


def new_run(path, **settings):
    return asyncio.run(fresh(path, **settings))


def played(path, **settings):
    return asyncio.run(finished(path, **settings))


def resumed(path, retry_errors=False, **changes):
    run = Run(path)
    asyncio.run(run_to_end(run, changes, retry_errors=retry_errors))
    return run


def bank_files(path):
    return {file.name: file.read_text() for file in sorted((path / "banks").glob("*.toml"))}


def schema_of(body):
    return body.get("output_config", {}).get("format", {}).get("schema")


def actor_requests(server):
    return [body for body in server.requests if not schema_of(body)]


def evolver_requests(server):
    return [body for body in server.requests if schema_of(body)]


def words_in(body):
    return json.dumps([body.get("system"), body["messages"]], ensure_ascii=False)


def citable(body):
    """The episodes that an Evolver's request lets it cite."""
    edit = schema_of(body)["properties"]["skills"]["items"]
    return edit["properties"]["episodes"]["items"]["enum"]


def script(actor=default_script, evolver=None):
    """`evolver` gives the JSON of an answer; by default, one lesson named after an episode."""

    def respond(body):
        if not schema_of(body):
            return actor(body)
        return answer(text(json.dumps((evolver or one_lesson)(body))))

    return respond


def one_lesson(body):
    episode = citable(body)[0]
    cited = {"op": "add", "episodes": [episode]}
    if "mistakes" in schema_of(body)["properties"]:
        return {"mistakes": [cited | {"description": f"Mistake of {episode}", "fix": "Vary."}]}
    return {"skills": [cited | {"title": f"Skill of {episode}", "principle": "Look first."}]}


def tries_the_worked_example(body):
    return answer(call(TRY, **WORKED_EXAMPLE))


async def fresh(path, **settings):
    """`new_run`, from inside an event loop."""
    return await create_run(configure(SHORT | settings), path)


async def finished(path, **settings):
    run = await fresh(path, **settings)
    await run_to_end(run)
    return run
