"""A tool call as a person types it: `guess 50`, `50`, free text, or name=value pairs."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from engine.core.chat import ToolCall, ToolSpec
from engine.core.errors import InputError, advice
from engine.core.values import Data

_WORD = re.compile(r"""(?:(\w+)=)?(?:"([^"]*)"|'([^']*)'|([^\s,]+))""")
_YES_NO = {"yes": True, "true": True, "no": False, "false": False}


def typed_call(line: str, tools: Sequence[ToolSpec], known: Data | None = None) -> ToolCall:
    """`known` gives the arguments that need not be typed."""
    tool, rest = tool_in(line, tools)
    if tool is None:
        head, names = line.split()[0], [each.name for each in tools]
        raise InputError(f"There is no tool {head[:40]!r}; {advice(head, names)}.")
    schemas = tool.parameters["properties"]
    arguments = {name: value for name, value in (known or {}).items() if name in schemas}
    if len(schemas) == 1 and _kinds(tool, schemas[name := next(iter(schemas))]) == {"string"}:
        typed = {name: [rest.removeprefix(f"{name}=")]} if rest else {}
    else:
        typed = _words_by_name(tool, rest, arguments)
    arguments |= {name: _value(tool, schemas[name], words) for name, words in typed.items()}
    if missing := [name for name in _required(tool) if name not in arguments]:
        raise InputError(f"Give {' and '.join(missing)}: {usage(tool)}")
    return ToolCall(name=tool.name, arguments=arguments)


def tool_in(line: str, tools: Sequence[ToolSpec]) -> tuple[ToolSpec | None, str]:
    """The tool, by its name or by a start that only it has, and what follows."""
    head, _, rest = line.strip().partition(" ")
    head = head.lower().replace("-", "_")
    found = [tool for tool in tools if tool.name.lower() == head]
    if len(tools) == 1 and not found:
        return tools[0], line.strip()
    found = found or [tool for tool in tools if tool.name.lower().startswith(head)]
    return found[0] if len(found) == 1 else None, rest.strip()


def usage(tool: ToolSpec) -> str:
    parts = [tool.name]
    for name, schema in tool.parameters["properties"].items():
        part = "|".join(_choices(tool, schema)) or name.upper()
        part += "…" * ("array" in _kinds(tool, schema))
        parts.append(part if name in _required(tool) else f"[{name}={part}]")
    return " ".join(parts)


def completed(line: str, tools: Sequence[ToolSpec], seen: Iterable[str]) -> str | None:
    """The line with its last word finished: a tool, a choice, a word `seen`, or a parameter."""
    start = re.split(r"[\s,=]", line)[-1]
    words = [] if " " in line else [tool.name for tool in tools]
    tool, _ = tool_in(line, tools)
    if tool and (" " in line or len(tools) == 1):
        schemas = tool.parameters["properties"]
        words += [choice for schema in schemas.values() for choice in _choices(tool, schema)]
        words += [*seen, *(f"{name}=" for name in schemas)]
    longer = (word for word in words if start and word.lower().startswith(start.lower()))
    return next((line[: -len(start)] + word for word in longer), None)


def _words_by_name(tool: ToolSpec, text: str, known: Data) -> dict[str, list[str]]:
    """Words with no name fill the parameters in order. A list or a last text takes any more."""
    schemas, loose = tool.parameters["properties"], list[str]()
    named: dict[str, list[str]] = {}
    taker = loose
    for name, word in _words(text):
        if name and name not in schemas:
            raise InputError(f"There is no parameter {name[:40]!r}: {usage(tool)}")
        if name:
            named[name] = [word]
            taker = named[name] if "array" in _kinds(tool, schemas[name]) else loose
        else:
            taker.append(word)
    free = [name for name in schemas if name not in named]
    if len(loose) < len({*free} & {*_required(tool)}):
        free = [name for name in free if name not in known]
    while free and loose:
        name = free.pop(0)
        kinds, taken = _kinds(tool, schemas[name]), 1
        if "array" in kinds and not loose[0].startswith("["):
            taken = max(len(loose) - len({*free} & {*_required(tool)}), 1)
        elif kinds == {"string"} and not (free or _choices(tool, schemas[name])):
            taken = len(loose)
        named[name], loose = loose[:taken], loose[taken:]
    if loose:
        raise InputError(f"{loose[0][:40]!r} is one too many: {usage(tool)}")
    return named


def _words(text: str) -> Iterator[tuple[str | None, str]]:
    """Each with its name, if it has one. Quoted text and JSON are one word."""
    at = 0
    while found := _WORD.search(text, at):
        word, at = found[found.lastindex or 0], found.end()
        if found[4] and word[0] in "[{":
            with suppress(ValueError, RecursionError):
                at = json.JSONDecoder().raw_decode(text, found.start(4))[1]
                word = text[found.start(4) : at]
        yield found[1], word


def _value(tool: ToolSpec, schema: Data, words: list[str]) -> object:
    """What fits no type stays text, for the tool's own check to refuse."""
    kinds, text = _kinds(tool, schema), " ".join(words)
    if kinds == {"string"}:
        return text
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), list) or "array" not in kinds:
            return value
    if "array" in kinds:
        item: Data = next((form["items"] for form in _forms(tool, schema) if "items" in form), {})
        return [_value(tool, item, [word.strip("[]")]) for word in words]
    for kind, read in (("integer", int), ("number", float)):
        if kind in kinds:
            with suppress(ValueError):
                return read(text.replace("−", "-"))
    return _YES_NO.get(text.lower(), text) if "boolean" in kinds else text


def _forms(tool: ToolSpec, schema: Data) -> list[Data]:
    """The schema's alternatives, with references looked up."""
    if "$ref" in schema:
        return [tool.parameters["$defs"][schema["$ref"].rpartition("/")[2]]]
    return [form for each in schema.get("anyOf", ()) for form in _forms(tool, each)] or [schema]


def _kinds(tool: ToolSpec, schema: Data) -> set[str]:
    return {str(form.get("type")) for form in _forms(tool, schema)} - {"null"}


def _choices(tool: ToolSpec, schema: Data) -> list[str]:
    return [str(choice) for form in _forms(tool, schema) for choice in form.get("enum", ())]


def _required(tool: ToolSpec) -> list[str]:
    return list(tool.parameters.get("required", ()))
