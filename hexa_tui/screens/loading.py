"""The lab's screens take up to a second to import, which no key should wait for."""

import asyncio
from importlib import import_module
from types import ModuleType


async def loaded(screen: str) -> ModuleType:
    return await asyncio.to_thread(import_module, f"hexa_tui.screens.{screen}")
