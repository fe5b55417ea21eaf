import json
from itertools import count

import pytest

from tests.support.claude_answers import TOO_LONG, answer, call, default_script, text
from tests.support.command import hexa_lab
from tests.support.runs import WORKED_EXAMPLE, played, tries_the_worked_example

ONE_SEED = {"level": "catapult", "model": "claude", "seeds": "45"}


def exported(run, *options):
    file = run.path.with_name(f"out{len(options)}.jsonl")
    assert hexa_lab("export", run.path, "--out", file, *options).code == 0
    chats = [json.loads(line) for line in file.read_text().splitlines()]
    for messages in (chat["messages"] for chat in chats):
        asked = [each["id"] for message in messages for each in message.get("tool_calls", ())]
        assert asked == [each["tool_call_id"] for each in messages if each["role"] == "tool"]
        assert len(asked) == len({*asked})
    return chats


def test_it_is_the_conversation_that_was_sent(tmp_path, claude):
    two_calls = answer(call("get_level_state"), call("get_contact_log"))
    replies = iter([answer(text("Hm")), two_calls, tries_the_worked_example(None)])
    claude.script = lambda body: next(replies)
    [chat] = exported(played(tmp_path / "run", **ONE_SEED, method="react", turns=3))
    sent = claude.requests[-1]
    told = [
        block.get("text") or block["content"]
        for message in sent["messages"]
        if message["role"] == "user"
        for block in message["content"]
    ]
    ours = [each["content"] for each in chat["messages"] if each["role"] != "assistant"]
    assert ours[:-1] == [sent["system"], *told] and ours[-1].startswith("Won")
    assert [t["function"]["name"] for t in chat["tools"]] == [t["name"] for t in sent["tools"]]
    facts = {"reward": 1, "outcome": "won", "seed": 45, "assisted": False, "curated": False}
    assert facts.items() <= chat.items()


def test_reflexion_is_three_conversations(tmp_path, claude):
    asked = count()
    claude.script = lambda body: (default_script, tries_the_worked_example)[next(asked) == 2](body)
    run = played(tmp_path / "run", **ONE_SEED, method="reflexion", turns=2)
    chats = exported(run)
    assert [(chat["part"], chat["outcome"]) for chat in chats] == [
        ("first_trial", "lost"),
        ("reflection", "won"),
        ("second_trial", "won"),
    ]
    firsts = [body["messages"][0]["content"][0]["text"] for body in claude.requests]
    assert [chat["messages"][1]["content"] for chat in chats] == firsts
    assert exported(run, "--won-only") == chats[1:]


def test_a_direct_answer_stays_text(tmp_path, claude):
    claude.script = lambda body: answer(text(json.dumps(WORKED_EXAMPLE)))
    [chat] = exported(played(tmp_path / "run", **ONE_SEED, method="direct"))
    assert chat["messages"][2:] == [{"role": "assistant", "content": json.dumps(WORKED_EXAMPLE)}]
    assert chat["outcome"] == "won" and "response_format" in chat


LOOK = answer(call("get_level_state"))
NO = answer(text("No"), stop="refusal")


@pytest.mark.parametrize(
    ("replies", "roles", "cause"),
    [
        ([NO], "assistant", "refused"),
        ([answer(text("No"), call("get_level_state"), stop="refusal")], "assistant", "refused"),
        ([LOOK, NO], "assistant tool assistant", "refused"),
        ([LOOK, TOO_LONG], "assistant tool", "window"),
        ([TOO_LONG], "assistant", "window"),
    ],
)
def test_an_error_is_exported_as_a_loss(tmp_path, claude, replies, roles, cause):
    claude.script = lambda body: replies[len(claude.requests) - 1]
    run = played(tmp_path / "run", **ONE_SEED, method="react")
    [chat] = exported(run)
    assert (chat["outcome"], chat["reward"]) == ("lost", -0.75) and cause in chat["error"]
    assert [each["role"] for each in chat["messages"]] == ["system", "user", *roles.split()]
    assert exported(run, "--won-only") == []


def test_no_trial_follows_a_refused_reflection(tmp_path, claude):
    claude.script = lambda body: NO if len(claude.requests) > 1 else LOOK
    chats = exported(played(tmp_path / "run", **ONE_SEED, method="reflexion", turns=2))
    assert [(chat["part"], chat["outcome"]) for chat in chats] == [
        ("first_trial", "lost"),
        ("reflection", "lost"),
    ]


def test_test_seeds_are_exported_only_when_asked(tmp_path):
    run = played(tmp_path / "run", test_seeds="20-21")
    assert [chat["seed"] for chat in exported(run)] == [1, 6, 7]
    assert [chat["seed"] for chat in exported(run, "--test-seeds")] == [1, 6, 7, 20, 21]
    said = hexa_lab("export", run.path, "--out", tmp_path / "again.jsonl").err
    assert "2 test seeds" in said and "--test-seeds" in said


def test_a_frozen_bank_collects_episodes(tmp_path):
    run = played(
        tmp_path / "eval", method="offline", bank=str(played(tmp_path / "a").path), seeds=9
    )
    assert [chat["seed"] for chat in exported(run)] == [9]


def test_the_gate_is_left_out_and_nothing_is_overwritten(tmp_path):
    run = played(tmp_path / "run", gate=True, gate_size=1, seeds="6")
    assert any(each.start.phase == "gate" for each in run.state.episodes.values())
    assert [(chat["phase"], chat["seed"]) for chat in exported(run)] == [
        ("warmup", 1),
        ("scored", 6),
    ]
    assert hexa_lab("export", run.path, "--out", tmp_path / "out0.jsonl").code == 2
