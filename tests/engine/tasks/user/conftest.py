import sys

import pytest

from tests.support.user_tasks import halving_claude


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, claude):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    claude.script = halving_claude
