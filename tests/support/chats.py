"""Small requests, and one call that puts them to a model."""

import asyncio
from contextlib import asynccontextmanager

from engine.core.chat import CallAnswer, ModelOptions, Request, ToolSpec, UserMessage
from engine.models.catalog import connect

LOOK = ToolSpec(name="look", description="Look.", parameters={"type": "object", "properties": {}})
DROP = ToolSpec(
    name="drop",
    description="Drop a ball.",
    parameters={
        "type": "object",
        "properties": {"x": {"type": "number", "minimum": -5, "maximum": 5}},
        "required": ["x"],
    },
)
HELLO = Request(system="Be brief.", messages=(UserMessage(text="Say hello."),))
PUZZLE = Request(system="Use tools.", messages=(UserMessage(text="Begin."),), tools=(LOOK, DROP))


def continued(request, reply, *, result="A green ball.", text=""):
    answers = tuple(CallAnswer(call=call, text=result) for call in reply.calls)
    messages = (*request.messages, reply, UserMessage(answers=answers, text=text))
    return request.model_copy(update={"messages": messages})


def unheard(kind, piece):
    pass


@asynccontextmanager
async def connected(name, **options):
    model = connect(name, ModelOptions(**options))
    try:
        yield model
    finally:
        await model.close()


def using(name, work, **options):
    async def run():
        async with connected(name, **options) as model:
            return await work(model)

    return asyncio.run(run())


def ask(name, request, listener=unheard, **options):
    return using(name, lambda model: model.reply(request, listener), **options)


def check(name, **options):
    return using(name, lambda model: model.check(), **options)
