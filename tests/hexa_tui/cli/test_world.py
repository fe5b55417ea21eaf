import csv
import io
import json
import sys

import pytest

from engine.analysis import tables
from hexa_tui.cli.main import main
from levels.catalog import LEVELS

CLEAN = "seed,x,y,radius\n45,0.3,0.9,1.5\n45,-4.5,4,0.2\n"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["hexa-lab", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def batch(run, tmp_path):
    def batch(content, *words):
        path = tmp_path / "batch.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run("simulate", "catapult", "--batch", path, "--jobs", 1, *words)

    return batch


def rows_of(result):
    assert result[0] == 0
    return list(csv.DictReader(io.StringIO(result[1])))


def test_levels(run):
    assert all(name in run("levels")[1] for name in LEVELS)
    listed = [each for each in json.loads(run("levels", "--json")[1]) if each["goal"]]
    assert [level["name"] for level in listed] == list(LEVELS)
    assert all("simulate_action" in level["tools"] for level in listed)


def test_show(run):
    text = run("show", "Catapult", "--seed", 45, "--glyphs", "ascii")[1]
    assert text.isascii() and "black_ball" in text
    assert "black_ball" not in run("show", "catapult", "--no-names")[1]
    shown = json.loads(run("show", "catapult", "--seed", 45, "--variant", 2, "--json")[1])
    assert (shown["variant"], shown["goal"]) == (2, ["green_ball", "blue_ball"])
    assert shown["objects"]["ledge"]["angle"] == LEVELS["catapult"].scene(45, 2)["ledge"].angle


def test_simulate_agrees_with_a_batch(run, batch):
    rows = rows_of(batch(CLEAN))
    assert [row["solved"] for row in rows] == ["1", "0"]
    for row in rows:
        at = row["x"], row["y"], row["radius"]
        one = json.loads(run("simulate", "catapult", "--seed", 45, "--at", *at, "--json")[1])
        assert (one["solved"], one["steps"]) == (row["solved"] == "1", int(row["steps"]))
    assert [row["solved"] for row in json.loads(batch(CLEAN, "--json")[1])] == [True, False]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--at 0 0 2", "radius"),
        ("--at nan 0 1", "finite"),
        ("", "either"),
        ("--at 0 0 1 --batch a.csv", "either"),
        ("--seed 1 --batch a.csv", "--seed"),
        ("--batch absent.csv", "Cannot read"),
    ],
)
def test_bad_input_gets_one_message(run, words, cause):
    code, out, err = run("simulate", "catapult", *words.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("45", "45.0").replace("-", "−"),
        "My tries\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    ],
)
def test_files_as_people_save_them(batch, saved):
    assert batch(saved) == batch(CLEAN)


def test_bad_rows_are_explained_and_the_output_runs_again(batch):
    first = batch(
        "Seed,X,Y,Radius,note\n45,0,0,9\n45,1_0,0,1\n1.000,0,3,1\n99999999999,0,3,1\n"
        "45,0,3,0,9,1,5\n45,0.3,0.9,1.5,=1+1\n45,-4.5,4,0.2,\x1b@home\n"
    )
    rows = rows_of(first)
    assert [row["solved"] for row in rows] == ["", "", "", "", "", "1", "0"]
    for row, cause in zip(rows, ("radius", "'1_0'", "'1.000'", "range", "7 cells"), strict=False):
        assert cause in row["error"]
    assert (rows[5]["note"], rows[6]["note"], rows[6]["X"]) == ("'=1+1", "'@home", "-4.5")
    again = batch(first[1])
    assert again[1].splitlines()[0] == "Seed,X,Y,Radius,note,solved,steps,error"
    assert [row | {"error": ""} for row in rows_of(again)] == [row | {"error": ""} for row in rows]


def test_a_rows_variant_overrides_the_option(batch):
    text = "seed,variant,x,y,radius\n45,0,0.3,0.9,1.5\n45,,0.3,0.9,1.5\n"
    named, unnamed = rows_of(batch(text, "--variant", 3))
    assert named["solved"] == "1" and unnamed["steps"] != named["steps"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column named seed"),
        ("seed;x;y\n", "no column named radius:"),
        ("seed,x,X,y,radius\n", "more than one"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN + '45,"0,0,1\n45,0,3,1\n', "quotation"),
        (CLEAN + "1,0,0,1\n" * tables.MAX_ROWS, "100,000 rows"),
    ],
    ids=range(6),
)
def test_unusable_files_are_refused(batch, content, cause):
    code, out, err = batch(content)
    assert (code, out) == (2, "") and cause in err
