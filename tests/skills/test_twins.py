import pytest

from skills.bank import Bank
from skills.edits import Edit, revise
from skills.entries import Skill
from skills.retrieval import Policy

REWARDS = dict.fromkeys("abcd", 1.0)


def write(title, *episodes, op="add", targets=(), id="", **more):
    content = {"title": title, "principle": "Because.", **more}
    return Edit(op=op, content=content, episodes=episodes, targets=targets, id=id)


def after(bank, *edits, author="evolver", protected=()):
    revision = revise(bank, edits, author, Policy(), REWARDS, protected)
    assert not revision.rejected
    return revision.bank


def sources(bank):
    return {id: "".join(sorted(entry.sources)) for id, entry in bank.entries.items()}


@pytest.fixture
def two():
    return after(Bank(), write("Don't aim high", "a"), write("Other", "b"))


@pytest.mark.parametrize("again", ["Don't aim high", " DON’T  aim,\nhigh!", "dont aim-high"])
def test_a_skill_that_is_added_again_is_one_entry_with_all_sources(two, again):
    bank = after(two, write(again, "c"), write(again, "d"))
    assert sources(bank) == {"s1": "acd", "s2": "b"} and bank.skills[0].title == "Don't aim high"
    assert bank.changes[0] == "add, folded into s1, which says the same: Don't aim high"


def test_a_mistake_twice_in_one_answer():
    same = {"op": "add", "kind": "mistake", "content": {"description": "Rushing"}}
    assert sources(after(Bank(), *(Edit(**same, episodes=(e,)) for e in "ab"))) == {"m1": "ab"}


@pytest.mark.parametrize(
    "titles",
    [("x = -1.5", "x = 1.5"), ("1.5", "15"), ("r < 1", "r > 1"), (".5", "5"), ("左", "右")],
)
def test_signs_and_numbers_tell_skills_apart(titles):
    assert len(after(Bank(), *(write(title, "a") for title in titles)).skills) == 2


def test_a_recipe_tells_skills_apart_but_its_notes_do_not():
    recipes = [{"dx": 1}, {"dx": 2}, {"dx": 1.0, "mirror": "", "evidence": {"won": 1}}]
    edits = (write("T", e, recipe=recipe) for e, recipe in zip("abc", recipes, strict=True))
    assert sources(after(Bank(), *edits)) == {"s1": "ac", "s2": "b"}


@pytest.mark.parametrize(
    ("op", "targets", "expected"),
    [
        ("refine", ("s3",), {"s1": "a", "s2": "bcd"}),
        ("merge", ("s1", "s3"), {"s2": "abcd"}),
        ("replace", ("s3",), {"s1": "a", "s2": "bd"}),
        ("replace", ("s2",), {"s1": "a", "s2": "bd", "s3": "c"}),
    ],
)
def test_no_edit_makes_a_twin(two, op, targets, expected):
    three = after(two, write("Third", "c"))
    assert sources(after(three, write("other", "d", op=op, targets=targets))) == expected


@pytest.mark.parametrize("op", ["pin", "mute", "refine"])
def test_what_a_person_chose_gains_the_sources_and_nothing_else(two, op):
    chosen = after(two, Edit(op=op, targets=("s2",)), author="person")
    bank = after(chosen, write("OTHER", "c"), protected={"s2"})
    cited = chosen.skills[1].model_copy(update={"sources": {"b": 1.0, "c": 1.0}})
    assert bank.skills == (two.skills[0], cited)


def test_a_person_who_writes_a_muted_skill_again_gets_it_back_in_their_words(two):
    muted = after(two, Edit(op="mute", targets=("s2",)), author="person")
    _, skill = after(muted, write("OTHER"), author="person").skills
    assert (skill.id, skill.title, skill.muted, [*skill.sources]) == ("s2", "OTHER", False, ["b"])


def test_a_later_edit_reaches_the_entry_that_its_target_became(two):
    support = Edit(op="support", targets=("s3",), episodes=("d",))
    assert sources(after(two, write("other", "c", id="s3"), support))["s2"] == "bcd"


def test_the_copies_in_an_older_bank_are_gathered():
    copies = [Skill(id=e, title="T", principle="Because.", sources={e: 1}) for e in "abc"]
    assert sources(after(Bank(skills=copies), write("T", "d"))) == {"a": "abcd"}


def test_a_transfer_may_repeat_a_source_but_not_itself(two):
    edits = [write("Other", targets=(id,)) for id in ("s1", "s2")]
    *_, new = bank = after(two, *edits, author="transfer").skills
    assert len(bank) == 3 and new.parents == ("s1", "s2")
