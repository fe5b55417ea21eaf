"""A language model as the Evolver."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import zip_longest

from engine.agents.answers import answer_schema, edits_in
from engine.agents.prompts import entry_text, prompt, recipe_text
from engine.agents.transcripts import shorter_and_shorter, transcript
from engine.core.agents import Ask, Evolver, EvolverInput, NoUsableAnswer, Recipes
from engine.core.chat import Limits, Reply, Request, UserMessage
from engine.core.episode import Episode
from engine.core.settings import EXTERNAL
from engine.models.limits import estimate_tokens
from skills.edits import Edit
from skills.entries import Entry, Kind, Skill

ATTEMPTS = 3
EPISODES_OF_A_SORT = 5
MOST_INPUT = 60_000
"""Tokens. A larger window would take more, but each round would cost more."""
_MARGIN = 300
_FOR_REHEARSAL = 1500
"""Tokens that are set aside for its calls and their results."""


def model_evolver(ask: Ask, limits: Limits) -> Evolver:
    async def propose(inputs: EvolverInput) -> list[Edit]:
        recipes = _recipes(inputs)
        findings = ""
        if recipes and inputs.rehearsal:
            question = _request(inputs, room_in(limits) - _FOR_REHEARSAL, limits.reply)
            findings = await recipes.rehearse(ask, question, inputs)

        async def read(reply: Reply) -> tuple[list[Edit], list[str]]:
            edits, lost = edits_in(reply, _kinds(inputs), bool(recipes)), list[str]()
            if recipes:
                edits, lost = await recipes.checked(edits, inputs)
            rejected = check_edits(edits, inputs)
            # A model is not asked again for a part of its answer, as all of it would be paid for.
            return edits, lost + rejected if _is_outside(inputs) else lost

        edits = await ask_for_edits(
            ask,
            limits,
            lambda room, again: _request(inputs, room, limits.reply, findings, again),
            read,
        )
        return [*(inputs.tasks.recipes.records(inputs) if inputs.tasks.recipes else ()), *edits]

    return propose


async def ask_for_edits(
    ask: Ask,
    limits: Limits,
    question: Callable[[int, str], Request],
    read: Callable[[Reply], Awaitable[tuple[list[Edit], list[str]]]],
) -> list[Edit]:
    """Ask, check, and ask again with the faults. If each answer has some, take the best.

    `question` is given the room in tokens, and what was wrong the last time.
    """
    room, problem, usable = room_in(limits), "", list[list[Edit]]()
    for _ in range(ATTEMPTS):
        reply = await ask(question(room, problem and prompt("ask_again", problem=problem)))
        try:
            edits, faults = await read(reply)
        except NoUsableAnswer as error:
            problem = str(error)
            room //= 2 if reply.stop == "context_full" else 1
            continue
        if not faults:
            return edits
        usable.insert(0, edits)
        problem = "; ".join(faults)[:800]
    if not usable:
        raise NoUsableAnswer(f"asked {ATTEMPTS} times; the last time, {problem}")
    return max(usable, key=len)


def room_in(limits: Limits) -> int:
    """The tokens that a question may take."""
    return min(limits.window - limits.reply - _MARGIN, MOST_INPUT)


def _kinds(inputs: EvolverInput) -> list[Kind]:
    with_mistakes = inputs.name == "mistakes" and inputs.settings.max_mistakes > 0
    return ["mistake", "skill"] if with_mistakes else ["skill"]


def _recipes(inputs: EvolverInput) -> Recipes | None:
    takes_them = inputs.settings.with_recipes and inputs.name == "skills"
    return inputs.tasks.recipes if takes_them else None


def check_edits(edits: list[Edit], inputs: EvolverInput) -> list[str]:
    """Why the bank rejects those that it does. NoUsableAnswer if it takes none of them."""
    revision = inputs.revised(edits)
    if revision.rejected and not revision.applied:
        raise NoUsableAnswer(f"every edit was rejected ({'; '.join(revision.rejected)[:400]}).")
    return list(revision.rejected)


def _is_outside(inputs: EvolverInput) -> bool:
    return inputs.settings.evolver_model == EXTERNAL


def _request(inputs: EvolverInput, room: int, reply_tokens: int, *notes: str) -> Request:
    """The fullest one that fits. The bank is never shortened."""
    settings = inputs.settings
    system = prompt(
        "evolver",
        task=inputs.tasks.rules,
        advice=inputs.tasks.advice,
        room=f"{settings.max_skills} skills and {settings.max_mistakes} mistakes",
    )
    if not _is_outside(inputs):
        system += f" {prompt('answer_as_json')}"
    entries = inputs.bank.entries.values() if settings.mistakes else inputs.bank.skills
    bank = "\n".join(_in_full(entry, inputs) for entry in entries)
    for episodes, detail in shorter_and_shorter(_to_read(inputs)):
        told = "\n\n".join(transcript(each, detail, settings.reward) for each in episodes)
        text = prompt(f"pass_{inputs.name}", bank=bank or "(empty)", episodes=told)
        recipes = _recipes(inputs)
        recipe, about = recipes.question(inputs, episodes) if recipes else (None, "")
        text = "\n\n".join(filter(None, [text, about, *notes]))
        ids = [episode.id for episode in episodes]
        schema = answer_schema(_kinds(inputs), inputs.bank, ids, reply_tokens, recipe)
        if estimate_tokens(f"{system} {text} {schema}") <= room:
            return Request(system=system, messages=(UserMessage(text=text),), answer_schema=schema)
    raise NoUsableAnswer(
        "the bank and one episode do not fit the Evolver's window; raise --window, "
        "or lower --max-skills."
    )


def _to_read(inputs: EvolverInput) -> Sequence[Episode]:
    """The best wins and the losses by turns, so that dropping from the end keeps both sorts."""
    wins = inputs.wins if inputs.name == "skills" else []
    if inputs.settings.reward:
        wins.sort(key=lambda episode: len(episode.turns))
    pairs = zip_longest(wins[:EPISODES_OF_A_SORT], inputs.losses[:EPISODES_OF_A_SORT])
    return [episode for pair in pairs for episode in pair if episode]


def _in_full(entry: Entry, inputs: EvolverInput) -> str:
    facts = [f"{entry.kind} {entry.id}", f"from {entry.source_count} episodes"]
    if isinstance(entry, Skill) and inputs.settings.reward:
        facts.append(f"score {entry.score:.2f}")
    if isinstance(entry, Skill) and inputs.settings.with_recipes:
        facts += filter(None, [recipe_text(entry)])
    if entry.parents:
        facts.append(f"built on {' and '.join(entry.parents)}")
    if entry.pinned or entry.id in inputs.protected:
        facts.append("locked")
    return f"{entry_text(entry)}\n  ({', '.join(facts)})"
