"""A person picks one of the Actor's tools, and gives it the arguments that the ghost cannot."""

from collections.abc import Sequence
from typing import Any

from textual.app import App

from engine.core.chat import ToolCall, ToolSpec
from engine.core.errors import InputError
from engine.core.values import Data
from hexa_tui.widgets.dialogs import Ask, Choose
from levels.placement import Placement


async def choose_call(
    app: App[Any], tools: Sequence[ToolSpec], ghost: Placement | None
) -> ToolCall | None:
    labels = [f"{tool.name}: {tool.description}" for tool in tools]
    index = await app.push_screen_wait(Choose("Each call takes a turn", labels))
    if index is None:
        return None
    tool, known = tools[index], ghost._asdict() if ghost else {}
    arguments: Data = {}
    for name, schema in tool.parameters["properties"].items():

        def take(text: str, name: str = name, schema: Data = schema) -> None:
            arguments[name] = _value(text, schema)

        if name in known:
            arguments[name] = known[name]
        else:
            await app.push_screen_wait(Ask(name, schema.get("description", ""), take))
        if name not in arguments:
            return None
    return ToolCall(name=tool.name, arguments=arguments)


def _value(text: str, schema: Data) -> object:
    try:
        match schema.get("type"):
            case "integer":
                return int(text)
            case "number":
                return float(text)
    except ValueError:
        raise InputError(f"Give a {'whole ' * (schema['type'] == 'integer')}number.") from None
    return text.replace(",", " ").split() if schema.get("type") == "array" else text
