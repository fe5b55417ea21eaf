"""The commands of docs/training.md, as typed but small, and with the tiny model."""

import re
import shlex
from pathlib import Path

from tests.support.command import hexa_lab

PAGE = Path(__file__).parents[2] / "docs" / "training.md"


def test_examples(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"(?m)^hexa-lab (.*)", PAGE.read_text(encoding="utf-8")):
        line = re.sub(r"hf:Qwen\S+", tiny, line)
        line = re.sub(r"--seeds (\d+)-\d+", lambda m: f"--seeds {m[1]}-{int(m[1]) + 1}", line)
        if line.startswith("train"):
            line += " --steps 1 --group 2 --test-seeds 51"
        if "hf:" in line:
            line += " --turns 1 --reply-tokens 4"
        done = hexa_lab(*shlex.split(line.replace("51-100", "51")))
        assert done.code == 0, f"{line}\n{done.err}"
    assert "hybrid (sft, grpo)" in Path("figure.html").read_text(encoding="utf-8")
