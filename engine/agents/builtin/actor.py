"""The built-in Actor: the retrieved recipes first, then variations and new places."""

from random import Random

from engine.agents.actors import dice
from engine.agents.builtin.evidence import Evidence
from engine.agents.builtin.search import new_place, offered, variation
from engine.agents.builtin.tries import Try, placements_in, tries_in
from engine.agents.builtin.view import View, apart
from engine.models.chat import Reply, ToolCall
from engine.runs.episode import Episode
from engine.runs.play import Actor
from engine.tools.task import LOOK, TRY
from levels.placement import MIN_RADIUS, Placement

OPENING = 6
"""Tries made before any is worth varying."""
EXPLORE = 0.5
EXPLORE_WITH_SKILLS = 0.15
FOLLOW_SKILL = 0.4
RANK_DECAY = 0.5
"""Each try is this much less likely to be varied than the next closer one."""
SAME = 0.03
MOST_DRAWS = 200


def builtin_actor(rng: int) -> Actor:
    async def reply(episode: Episode) -> Reply:
        return _next_reply(episode, dice(rng, episode))

    return reply


def _next_reply(episode: Episode, random: Random) -> Reply:
    view, done = _view_in(episode), placements_in(episode)
    offers = sorted(episode.start.offers, key=lambda each: -Evidence.read(each.recipe).promise)
    skills: dict[Placement, str] = {}
    proven: dict[Placement, float] = {}
    for offer in offers:
        if view:
            placement = offered(offer, view)
        elif offer.action:
            placement = Placement(**offer.action)
        else:
            break
        if placement is None:
            continue
        evidence = Evidence.read(offer.recipe)
        if placement not in done:
            record = f", which has won {evidence.won} of {evidence.tried}" if evidence.won else ""
            nudged = "" if offer.action else ", nudged to fit this scene"
            return _trying(placement, f"Trying skill {offer.skill}{record}{nudged}.")
        skills[placement] = offer.skill
        if not evidence.partial:
            proven[placement] = evidence.promise
    if view is None:
        text = "Looking at the scene, to see what moves and where a ball fits."
        return Reply(text=text, calls=(ToolCall(name=LOOK),))
    leads = [each for each in tries_in(episode) if not each.idle]
    for _ in range(MOST_DRAWS):
        explore = EXPLORE_WITH_SKILLS if proven else EXPLORE if len(done) >= OPENING else 1
        if random.random() < explore or not leads:
            wanted, target = new_place(view, random)
            why = f"Trying a new place near {target.name}, to see what it sets off."
        elif proven and random.random() < FOLLOW_SKILL:
            [base] = random.choices(list(proven), list(proven.values()))
            wanted = variation(base, random)
            why = f"Varying skill {skills[base]}, as it has worked in other scenes."
        else:
            [lead] = random.choices(leads, [RANK_DECAY**rank for rank in range(len(leads))])
            wanted, why = variation(lead.placement, random), _following(lead, skills)
        placement = view.fit(wanted)
        if placement and all(apart(placement, earlier) > SAME for earlier in done):
            return _trying(placement, why)
    smallest = wanted._replace(radius=MIN_RADIUS)
    return _trying(smallest, "No room found: trying the smallest ball.")


def _following(lead: Try, skills: dict[Placement, str]) -> str:
    skill = skills.get(lead.placement)
    return f"Varying {f'skill {skill}' if skill else f'turn {lead.turn}'}, which {lead.in_words}."


def _view_in(episode: Episode) -> View | None:
    for turn in episode.turns:
        if turn.call and turn.call.name == LOOK and turn.result and not turn.result.is_error:
            return View.of(turn.result.data)
    return None


def _trying(placement: Placement, why: str) -> Reply:
    return Reply(text=why, calls=(ToolCall(name=TRY, arguments=placement._asdict()),))
