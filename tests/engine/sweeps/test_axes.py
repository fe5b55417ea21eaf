from pathlib import Path

import pytest

from tests.support.level_files import GOAL, scene_file
from tests.support.sweeps import SHORT, runs_in, sweep

REACT = "[entries.a]\nmethod = 'react'\n"
TRAIN = "[entries.a]\ntop_skills = [2, 4]\n[entries.b]\nseeds = 9\n"


def plan(folder, entries):
    done = sweep(folder, SHORT + entries, "--plan", "--json")
    assert done.code == 0, done.err
    return done.json


def names(folder, entries):
    return [Path(run["run"]).name for run in plan(folder, entries)["runs"]]


@pytest.mark.parametrize(
    ("key", "written", "values"),
    [
        ("shift", "['gravity=0.5', 'density=1.5']", ["gravity=0.5", "density=1.5"]),
        ("shift", "['', {density = 2, gravity = 0.5}]", ["", "gravity=0.5,density=2"]),
        ("top_skills", "[2, 4, 6]", [2, 4, 6]),
        ("interventions", "[true, false]", [True, False]),
        ("evolver", "['builtin', 'ollama:a/b']", ["builtin", "ollama:a/b"]),
        ("rng", "[5, 0]", [5, 0]),
        ("seeds", "['6-10', '11-15']", ["6-10", "11-15"]),
        ("test_seeds", "[[20, 21], []]", ["20-21", ""]),
    ],
)
def test_a_list_is_an_axis(tmp_path, key, written, values):
    made = plan(tmp_path, f"{REACT}{key} = {written}")
    assert [run["settings"][key] for run in made["runs"]] == values
    assert [run["axes"] for run in made["runs"]] == [{key: value} for value in values]
    assert made["axes"] == {"a": {key: values}}


@pytest.mark.parametrize(
    "line", ["seeds = [6, 7, 8]", "warmup = []", "shift = ['gravity=0.5']", "seeds = ['6-9']"]
)
def test_with_no_axis_a_run_has_its_plain_name(tmp_path, line):
    assert names(tmp_path, REACT + line) == ["a-down_to_earth-react-builtin-r0"]


def test_a_goal_is_one_value_and_goals_are_an_axis(tmp_path):
    entry = f"{REACT}level = '{scene_file(tmp_path / 'mine.toml')}'\ngoal = "
    goal = list(GOAL)
    assert len(names(tmp_path, f"{entry}{goal}")) == 1
    assert len(names(tmp_path, f"{entry}{[goal, goal[::-1]]}")) == 2


def test_names_are_readable_short_and_do_not_depend_on_order(tmp_path):
    first = names(tmp_path, REACT + "turns = [2, 3]\nshift = ['gravity=.50', '']")
    assert first[0] == "a-down_to_earth-react-builtin-shift=gravity=0.5-turns=2-r0"
    more = names(tmp_path, REACT + "shift = ['', {gravity = 0.5}]\nturns = [4, 3, 2]")
    assert {*first} < {*more}
    long = "x" * 100
    odd = ["ollama:a/b", "ollama:a_b", "ollama:A_b", f"ollama:{long}1", f"ollama:{long}2"]
    made = names(tmp_path, f"[entries.{'e' * 40}]\nmodel = 'ollama:{long}'\nevolver = {odd}")
    assert len({name.lower() for name in made}) == 5 and max(map(len, made)) < 200


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        (REACT + "turns = []", "turns is an empty list"),
        (REACT + "turns = [2, 3, 2]", "turns lists 2 twice"),
        (REACT + "shift = ['gravity=0.5', {gravity = 0.50}]", "lists gravity=0.5 twice"),
        (REACT + "rng = [0, 2]\nrepeats = 3", "at least 3 apart"),
        (REACT + "repeats = [1, 2]", "repeats cannot be an axis"),
        (REACT + "turns = [2, 0]", "entry 'a': turns"),
        ("max_cost = [1, 2]\n" + REACT, "max_cost cannot be an axis"),
        (REACT + "".join(f"{k} = {[*range(1, 400)]}\n" for k in ("rng", "turns")), "5,000 runs"),
        (TRAIN + "bank_from = 'a'", "each value of top_skills"),
        (TRAIN + "bank_from = 'a'\ntop_skills = [2, 6]", "no run with top_skills = 6"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_list_is_refused(tmp_path, entries, said):
    done = sweep(tmp_path, SHORT + entries)
    assert done.code == 2 and said in done.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "rest",
    [
        "bank_from = 'a'\ntop_skills = [4, 2]\nshift = ['', 'gravity=2']",
        "bank_from = 'a'\ntop_skills = 4",
        "transfer_from = 'a'\ntop_skills = [4, 2]\nlevel = 'catapult'\nevolver = 'claude'",
    ],
)
def test_a_source_is_matched_on_its_axes(tmp_path, rest):
    runs = plan(tmp_path, "repeats = 2\n" + TRAIN + rest)["runs"][4:]
    assert runs and [run["sources"] for run in runs] == [
        [f"a-down_to_earth-hexa-builtin-top_skills={r['settings']['top_skills']}-r{r['repeat']}"]
        for r in runs
    ]


def test_axes_are_played_and_a_longer_list_resumes(tmp_path):
    text = SHORT + "[entries.a]\n[entries.b]\nrehearse = 20\n[entries.c]\nseeds = 9\n"
    text += "bank_from = ['a', 'b']\nturns = [1, 2]"
    done = sweep(tmp_path, text, "--jobs", 1)
    assert done.code == 0 and "turns: 1 | 2" in done.err and "bank_from: a | b" in done.err
    run = runs_in(tmp_path / "out")["c-down_to_earth-offline-builtin-bank_from=b-turns=1-r0"]
    assert run.settings.turns == 1 and Path(run.settings.bank).name.startswith("b-")
    again = sweep(tmp_path, text.replace("[1, 2]", "[3, 2, 1]"), "--plan", "--json").json["runs"]
    assert [run["axes"]["turns"] for run in again if not run["finished"]] == [3, 3]


def test_banks_are_found_beside_the_file(tmp_path):
    (tmp_path / "mine.toml").write_text('[[skills]]\nid = "p1"\ntitle = "T"\nprinciple = "P"\n')
    runs = plan(tmp_path, "[entries.a]\nmodel = 'claude'\nbank = ['', 'mine.toml']")["runs"]
    assert [run["settings"]["bank"] for run in runs] == ["", str(tmp_path / "mine.toml")]
    assert runs[1]["run"].endswith("-bank=mine.toml-r0")


@pytest.mark.parametrize(
    ("entries", "named"),
    [
        ("[entries.a]\nmethods = ['hexa', 'react']\nrepeats = 2", "a"),
        ("[entries.a]\ntop_skills = [2, 4]", "a"),
        ("[entries.a]\nrepeats = 3\n[entries.b]\nmethod = 'react'", "b"),
        ("[entries.a]\nmethods = ['hexa', 'react']\nrng = [0, 1, 2]", ""),
        ("repeats = 3\n[entries.a]\n[entries.b]\nbank_from = 'a'\nseeds = 9", ""),
        ("[entries.a]\nlevels = ['catapult', 'cliffhanger']", ""),
    ],
)
def test_the_plan_names_methods_that_cannot_be_tested(tmp_path, entries, named):
    notes = plan(tmp_path, entries)["notes"]
    assert [f"methods of {named} cannot" in note for note in notes] == [True] * bool(named)
    shown = sweep(tmp_path, SHORT + entries, "--plan").out
    assert ("fewer than 3 repeats" in shown) == bool(named)
