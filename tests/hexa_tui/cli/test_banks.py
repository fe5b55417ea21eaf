import pytest

from tests.support.command import hexa_lab
from tests.support.runs import played, script


@pytest.fixture
def run(claude, tmp_path):
    claude.script = script()
    return played(tmp_path / "run", model="claude", turns=1).path


def changed(*words):
    return [change["id"] for change in hexa_lab("bank", "diff", *words, "--json").json]


def test_log_and_diff(run):
    assert "add s2: Skill of down_to_earth-6" in hexa_lab("bank", "log", run).out
    assert [each["version"] for each in hexa_lab("bank", "log", run, "--json").json] == [0, 1, 2, 3]
    assert changed(run) == changed(run, 2) == changed(run / "banks/v0002.toml", run) == ["s3", "m3"]
    assert changed(run, "v0", "v1") == ["s1", "m1"]
    assert "- title: Skill of down_to_earth-7" in hexa_lab("bank", "diff", run, 3, 2).out


def test_rollback_adds_a_version_and_loses_none(run):
    assert hexa_lab("bank", "rollback", run, 1).code == 0
    assert changed(run, 1, 4) == [] and changed(run, 3, 4) == ["s2", "s3", "m2", "m3"]
    bank = hexa_lab("bank", "show", run, "--json").json
    assert bank["curated"] and bank["seen"] == {"down_to_earth": "1,6-7"}
    for bad in ("9", "last"):
        assert hexa_lab("bank", "rollback", run, bad).code == 2
