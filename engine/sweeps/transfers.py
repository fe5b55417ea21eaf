"""A transfer as a job with a log of its own, so that it is counted and never paid for twice."""

from dataclasses import dataclass
from pathlib import Path

from engine.errors import LastingFault
from engine.models.chat import Reply, Request, Usage
from engine.runs.caller import Caller
from engine.runs.events import CallFailed, EditsProposed, Event, EvolverReplied, Recorder
from engine.runs.log import EventLog
from engine.runs.play import Gate
from engine.runs.settings import Settings
from engine.runs.transfer import transfer
from skills.bank import Bank


class Answers:
    """The fold of a transfer's log."""

    def __init__(self) -> None:
        self.replies: list[Reply] = []

    def apply(self, event: Event) -> None:
        if isinstance(event, EvolverReplied):
            self.replies.append(event.reply)
        elif isinstance(event, EditsProposed):
            self.replies.clear()  # They came to nothing, so the next attempt asks afresh.


@dataclass(frozen=True)
class TransferJob:
    settings: Settings
    sources: tuple[Bank, ...]
    progress: Answers

    async def do(self, caller: Caller, record: Recorder, gate: Gate) -> Bank:
        model, replies, asked = self.settings.evolver_model, self.progress.replies, 0

        async def ask_once(request: Request) -> Reply:
            nonlocal asked
            if (asked := asked + 1) > len(replies):
                reply = await caller.ask(model, None, record, request)
                record(EvolverReplied(round=0, name="skills", reply=reply))
            return replies[asked - 1]

        try:
            return await transfer(self.sources, self.settings, ask_once, caller.limits[model])
        except LastingFault as error:
            if asked <= len(replies):  # Every question was answered, so the answers are at fault.
                record(EditsProposed(round=0, name="skills", failure=str(error)))
            raise


def open_log(path: Path) -> tuple[Answers, Recorder]:
    log, answers = EventLog(path), Answers()
    for event in log.unread():
        answers.apply(event)

    def record(event: Event) -> None:
        log.append(event, durable=True)
        answers.apply(event)

    return answers, record


def usage_in(path: Path) -> list[Usage]:
    return [
        event.usage if isinstance(event, CallFailed) else event.reply.usage
        for event in EventLog(path).unread()
        if isinstance(event, CallFailed | EvolverReplied)
    ]
