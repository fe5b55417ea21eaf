"""An episode's turns and an evolution's passes, as rows of the Actor's pane."""

import json
from dataclasses import dataclass

from textual.content import Content

from engine.agents.transcripts import call_text
from engine.models.chat import Reply
from engine.runs.episode import Episode, Turn
from engine.runs.events import PassName
from engine.runs.state import Evolution, Pass
from hexa_tui.render.results import dollars, spending
from hexa_tui.render.text import count, one_line, plain

_ENDINGS = {"won": "$text-success", "lost": "$text-error", "error": "$text-warning"}


@dataclass(frozen=True)
class Row:
    label: Content
    detail: Content
    turn: Turn | None = None
    asked: Pass | None = None


def episode_rows(episode: Episode) -> list[Row]:
    rows, told = [], 0
    for turn in episode.turns:
        rows += [*map(_hint_row, episode.hints[told : turn.hints]), _turn_row(turn, episode)]
        told = turn.hints
        if (reflection := episode.reflection) and reflection.turn == turn.number:
            label = Content.styled(f" ↻ {one_line(reflection.reply.text)}", "$text-accent")
            rows.append(Row(label, _detail(reflection.reply, reflection.question)))
    return [*rows, *map(_hint_row, episode.hints[told:])]


def evolution_rows(evolution: Evolution) -> list[Row]:
    rows = [
        _pass_row(name, each)
        for name, each in evolution.passes.items()
        if each.asked or each.proposal
    ]
    for change in evolution.saved.changes if evolution.saved else ():
        rows.append(Row(Content(f"  {one_line(change)}"), Content(plain(change))))
    return rows


def ending(episode: Episode) -> Content:
    usage = episode.usage
    cost = f" · {dollars(usage.cost_usd, usage.estimated_tokens)}" if usage.cost_usd != 0 else ""
    if not (end := episode.end):
        return Content(f"turn {len(episode.turns)}/{episode.most_turns}{cost}")
    words = end.error or f"{end.outcome} in {count(end.turns, 'turn')}"
    if episode.won_only_elsewhere:
        words += " there; no win here"
    return Content.styled(one_line(words) + cost, _ENDINGS[end.outcome])


def spoken(thinking: str, text: str) -> Content:
    parts = [(plain(thinking).strip(), "italic $foreground 60%"), (plain(text).strip(), "")]
    return Content("\n\n").join(Content.styled(*part) for part in parts if part[0])


def _hint_row(hint: str) -> Row:
    return Row(Content.styled(f" » hint: {one_line(hint)}", "$text-warning"), Content(plain(hint)))


def _turn_row(turn: Turn, episode: Episode) -> Row:
    result, call = turn.result, turn.call
    mark = (" ", "")
    if result and result.is_error:
        mark = ("!", "$text-warning")
    elif result and result.trial:
        mark = ("✓", "bold $text-success") if result.trial.solved else ("✗", "$text-error")
    arguments = " ".join(json.dumps(value) for value in call.arguments.values()) if call else ""
    label = Content.assemble(
        (f"{turn.number:>2} ", "$foreground 60%"),
        mark,
        (" you:" * turn.by_person, "$text-warning"),
        (f" {one_line(call.name) if call else 'no call'} ", "bold"),
        one_line(arguments),
        (f"\n     {one_line(result.summary) if result else '…'}", "$foreground 60%"),
    )
    exchange = [call_text(call) if call else "", result.text if result else ""]
    if episode.start.imported:
        exchange = [exchange[0], _replay_note(turn), f"As recorded:\n{turn.answer}"]
    return Row(label, _detail(turn.reply, "\n".join(filter(None, exchange))), turn=turn)


def _replay_note(turn: Turn) -> str:
    if not (turn.result and (trial := turn.result.trial)):
        return ""
    outcome = "wins at" if trial.solved else "has not won by"
    return f"In our physics, radius {trial.action['radius']:g} {outcome} step {trial.steps}."


def _pass_row(name: PassName, progress: Pass) -> Row:
    proposal = progress.proposal
    outcome = "…"
    if proposal:
        rejected = f", {len(proposal.rejected)} rejected" if proposal.rejected else ""
        outcome = proposal.failure or count(
            len(proposal.edits), "edit"
        ) + rejected + f", {proposal.rollouts:,} rollouts" * bool(proposal.rollouts)
    label = Content.assemble(
        ("◆ ", "$text-accent"),
        (f"{name} pass", "bold"),
        (f"  {one_line(outcome)}", "$foreground 60%"),
    )
    notes = "\n".join([outcome, *proposal.rejected]) if proposal else ""
    reply = progress.replies[-1] if progress.replies else Reply()
    return Row(label, _detail(reply, notes), asked=progress)


def _detail(reply: Reply, answer: str) -> Content:
    notes = [plain(answer), spending(reply.usage) if reply.usage.tokens else ""]
    parts = [
        spoken(reply.thinking, reply.text),
        *(Content.styled(n, "$foreground 60%") for n in notes),
    ]
    return Content("\n\n").join(part for part in parts if part)
