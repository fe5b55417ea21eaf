"""Driving the lab with real key presses."""

import asyncio
import inspect
from functools import wraps


def awaited(test):
    """Lets pytest run an async test."""

    @wraps(test)
    def synchronous(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 120))

    synchronous.__signature__ = inspect.signature(test)
    del synchronous.__wrapped__
    return synchronous


async def until(pilot, condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
    await pilot.pause()


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def sees(pilot, words):
    try:
        await until(pilot, lambda: words in screen_text(pilot.app))
    except TimeoutError:
        raise AssertionError(
            f"{words!r} is not on this screen:\n{screen_text(pilot.app)}"
        ) from None
