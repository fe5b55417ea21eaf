"""Short sweeps, and what came of them."""

import json
import re

from engine.store.run import Run
from tests.support.claude_answers import answer, text
from tests.support.command import hexa_lab
from tests.support.runs import bank_files, schema_of, script

SHORT = """
[defaults]
levels = ["down_to_earth"]
warmup = "1"
seeds = "6-7"
turns = 2
"""
PAID = SHORT + 'models = "claude"\nreply_tokens = 1000\n[entries.a]\nrepeats = 2\n'
TRANSFER = PAID.replace("repeats = 2", "") + '[entries.b]\nlevel = "catapult"\ntransfer_from = "a"'
CHAIN = """
[defaults]
levels = ["down_to_earth", "cliffhanger"]
warmup = "1-2"
seeds = "6-11"
turns = 8
repeats = 2
[entries.test]
bank_from = "train"
seeds = "20-22"
[entries.train]
"""


def sweep(folder, text, *words, out="out"):
    file = folder / "sweep.toml"
    file.write_text(text)
    return hexa_lab("sweep", file, "--out", folder / out, *words)


def runs_in(folder):
    return {file.parent.name: Run(file.parent) for file in sorted(folder.glob("*/run.toml"))}


def outcome(folder):
    """Every turn and every bank."""
    return {
        name: ({id: (e.turns, e.end) for id, e in run.state.episodes.items()}, bank_files(run.path))
        for name, run in runs_in(folder).items()
    }


def cost(folder):
    return sum(run.state.usage.cost_usd for run in runs_in(folder).values())


def with_transfers(body):
    """A script for the loopback Claude that can also answer a transfer."""
    if source := re.search(r"down_to_earth/\w+", str(schema_of(body))):
        skill = {"op": "add", "title": "Nudge", "principle": "Be gentle.", "targets": [source[0]]}
        return answer(text(json.dumps({"skills": [skill]})))
    return script()(body)
