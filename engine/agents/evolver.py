"""A language model as the Evolver."""

from collections.abc import Sequence
from itertools import zip_longest

from engine.agents import rehearsing
from engine.agents.actors import Ask
from engine.agents.answers import answer_schema, edits_in
from engine.agents.builtin.records import played_in, records
from engine.agents.lesson import Evolver, Lesson, NoUsableAnswer
from engine.agents.prompts import entry_text, prompt, recipe_text
from engine.agents.transcripts import shorter_and_shorter, transcript
from engine.models.bounds import estimate_tokens
from engine.models.chat import Limits, Request, UserMessage
from engine.runs.episode import Episode
from skills.edits import Edit
from skills.entries import Entry, Kind, Skill

ATTEMPTS = 3
EPISODES_OF_A_SORT = 5
MOST_INPUT = 60_000
"""Tokens. A larger window would take more, but each round would cost more."""
_MARGIN = 300


def model_evolver(ask: Ask, limits: Limits) -> Evolver:
    async def propose(lesson: Lesson) -> list[Edit]:
        room, findings, problem = room_in(limits), "", ""
        if lesson.rehearsal:
            question = _request(lesson, room - rehearsing.TOKENS, limits.reply)
            findings = await rehearsing.rehearsed(ask, question, lesson.rehearsal)
        usable = None
        for _ in range(ATTEMPTS):
            again = problem and prompt("ask_again", problem=problem)
            reply = await ask(_request(lesson, room, limits.reply, findings, again))
            try:
                edits = edits_in(reply, _kinds(lesson), _takes_recipes(lesson))
                edits, lost = await rehearsing.with_checked_recipes(edits, lesson)
                usable, problem = _checked(edits, lesson), "; ".join(lost)[:800]
            except NoUsableAnswer as error:
                problem = str(error)
            if not problem:
                break
            if reply.stop == "context_full":
                room //= 2
        if usable is None:
            raise NoUsableAnswer(f"asked {ATTEMPTS} times; the last time, {problem}")
        return _records(lesson) + usable

    return propose


def room_in(limits: Limits) -> int:
    """The tokens that a question may take."""
    return min(limits.window - limits.reply - _MARGIN, MOST_INPUT)


def _records(lesson: Lesson) -> list[Edit]:
    """Code keeps the record in play of the recipes that are a person's, or that one has pinned."""
    if lesson.name != "skills" or not any(each.start.offers for each in lesson.episodes):
        return []
    own = [each.id for each in lesson.bank.skills if each.author == "evolver" and not each.pinned]
    return records(lesson, played_in(lesson), own)


def _kinds(lesson: Lesson) -> list[Kind]:
    with_mistakes = lesson.name == "mistakes" and lesson.settings.max_mistakes > 0
    return ["mistake", "skill"] if with_mistakes else ["skill"]


def _takes_recipes(lesson: Lesson) -> bool:
    return lesson.settings.with_recipes and lesson.name == "skills"


def _checked(edits: list[Edit], lesson: Lesson) -> list[Edit]:
    revision = lesson.revised(edits)
    if revision.rejected and not revision.applied:
        raise NoUsableAnswer(f"every edit was rejected ({'; '.join(revision.rejected)[:400]}).")
    return edits


def _request(lesson: Lesson, room: int, reply_tokens: int, *notes: str) -> Request:
    """The fullest one that fits. The bank is never shortened."""
    settings = lesson.settings
    system = prompt(
        "evolver",
        task=next(iter(lesson.tasks.values())).description,
        room=f"{settings.max_skills} skills and {settings.max_mistakes} mistakes",
    )
    entries = lesson.bank.entries.values() if settings.mistakes else lesson.bank.skills
    bank = "\n".join(_in_full(entry, lesson) for entry in entries)
    for episodes, detail in shorter_and_shorter(_to_read(lesson)):
        told = "\n\n".join(transcript(each, detail, settings.reward) for each in episodes)
        text = prompt(f"pass_{lesson.name}", bank=bank or "(empty)", episodes=told)
        recipe = rehearsing.recipe_schema(lesson) if _takes_recipes(lesson) else None
        about = rehearsing.about_recipes(lesson, episodes) if recipe else ""
        text = "\n\n".join(filter(None, [text, about, *notes]))
        ids = [episode.id for episode in episodes]
        schema = answer_schema(_kinds(lesson), lesson.bank, ids, reply_tokens, recipe)
        if estimate_tokens(f"{system} {text} {schema}") <= room:
            return Request(system=system, messages=(UserMessage(text=text),), answer_schema=schema)
    raise NoUsableAnswer(
        "the bank and one episode do not fit the Evolver's window; raise --window, "
        "or lower --max-skills."
    )


def _to_read(lesson: Lesson) -> Sequence[Episode]:
    """The best wins and the losses by turns, so that dropping from the end keeps both sorts."""
    wins = lesson.wins if lesson.name == "skills" else []
    if lesson.settings.reward:
        wins.sort(key=lambda episode: len(episode.turns))
    pairs = zip_longest(wins[:EPISODES_OF_A_SORT], lesson.losses[:EPISODES_OF_A_SORT])
    return [episode for pair in pairs for episode in pair if episode]


def _in_full(entry: Entry, lesson: Lesson) -> str:
    facts = [f"{entry.kind} {entry.id}", f"from {entry.source_count} episodes"]
    if isinstance(entry, Skill) and lesson.settings.reward:
        facts.append(f"score {entry.score:.2f}")
    if isinstance(entry, Skill) and lesson.settings.with_recipes:
        facts += filter(None, [recipe_text(entry)])
    if entry.parents:
        facts.append(f"built on {' and '.join(entry.parents)}")
    if entry.pinned or entry.id in lesson.protected:
        facts.append("locked")
    return f"{entry_text(entry)}\n  ({', '.join(facts)})"
