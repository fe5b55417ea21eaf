"""A transfer as a job with a log of its own, so that it is counted and never paid for twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import LastingFault
from engine.models.chat import Reply, Request
from engine.runs.caller import Caller
from engine.runs.events import EditsProposed, Event, EvolverReplied, Recorder
from engine.runs.folder import Run
from engine.runs.identity import INCIDENTAL, digest, shapers
from engine.runs.ledger import Ledger
from engine.runs.log import EventLog
from engine.runs.play import Gate
from engine.runs.settings import Settings
from engine.runs.transfer import transfer
from skills.bank import Bank, Transfer
from skills.files import fingerprint, load_bank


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


class TransferLog:
    def __init__(self, path: Path) -> None:
        self.answers, self.ledger, self._log = Answers(), Ledger(), EventLog(path)
        for event in self._log.unread():
            self._apply(event)

    def record(self, event: Event) -> None:
        self._apply(self._log.append(event, durable=isinstance(event, EvolverReplied)))

    def _apply(self, event: Event) -> None:
        self.answers.apply(event)
        self.ledger.apply(event)

    def billed(self, bank: Bank, settings: Settings, sources: Sequence[Path]) -> Bank:
        """The bank, with how it was made and what every attempt at that cost."""
        made = Transfer(
            model=settings.evolver_model,
            method=digest(_writer(settings), sorted(map(_method_behind, sources))),
            **self.ledger.usage.model_dump(exclude={"cached_tokens"}),
        )
        return bank.model_copy(update={"transfer": made})


def question_digest(settings: Settings, banks: Sequence[Bank]) -> str:
    """Logged answers serve only the question that they were given to."""
    return digest(_writer(settings), [fingerprint(bank) for bank in banks])


def _writer(settings: Settings) -> object:
    model = settings.evolver_model, settings.model_options, settings.max_skills
    return *model, shapers(settings, agent="")


def _method_behind(source: Path) -> str:
    """The same for repeats of one method. A bank file stands only for itself."""
    if not source.is_dir():
        return fingerprint(load_bank(source))
    run = Run(source)
    settings = run.settings.model_dump(exclude={*INCIDENTAL, "bank"})
    return digest(settings, run.identity, fingerprint(run.bank(0)), run.bank().curated)
