"""Every example in the docs is run, page by page and in order, in an empty folder.

Commands run as typed, but small: on a few seeds and turns, with the loopback Claude for every
model, and on local workers in place of a cluster. Python examples run whole.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from engine.core.settings import Settings
from engine.launch import experiments
from tests.support.command import PROGRAM, hexa_lab
from tests.support.runs import citable, schema_of, script
from tests.support.terminal import Terminal

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MORE_OPTIONS = {"sweep": ["--yes"], "map": ["--resolution", 8]}
OTHER_PROGRAMS = {"make", "pip", "export", "ollama", "dask"}
"""They install or start things, which the fixtures have seen to."""


def blocks_of(page):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in found if language != "text"]


@pytest.fixture
def small(monkeypatch, claude):
    """Every command gets its experiment from `configure`, so it is shrunk there."""

    def shrunk(given):
        whole = Settings.of(given)
        most = 9 if whole.bank else 2  # An ablation refuses too few for any verdict.
        fewer = {name: getattr(whole, name)[:most] for name in ("seeds", "test_seeds")}
        fewer["warmup"] = whole.warmup[:1]
        turns = 2 if whole.language_models else 3
        less = {"turns": min(whole.turns, turns), "rehearse": min(whole.rehearse, 100)}
        return whole.model_copy(update=fewer | less)

    def answer(body):
        if "skills" not in (fields := schema_of(body)["properties"]):
            return {"x": -4.5, "y": 4.5, "radius": 0.2}
        cites = fields["skills"]["items"]["properties"]
        source = (
            {"episodes": citable(body)}
            if "episodes" in cites
            else {"targets": cites["targets"]["items"]["enum"]}
        )
        return {"skills": [{"op": "add", "title": "Look", "principle": "Then leap."} | source]}

    claude.script = script(evolver=answer)
    monkeypatch.setattr(experiments, "Settings", SimpleNamespace(of=shrunk))


def run_command(line):
    line = re.sub(r"(ollama|openai):\S+", "claude", re.sub(r"--scheduler \S+", "", line))
    line = re.sub(r"^OPENAI_BASE_URL=\S+ ", "", line)
    program, *words = shlex.split(line, comments=True) or ["make"]
    if program in OTHER_PROGRAMS:
        return
    assert program == "hexa-lab", line
    words = [str(each) for word in words for each in (Path().glob(word) if "*" in word else [word])]
    if not words or words[0] in ("watch", "play"):
        with Terminal(PROGRAM, *words) as terminal:
            terminal.read_until(lambda: b"Quit" in terminal.output)
        return
    done = hexa_lab(*words, *MORE_OPTIONS.get(words[0], ()))
    assert done.code == 0, f"{line}\n{done.err}"


# Those of training.md need PyTorch, and are run in tests/training.
WITH_EXAMPLES = [page for page in PAGES if blocks_of(page) and page.name != "training.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for shipped in ("sweeps", "examples"):
        (tmp_path / shipped).symlink_to(ROOT / shipped)
    for language, text in blocks_of(page):
        if language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run_command(line)
        elif language == "python":
            file = name[1] if (name := re.match(r"# (\S+\.py)\n", text)) else "example.py"
            Path(file).write_text(text, encoding="utf-8")
            done = subprocess.run([sys.executable, file], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        elif language == "json":
            server = json.loads(text)["mcpServers"]["hexa-lab"]
            subprocess.run([PROGRAM, *server["args"]], stdin=subprocess.DEVNULL, check=True)
        else:
            name = re.match(r"# (\S+)\n", text)
            assert name, f"A {language!r} block in {page.name} is no command, program or named file"
            Path(name[1]).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(
        r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8")) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ]
