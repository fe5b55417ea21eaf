"""Users' tasks, written out as files, and agents that play them."""

import json
import re
from pathlib import Path
from textwrap import dedent, indent

from engine.api import ToolCall
from engine.store.run import Run
from tests.support.claude_answers import answer, call, text
from tests.support.command import hexa_lab
from tests.support.runs import one_lesson, schema_of

LOCK = Path(__file__).parents[2] / "examples/tasks/lock.py"
HEAD = """\
import asyncio, os, random, sys, time
from dataclasses import dataclass, field
from typing import Literal
from engine.api import BadCall, Outcome, Task, ToolCall, ToolResult, tool

def note(word):
    with open(os.path.join(os.path.dirname(__file__), "notes"), "a") as file:
        print(word, file=file)
"""


def lock(more="", name="lock.py"):
    """The example in the present folder, with more methods, which may replace its own."""
    Path(name).write_text(HEAD + LOCK.read_text() + "\n" + indent(dedent(more), "    "))
    return name


def notes():
    return Path("notes").read_text().split() if Path("notes").exists() else []


def halving(told):
    low, high = 0, 99
    for word in re.findall(r"Too (low|high)", told):
        middle = (low + high) // 2
        low, high = (middle + 1, high) if word == "low" else (low, middle - 1)
    return (low + high) // 2


def halver(view):
    number = halving(" ".join(each.result.text for each in view.history))
    return ToolCall(name="guess", arguments={"number": number})


def halving_claude(body):
    if schema := schema_of(body):
        if "number" in schema["properties"]:
            return answer(text('{"number": 50}'))
        cites = schema["properties"]["skills"]["items"]["properties"]
        if "episodes" in cites:
            return answer(text(json.dumps(one_lesson(body))))
        skill = {"op": "add", "title": "Halve", "principle": "Keep halving."}
        targets = {"targets": cites["targets"]["items"]["enum"]}
        return answer(text(json.dumps({"skills": [skill | targets]})))
    if not body.get("tools"):
        return answer(text("Halve the range."))
    return answer(call("guess", number=halving(json.dumps(body["messages"][1:]))))


def run(task, *words, out="run", seeds="6", method="react", turns=7):
    model = () if method == "random" else ("--model", "claude")
    short = ("--method", method, "--seeds", seeds, "--warmup", 1, "--turns", turns)
    return hexa_lab("run", task, *model, *short, "--out", out, "--json", *words)


def told(path="run"):
    episodes = Run(Path(path)).state.episodes
    return {id: [result.text for result in each.results] for id, each in episodes.items()}


def said(done):
    return " ".join(done.err.split())
