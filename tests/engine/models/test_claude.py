import json
import random

import pytest
from pydantic import BaseModel, Field

from engine.core.chat import CallAnswer, Limits, Reply, ToolCall, UserMessage
from engine.core.errors import LastingFault
from tests.support.chats import HELLO, PUZZLE, ask, check, continued, unheard, using
from tests.support.claude_answers import answer, call, text, thinking, written_call


def test_a_reply_is_streamed_and_its_blocks_go_back_untouched(claude):
    thought, words = "The ball is high, so it will fall.", "I will drop one beside it, at 1.5."
    claude.script = lambda body: answer(thinking(thought), text(words), call("drop", x=1.5))
    heard = []
    reply = ask("claude", PUZZLE, lambda *piece: heard.append(piece))
    assert (reply.thinking, reply.text, reply.stop) == (thought, words, "done")
    assert [(each.name, each.arguments) for each in reply.calls] == [("drop", {"x": 1.5})]
    assert len(heard) > 2
    assert "".join(piece for kind, piece in heard if kind == "text") == words
    assert "".join(piece for kind, piece in heard if kind == "thinking") == thought

    logged = Reply.model_validate_json(reply.model_dump_json())
    second = ask("claude", continued(PUZZLE, logged, text="A hint."))
    sent = claude.requests[-1]
    assert sent["messages"][1]["content"] == list(reply.raw)
    assert [block["type"] for block in sent["messages"][2]["content"]] == ["tool_result", "text"]
    assert sent["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}
    assert second.usage.cached_tokens == reply.usage.input_tokens


@pytest.mark.parametrize(
    ("reason", "stop"),
    [
        ("tool_use", "done"),
        ("end_turn", "done"),
        ("stop_sequence", "done"),
        ("max_tokens", "cut"),
        ("pause_turn", "cut"),
        ("not_yet_invented", "cut"),
        ("refusal", "refusal"),
        ("model_context_window_exceeded", "context_full"),
    ],
)
def test_only_a_finished_reply_has_calls(claude, reason, stop):
    claude.script = lambda body: answer(call("look"), stop=reason)
    reply = ask("claude", PUZZLE)
    assert (reply.stop, len(reply.calls)) == (stop, stop == "done")


def test_malformed_arguments_are_an_unparsed_reply(claude):
    claude.script = lambda body: answer(written_call("drop", '{"x": oops}'))
    reply = ask("claude", PUZZLE)
    assert (reply.stop, reply.calls) == ("unparsed", ())
    assert reply.usage.cost_usd > 0


AWKWARD = [
    answer(),
    answer(text(" \n")),
    answer(thinking("Only a thought.")),
    answer(thinking("Cut in mid-th", signed=False), stop="max_tokens"),
    answer(thinking("So."), written_call("drop", '{"x": 1.'), stop="max_tokens"),
    answer(written_call("drop", '{"x": oops}')),
    answer(thinking(""), text(""), call("look"), call("drop", x=1)),
    answer(text("日本語 " * 50), call("no_such_tool")),
]


@pytest.mark.parametrize("seed", range(4))
def test_any_history_is_accepted_and_stays_under_the_ceiling(claude, seed):
    rng = random.Random(seed)
    script = iter(rng.sample(AWKWARD * 2, k=len(AWKWARD) * 2))
    claude.script = lambda body: next(script)

    async def converse(model):
        await model.check()
        request = PUZZLE
        for _ in AWKWARD * 2:
            most, reply = model.ceiling(request), await model.reply(request, unheard)
            assert reply.usage.input_tokens <= most.input_tokens
            assert reply.usage.cost_usd <= most.cost_usd
            result, words = rng.choice(["", "Lost. " * 200]), rng.choice(["", " ", "Go on."])
            request = continued(request, reply, result=result, text=words)
            if rng.random() < 0.3:
                by_a_person = Reply(calls=(ToolCall(name="look"),) * 2)
                request = continued(request, by_a_person)

    using("claude", converse)
    assert not claude.rejected


def test_an_empty_error_and_an_empty_system_prompt_are_accepted(claude):
    look = ToolCall(name="look")
    failed = UserMessage(answers=(CallAnswer(call=look, text="", is_error=True),))
    messages = (UserMessage(), Reply(calls=(look,)), failed)
    assert ask("claude", PUZZLE.model_copy(update={"system": "", "messages": messages})).calls


def test_the_ceiling_of_a_long_conversation_is_close(claude):
    async def converse(model):
        request = PUZZLE
        for _ in range(20):
            request = continued(request, await model.reply(request, unheard), result="Lost. " * 200)
        return model.ceiling(request), (await model.reply(request, unheard)).usage

    most, used = using("claude", converse)
    assert used.input_tokens < most.input_tokens < 1.3 * used.input_tokens


def test_cached_tokens_are_priced_apart_and_an_unknown_price_is_none(claude):
    claude.script = lambda body: answer(
        text("Hi."),
        input_tokens=1000,
        cache_creation_input_tokens=2000,
        cache_read_input_tokens=10_000,
        output_tokens=100,
    )
    usage = ask("claude-sonnet-4-6", HELLO).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (13_000, 10_000, 100)
    assert usage.cost_usd == pytest.approx((1000 * 3 + 2000 * 3.75 + 10_000 * 0.3 + 100 * 15) / 1e6)
    assert ask("claude-unpriced", HELLO).usage == usage.model_copy(update={"cost_usd": None})


def test_a_structured_answer_is_asked_for_without_its_bounds(claude):
    class Verdict(BaseModel):
        score: int = Field(ge=0, le=5)
        notes: list[str] = Field(max_length=2)

    reply = ask("claude", HELLO.model_copy(update={"answer_schema": Verdict.model_json_schema()}))
    assert json.loads(reply.text) == {"score": 1, "notes": []}


@pytest.mark.parametrize(
    ("model", "think", "sent"),
    [
        ("claude", None, {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-5-5", False, {"type": "between_tools"}),
        ("claude-sonnet-4-6", True, {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-4-6", False, {"type": "disabled"}),
        ("claude-haiku-4-5", None, None),
        ("claude-haiku-4-5", True, {"type": "enabled", "budget_tokens": 8000}),
    ],
)
def test_thinking_is_asked_for_as_the_model_accepts_it(claude, model, think, sent):
    ask(model, HELLO, think=think)
    assert claude.requests[0].get("thinking") == sent


@pytest.mark.parametrize(
    ("model", "options", "fix"),
    [
        ("claude-sonnet-5-6", {"think": False}, "Leave out --no-think"),
        ("claude", {"temperature": 0.0}, "Leave out --temperature"),
        ("claude", {"effort": "xhigh"}, "Give --effort low, medium, high, max"),
        ("claude-haiku-4-5", {"effort": "low"}, "Leave out --effort"),
        ("claude-opus-5-6", {"think": False}, "Leave out --no-think"),
        ("claude-haiku-4-5", {"think": True, "reply_tokens": 500}, "Raise --reply-tokens"),
        ("claude", {"window": 2_000_000}, "Lower --window"),
        ("claude", {"reply_tokens": 100_000}, "Lower --reply-tokens"),
        ("claude", {"window": 1000, "reply_tokens": 1000}, "raise --window"),
        ("claude-sonet-9", {}, "no model claude-sonet-9"),
    ],
)
def test_check_refuses_what_cannot_work(claude, model, options, fix):
    with pytest.raises(LastingFault, match=fix):
        check(model, **options)


@pytest.mark.parametrize("describes_models", [True, False])
def test_check_spends_nothing_and_needs_no_models_endpoint(claude, describes_models):
    claude.describes_models = describes_models
    assert check("claude") == Limits(window=200_000, reply=16_000)
    assert not claude.requests
    assert ask("claude", PUZZLE).calls
