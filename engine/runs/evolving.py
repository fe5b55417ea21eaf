"""One evolution: the Evolver's two passes, a person's review if there is one, and a new bank."""

from collections.abc import Sequence
from dataclasses import replace

from engine.agents.lesson import Lesson
from engine.rehearsal.allowance import rehearsal_for
from engine.runs.episode import Episode
from engine.runs.events import EditsReviewed, EvolutionStarted
from engine.runs.folder import Run
from engine.runs.gate import judge_bank
from engine.runs.jobs import Crew, PassJob, open_gate
from engine.runs.state import Evolution
from engine.runs.steering import Steering
from engine.runs.tasks import puzzle_for
from skills.bank import Bank
from skills.versions import differences


async def evolve(
    run: Run, round: int, played: Sequence[Episode], crew: Crew, steering: Steering
) -> None:
    if round not in run.state.evolutions:
        usable = [episode for episode in played if episode.outcome != "error"]
        chosen = await steering.before_evolving(round, usable)
        start = EvolutionStarted(
            round=round,
            bank=run.state.bank_version,
            episodes=tuple(episode.id for episode in chosen),
            picked=len(chosen) < len(usable),
            held=steering.curating,
        )
        run.record(start)
    evolution = run.state.evolutions[round]
    if evolution.saved:
        return
    await _propose(run, evolution, crew)
    edits = evolution.edits
    if evolution.review is None:
        accepted = await steering.review(round, len(edits))
        if steering.curating or len(accepted) < len(edits):
            rejected = tuple(index for index in range(len(edits)) if index not in accepted)
            run.record(EditsReviewed(round=round, rejected=rejected))
    if run.settings.gate and evolution.gate is None:
        new = _revised(run, evolution)
        if differences(run.bank(), new):
            run.record(await judge_bank(run, round, new, crew, steering))
    _commit(run, evolution, played)


def lesson_of(run: Run, evolution: Evolution, version: int) -> Lesson:
    """The evolution's episodes, set against one version of the bank."""
    episodes = tuple(run.state.episodes[id] for id in evolution.start.episodes)
    tasks = {each.id: puzzle_for(run.settings, each.start.seed) for each in episodes}
    # Whatever differs from the Evolver's last version is a person's work.
    evolved = (each.version for each in reversed(run.state.versions) if each.round is not None)
    bank, last = run.bank(version), run.bank(next(evolved, 0))
    protected = frozenset(change.id for change in differences(last, bank))
    failed = any(proposal.failure for proposal in evolution.proposals)
    if run.settings.rules.after_round == "rebuild" and episodes and not failed:
        bank = bank.holding(e for e in bank.entries.values() if e.pinned or e.id in protected)
    return Lesson(run.settings, evolution.start.round, "skills", bank, episodes, tasks, protected)


async def _propose(run: Run, evolution: Evolution, crew: Crew) -> None:
    lesson = lesson_of(run, evolution, evolution.start.bank)
    if run.settings.rules.after_round == "rebuild":
        lesson = replace(lesson, bank=lesson.bank.holding([]))
    reading = {"skills": lesson.episodes, "mistakes": run.settings.mistakes and lesson.losses}
    for name, progress in evolution.passes.items():
        if progress.proposal is None and reading[name]:
            rehearses = name == "skills" and run.settings.rehearse
            rehearsal = rehearsal_for(run.state, lesson.round) if rehearses else None
            lesson = replace(lesson, name=name, rehearsal=rehearsal)
            await crew(PassJob(lesson, progress), run.record, open_gate)
        if progress.proposal:
            draft = lesson.revised(progress.proposal.edits).bank
            lesson = replace(lesson, bank=draft.model_copy(update={"version": lesson.bank.version}))


def _revised(run: Run, evolution: Evolution) -> Bank:
    """The edits go onto the latest bank, as a person may have changed it meanwhile."""
    lesson = lesson_of(run, evolution, run.state.bank_version)
    rejected = evolution.review.rejected if evolution.review else ()
    revision = lesson.revised(e for index, e in enumerate(evolution.edits) if index not in rejected)
    changes = (
        *(f"clear {change.id}, to build afresh" for change in differences(run.bank(), lesson.bank)),
        *revision.bank.changes,
        *(f"could not {problem}" for problem in revision.rejected),
    )
    shaped = evolution.start.picked or rejected or any(each.assisted for each in lesson.episodes)
    marks = {"curated": revision.bank.curated or bool(shaped), "changes": changes}
    return revision.bank.model_copy(update=marks)


def _commit(run: Run, evolution: Evolution, played: Sequence[Episode]) -> None:
    bank, seeds = _revised(run, evolution), [each.start.seed for each in played]
    if gate := evolution.gate:
        if not gate.accepted:
            bank = (
                run.bank()
                .next_version("evolver", ())
                .model_copy(update={"last_ids": bank.last_ids})
            )
        bank = bank.model_copy(update={"changes": (*bank.changes, gate.in_words)})
        seeds += gate.seeds
    rollouts = sum(proposal.rollouts for proposal in evolution.proposals)
    run.save(bank.having_seen(run.settings.level, seeds, rollouts), evolution.start.round)
