import csv
import io
import shutil
from pathlib import Path

import pytest

from tests.support.command import hexa_lab
from tests.support.runs import played

ROWS = "seed,success,iterations\n6,1,3\n7,0,25\n"
NASTY = "=1+1 [bold]x|<img src=y>\x1b[31m.csv"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("r.csv").write_text(ROWS)


def test_json_has_each_runs_summary_and_null_where_a_file_cannot_know():
    summary = hexa_lab("run", "down_to_earth", "--seeds", "6-7", "--out", "a", "--json").json
    run, file = hexa_lab("report", "a", "r.csv", "--json").json["runs"]
    assert {key: run[key] for key in summary} == summary
    assert file.keys() == run.keys()
    assert (file["solve_rate"], file["mean_turns"]) == (0.5, 14)
    assert file["errors"] is file["rollouts"] is file["cost_usd"] is None


def test_names_stay_text():
    Path(NASTY).write_text(ROWS)
    shown = {
        format: hexa_lab("report", NASTY, "r.csv", "--format", format).out
        for format in ("terminal", "csv", "markdown", "html")
    }
    assert not any("\x1b" in text for text in shown.values())
    assert "[bold]x|<img src=y>" in shown["terminal"]
    assert next(csv.DictReader(io.StringIO(shown["csv"])))["run"].startswith("'=1+1")
    assert r"\[bold\]x\|\<img src=y\>" in shown["markdown"]
    assert "&lt;img src=y&gt;" in shown["html"] and "<img" not in shown["html"]


def test_the_suffix_chooses_the_format():
    assert hexa_lab("report", "r.csv", "--out", "new/page.HTML").code == 0
    page = Path("new/page.HTML").read_text()
    assert page.count("<figure>") == 2
    assert "<script" not in page and "://" not in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["r.csv", "--out", "./r.csv"], "one of the inputs"),
        (["r.csv", "--out", "run.toml"], "names no format"),
        (["r.csv", "--out", "r.md", "--format", "html"], "no name for html"),
        (["r.csv", "--json", "--format", "csv"], "disagree"),
        (["nowhere"], "does not exist"),
        (["."], "holds no run"),
    ],
)
def test_bad_input_changes_nothing(words, message):
    done = hexa_lab("report", *words)
    assert done.code == 2 and message in done.err
    assert [file.read_text() for file in Path().iterdir()] == [ROWS]


def test_many_runs_lead_with_methods_and_do_not_list_every_pair():
    played(Path("seed"))
    for number in range(30):
        header = shutil.copytree("seed", Path(f"sweep/{number}")) / "run.toml"
        text = header.read_text().replace("rng = 0", f"rng = {number}")
        header.write_text(text.replace("reward = true", "reward = false") if number % 2 else text)
    text = hexa_lab("report", "sweep", "--format", "markdown").out
    assert text.index("## Methods") < text.index("| hexa · built-in agent · reward off | 15 |")
    assert "reward (on against off)" in text and "435 pairs not shown" in text
    assert len(text.splitlines()) < 50
