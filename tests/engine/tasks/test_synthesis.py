import os
import re
import subprocess
import sys
from collections import Counter
from itertools import permutations, product
from random import Random

import pytest

from engine.analysis.summary import summarise
from engine.api import BadCall, InputError, Outcome, run_experiment
from engine.store.run import Run
from engine.tasks.synthesis import HEATS, TRAITS, VALUES, Laws, Synthesis

LABEL = re.compile(r"(\w+) \((\w+) (\w+) (\w+|\?)\)")


def labels(text):
    return {name: tuple(traits) for name, *traits in LABEL.findall(text)}


def look_around(task):
    """The target, the shelf and the turns that it took, from the tools' words alone."""
    opening = task.first_observation()
    names = list(labels(opening))
    answers = [task.inspect(", ".join(names[i : i + 4])) for i in range(0, len(names), 4)]
    target = tuple(re.match(r"Target: (.+?)\.", opening)[1].split())
    return target, labels(" ".join(answers)), len(answers)


def route(laws, shelf, target):
    """A shortest list of (base, additive), or None."""
    routes, queue = {each: [] for each in shelf}, list(shelf)
    for base in queue:
        for additive in shelf:
            if laws.blend(base, additive) and (made := laws.product(base, additive)) not in routes:
                routes[made] = [*routes[base], (base, additive)]
                if made == target:
                    return routes[made]
                queue.append(made)
    return None


class Solver:
    """It is given the laws."""

    def __init__(self, laws):
        self.laws = laws

    def choose(self, shelf, target):
        base, additive = route(self.laws, shelf, target)[0]
        return base, additive, self.laws.heat_for(base)

    def read(self, base, additive, heat, text):
        pass


