"""A run's episodes as OpenAI-style conversations with rewards, for fine-tuning."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.agents.actors import request_for
from engine.agents.prompts import prompts_of
from engine.core.chat import Reply, Request, UserMessage
from engine.core.episode import Episode, Turn
from engine.core.values import Data
from engine.store.state import RunState
from skills.rewards import reward


def chats_of(state: RunState) -> Iterator[Data]:
    """One for each conversation that the Actor had, in the order of the schedule."""
    in_order = sorted(state.episodes.values(), key=lambda each: (each.start.round, each.start.seed))
    for episode in in_order:
        start = episode.start
        if not episode.end or start.phase == "gate" or start.imported:
            continue
        facts: Data = {
            "reward": episode.reward,
            "outcome": episode.outcome,
            "level": state.settings.level,
            "seed": start.seed,
            "variant": start.variant,
            "phase": start.phase,
            "model": state.settings.model,
            "assisted": episode.assisted,
            "curated": start.curated,
        }
        if episode.outcome == "error":
            lost = reward(False, len(episode.turns))
            facts |= {"reward": lost, "outcome": "lost", "error": episode.end.error}
        with prompts_of(state.settings):
            chats = list(_conversations(episode))
        for chat in chats:
            # Where a person took every turn, there is nothing of the Actor's to learn from.
            if any(message["role"] == "assistant" for message in chat["messages"]):
                yield chat | {key: value for key, value in facts.items() if key not in chat}


def _conversations(episode: Episode) -> Iterator[Data]:
    if reflection := episode.reflection:
        first = episode.turns[: reflection.turn]
        alone = Episode(episode.start.model_copy(update={"trials": 1}), hints=episode.hints)
        lost = {"reward": reward(False, len(first)), "outcome": "lost"}
        yield _chat(_through(alone, first), "first_trial") | lost
        messages = (UserMessage(text=reflection.question), reflection.reply, UserMessage())
        yield _chat(Request(system=episode.start.system, messages=messages), "reflection")
    if episode.trial:  # A reflection can end in an error, and then no trial follows it.
        yield _chat(_through(episode, episode.turns), "second_trial" if reflection else "episode")


def _through(episode: Episode, turns: list[Turn]) -> Request:
    """Up to the answer to the last of these turns, with no hint that came too late for it."""
    last = turns[-1]
    hints = episode.hints[: last.hints]
    if last.result is None:  # An error ended the episode, so its calls never ran.
        turns = [*turns[:-1], replace(last, reply=last.reply.model_copy(update={"calls": ()}))]
    return request_for(Episode(episode.start, turns, hints, episode.reflection))


def _chat(request: Request, part: str) -> Data:
    *sent, last = request.messages
    assert isinstance(last, UserMessage)
    if len(sent) > 2 and _is_silence(sent[-1]):
        sent.pop()  # It stays only where the conversation would have no reply at all.
    elif request.answer_schema:
        # Its call is our reading of its text: the model made none.
        sent = [m.model_copy(update={"calls": ()}) if isinstance(m, Reply) else m for m in sent]
    else:
        sent.append(UserMessage(answers=last.answers))
    chat: Data = {"messages": [{"role": "system", "content": request.system}, *_messages(sent)]}
    chat["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in request.tools]
    if request.answer_schema:
        schema = {"name": "answer", "schema": request.answer_schema}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    return chat | {"part": part}


def _is_silence(message: UserMessage | Reply) -> bool:
    """A request that the model refused, or that did not fit, with not a word in reply."""
    return (
        isinstance(message, Reply)
        and message.stop in ("refusal", "context_full")
        and not (message.text or message.thinking)
    )


def _messages(messages: Sequence[UserMessage | Reply]) -> Iterator[Data]:
    ids: list[str] = []
    for position, message in enumerate(messages):
        if isinstance(message, Reply):
            # Not every provider gives ids, nor unique ones.
            ids = [f"call_{position // 2 + 1}_{n}" for n in range(1, len(message.calls) + 1)]
            yield _assistant(message, ids)
            continue
        for id, answer in zip(ids, message.answers, strict=True):
            yield {"role": "tool", "tool_call_id": id, "content": answer.text}
        if message.text:
            yield {"role": "user", "content": message.text}


def _assistant(reply: Reply, ids: Sequence[str]) -> Data:
    calls = [
        {
            "id": id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for id, call in zip(ids, reply.calls, strict=True)
    ]
    extras = {"reasoning_content": reply.thinking, "tool_calls": calls}
    return {"role": "assistant", "content": reply.text} | {k: v for k, v in extras.items() if v}
