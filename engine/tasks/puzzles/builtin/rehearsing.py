"""The built-in Evolver's first pass under --rehearse: it keeps only what it has seen win."""

from engine.tasks.puzzles.builtin.actor import placements_in
from engine.tasks.puzzles.builtin.draft import Draft
from engine.tasks.puzzles.builtin.evidence import (
    Evidence,
    Example,
    Rehearsed,
    recipe_in,
    skill_content,
)
from engine.tasks.puzzles.builtin.frames import Frame
from engine.tasks.puzzles.builtin.repertoire import improve, shot_in, shots_of
from engine.tasks.puzzles.puzzle import TRY
from engine.tasks.puzzles.racing import cover, gain, needs_after
from engine.tasks.puzzles.rehearsal import RecipeResult, Rehearsal
from levels.placement import Placement
from skills.edits import Edit


async def rehearse(draft: Draft, rehearsal: Rehearsal, frame: Frame) -> None:
    own, scenes = draft.own, list(rehearsal.scenes)
    others = [each for each in draft.bank.skills if each.id not in own and not each.muted]
    room = max(draft.room - sum(e.pinned or e.id in draft.inputs.protected for e in others), 1)
    wins = _recall(draft, rehearsal)
    held = dict(zip(own, await rehearsal.test([each.recipe for each in own.values()]), strict=True))
    needs = needs_after(cover(held.values(), scenes, room), scenes)
    theirs = [recipe for each in others if (recipe := recipe_in(each.recipe))]
    wins = [
        win
        for win in wins
        if needs[win.episode] == 1
        if all(rehearsal.placed(recipe, win.episode) != win.placement for recipe in theirs)
    ]
    fresh = await rehearsal.test([win.recipe(*frame) for win in wins[:room]])
    kept = await improve(rehearsal, [*held.values(), *fresh], wins, frame, room)

    ids = {record.recipe: id for id, record in held.items()}
    staying = [ids[record.recipe] for record in kept if record.recipe in ids]
    # A recipe that the allowance did not reach has not lost, so it stays while there is room.
    unjudged = [
        id
        for id, record in held.items()
        if not (record.won or own[id].evidence.partial) and len(record.tried) < len(scenes)
    ]
    for id in own:
        if id not in (*staying, *unjudged[: room - len(kept)]):
            draft.make(Edit(op="retire", targets=(id,)))
    for place, record in enumerate(kept):
        adds = gain(record, needs_after(kept[:place], scenes)) / len(scenes)
        _write(draft, rehearsal, record, adds, ids.get(record.recipe))


def _recall(draft: Draft, rehearsal: Rehearsal) -> list[Example]:
    """Tell the rehearsal every verdict that is known already. Gives the round's wins."""
    for recipe, evidence in draft.own.values():
        if earlier := evidence.rehearsed:
            for id in (*earlier.won, *earlier.lost):
                if id in rehearsal.scenes and (at := rehearsal.placed(recipe, id)):
                    rehearsal.remember((id, at), id in earlier.won)
    wins = []
    for episode in (each for each in draft.inputs.episodes if each.id in rehearsal.scenes):
        for turn in episode.turns:
            if turn.call and turn.call.name == TRY and turn.result and turn.result.trial:
                trial = turn.result.trial
                rehearsal.remember((episode.id, Placement(**trial.action)), trial.solved)
        if episode.outcome == "won":
            winner = placements_in(episode)[-1]
            rehearsal.remember((episode.id, winner), True)
            wins.append(shot_in(rehearsal, episode.id, winner))
    return wins


def _write(
    draft: Draft, rehearsal: Rehearsal, record: RecipeResult, adds: float, id: str | None
) -> None:
    won = tuple(each for each in rehearsal.scenes if each in record.won)
    lost = tuple(each for each in rehearsal.scenes if each in record.tried - record.won)
    evidence = Evidence(
        shots=tuple(shots_of(rehearsal, record)[:1]),
        won=len(won),
        tried=len(record.tried),
        rehearsed=Rehearsed(won=won, lost=lost, adds=round(adds, 6)),
    )
    text = skill_content(record.recipe, evidence, draft.titles(but=id or ""))
    content = {**text, "rehearsed": (evidence.won, evidence.tried)}
    round_ids = tuple(episode.id for episode in draft.inputs.episodes)
    cited = tuple(each for each in round_ids if each in record.won)
    if id:
        draft.make(Edit(op="refine", targets=(id,), content=content, episodes=cited))
    else:
        # A new skill must cite the round, even if the scenes that it wins are older.
        draft.make(Edit(op="add", content=content, episodes=cited or round_ids))