class Chainer:
    """It knows no law, but reads the signs, bisects the heat and builds on its newest product."""

    def __init__(self, rng):
        self.rng, self.bond, self.blends, self.heats, self.done = rng, 0, {}, {}, set()

    def pair(self, base, additive):
        return frozenset((base[self.bond], additive[self.bond]))

    def choose(self, shelf, target):
        def promise(pair):
            blends = self.blends.get(self.pair(*pair), 0.5)
            return (
                blends > 0,
                pair not in self.done,
                shelf.index(pair[0]),
                blends,
                self.rng.random(),
            )

        base, additive = max(permutations(shelf, 2), key=promise)
        heats = self.heats.get(base, HEATS)
        return base, additive, heats[len(heats) // 2]

    def read(self, base, additive, heat, text):
        self.bond = next((i for i, it in enumerate(TRAITS) if f"{it}s clash" in text), self.bond)
        self.blends[self.pair(base, additive)] = "clash" not in text
        self.heats[base] = [it for it in self.heats.get(base, HEATS) if fits(it, heat, text)]
        if "made" in text:
            self.done.add((base, additive))


def fits(needed, used, text):
    excess = HEATS.index(used) - HEATS.index(needed)
    return (excess > 0, excess < 0) == ("too hot" in text, "too cold" in text)


class Inducer:
    """It is told the laws' shape and each trait's role, which no player is, but no table. It
    keeps all tables that fit the answers, and plays the move that most of a sample agree on."""

    def __init__(self, rng, laws):
        self.rng, self.bond = rng, laws.bond
        orders = [[(it[0], *rest) for rest in permutations(it[1:])] for it in VALUES]
        self.rings = orders[self.bond]
        self.cycles = [[dict(zip(o, o[1:] + o[:1], strict=True)) for o in it] for it in orders]
        self.heats = dict.fromkeys(laws.heats, HEATS)

    def guess(self):
        becomes = {k: v for it in self.cycles for k, v in self.rng.choice(it).items()}
        heats = {value: it[len(it) // 2] for value, it in self.heats.items()}
        return Laws(self.bond, self.rng.choice(self.rings), heats, becomes)

    def choose(self, shelf, target):
        votes = Counter()
        while votes.total() < 10:
            if found := route(laws := self.guess(), shelf, target):
                votes[found[0]] += 1
        base, additive = votes.most_common(1)[0][0]
        return base, additive, laws.heat_for(base)

    def read(self, base, additive, heat, text):
        blends = "clash" not in text
        self.rings = [
            it for it in self.rings if Laws(self.bond, it, {}, {}).blend(base, additive) == blends
        ]
        for value in self.heats.keys() & base:
            self.heats[value] = [it for it in self.heats[value] if fits(it, heat, text)]
        for made in labels(text.partition("made")[2]).values():
            for i, value in enumerate(made):
                parent = additive if i == self.bond else base
                self.cycles[i] = [it for it in self.cycles[i] if it[parent[i]] == value]


def play(task, player):
    target, shelf, turns = look_around(task)
    while True:
        names = {traits: name for name, traits in shelf.items()}
        base, additive, heat = player.choose(list(names), target)
        answer, turns = task.mix(names[base], names[additive], heat), turns + 1
        text = answer.text if isinstance(answer, Outcome) else answer
        player.read(base, additive, heat, text)
        if isinstance(answer, Outcome):
            return answer, turns
        shelf |= labels(text)


def win_rate(player_of, worlds=range(10), seeds=range(10, 30), **options):
    cases = list(product(worlds, seeds))
    return sum(play(Synthesis(s, w, **options), player_of(w))[0].won for w, s in cases) / len(cases)


def taught(world, episodes):
    """An Inducer that has only read the transcripts of a player who knew nothing."""
    inducer = Inducer(Random(world), Laws.of_world(world))

    class Watched(Chainer):
        def read(self, *seen):
            super().read(*seen)
            inducer.read(*seen)

    for seed in range(episodes):
        play(Synthesis(seed, world), Watched(Random(seed)))
    return inducer


def random_play(task, rng):
    answer = ""
    while not isinstance(answer, Outcome):
        yield (answer := task.mix(**task.random_call(rng).arguments))


def test_the_solver_wins_every_seed_in_six_turns():
    for world, seed in product(range(30), range(30)):
        outcome, turns = play(Synthesis(seed, world), Solver(Laws.of_world(world)))
        assert (outcome.won, outcome.score, turns) == (True, 1, 6)


@pytest.mark.parametrize(("steps", "shelf"), list(product((1, 2, 3, 4), (5, 12))))
def test_the_target_is_exactly_as_far_as_asked(steps, shelf):
    for world in range(20):
        task = Synthesis(world, world, steps=steps, shelf=shelf, flasks=steps)
        outcome, turns = play(task, Solver(Laws.of_world(world)))
        assert outcome.won and turns == steps + -(-shelf // 4)


def test_worlds_differ_and_so_do_seeds():
    assert len({repr(Laws.of_world(world)) for world in range(100)}) == 100
    assert len({Synthesis(seed).first_observation() for seed in range(100)}) == 100


def test_the_heats_of_another_world_are_of_no_use():
    def with_wrong_heats(world):
        laws = Laws.of_world(world)
        return Solver(Laws(laws.bond, laws.ring, Laws.of_world(world + 1).heats, laws.becomes))

    assert win_rate(with_wrong_heats) < 0.1


def test_a_clever_player_without_the_laws_seldom_wins():
    assert win_rate(lambda world: Chainer(Random(world))) < 0.15


def test_five_transcripts_teach_what_one_episode_cannot():
    fresh = win_rate(lambda world: taught(world, 0), seeds=range(10, 16))
    assert win_rate(lambda world: taught(world, 5), seeds=range(10, 16)) > 0.9
    assert fresh < 0.25


def test_random_wins_under_one_in_twenty(tmp_path):
    command = [
        "run",
        "synthesis",
        "--method",
        "random",
        "--seeds",
        "1-100",
        "--out",
        tmp_path / "r",
    ]
    subprocess.run([os.path.dirname(sys.executable) + "/hexa-lab", *command], check=True)  # noqa: PTH120
    summary = summarise(Run(tmp_path / "r"))
    assert summary.episodes == 100 and summary.solved < 5


def test_processes_agree():
    script = (
        "from random import Random; from engine.tasks.synthesis import Synthesis\n"
        "task, rng = Synthesis(3, 2, flasks=60), Random(0)\n"
        "for _ in range(40): print(task.mix(**task.random_call(rng).arguments), task.picture())"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "123"
    }
    assert len(printed) == 1 and b"made" in printed.pop()


def test_nothing_is_said_but_what_was_seen():
    label = r"\w{5} \(\w+ \w+ \w+\)"
    signs = r"(they blend|(colour|form|scent)s clash); base (too hot|too cold|heat right)"
    line = rf"{label} \+ {label}, \w+: (made {label}|no reaction \({signs}\))\. "
    line += r"(Flasks: \d+\.|No flasks left\.|That is the target!)"
    opening = r"Target: \w+ \w+ \w+\. Reactions needed: 4\. Flasks: 100\. Shelf: "
    opening += r"(\w{5} \(\w+ \w+ \?\)(, |\.)){12}"
    for world in range(10):
        task = Synthesis(1, world, shelf=12, flasks=100)
        assert re.fullmatch(opening, task.first_observation())
        assert len(task.first_observation()) < 400 and task.picture().count("?") == 12
        said = task.first_observation()
        for answer in random_play(task, Random(world)):
            text = answer.text if isinstance(answer, Outcome) else answer
            assert re.fullmatch(line, text)
            said += text
            picture = task.picture()
            for name, *traits in re.findall(r"(?<!\+)([A-Z]\w{4}) (\w+) +(\w+) +(\w+|\?)", picture):
                assert f"{name} ({' '.join(traits)})" in said
            assert len(rows := picture.splitlines()) <= 20 and max(map(len, rows)) <= 50


def test_the_prompt_is_the_same_in_every_world(tmp_path):
    prompts = set()

    def actor(view):
        prompts.add((view.rules, repr(view.tools)))
        return Synthesis(0).random_call(Random(0))

    for world in range(3):
        out = tmp_path / str(world)
        run_experiment("synthesis", actor, out, method="react", seeds="1", turns=1, variant=world)
    assert len(prompts) == 1


def test_credit_grows_along_the_route():
    task, solver = Synthesis(1), Solver(Laws.of_world(0))
    target, shelf, _ = look_around(task)
    for credit in (0.25, 0.5, 0.75):
        names = {traits: name for name, traits in shelf.items()}
        base, additive, heat = solver.choose(list(names), target)
        shelf |= labels(task.mix(names[base].upper(), f" {names[additive].lower()} ", heat))
        assert task.partial_credit() == credit


def test_a_bad_call_changes_nothing():
    task = Synthesis(1)
    names, before = list(labels(task.first_observation())), task.picture()
    for asked in ("", "nothing", f"{names[0]}, nothing", ",".join(names)):
        with pytest.raises(BadCall):
            task.inspect(asked)
    for additive in ("", "x" * 9999, names[0]):
        with pytest.raises(BadCall, match=r"^.{1,400}$"):
            task.mix(names[0], additive, "hot")
    assert task.picture() == before


@pytest.mark.parametrize("given", [{"steps": 0}, {"steps": 5}, {"shelf": 4}, {"flasks": 3}])
def test_options_that_cannot_work_are_refused(given, tmp_path):
    with pytest.raises(InputError, match=next(iter(given))):
        run_experiment("synthesis", out=tmp_path / "r", method="random", set=given)
