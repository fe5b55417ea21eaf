"""Recipes, rehearsal and the built-in agent, as the loop and a model Evolver reach them.

A model tries its recipes through a tool, and code checks those that it keeps.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, ValidationError

from engine.agents.answers import object_schema
from engine.agents.prompts import prompt, rehearsal_text
from engine.core.agents import Ask, EvolverInput
from engine.core.chat import CallAnswer, Request, ToolCall, UserMessage
from engine.core.episode import Episode
from engine.core.events import Offer
from engine.core.tools import BadCall, ToolResult, bound, problems_in, refused, spec_of
from engine.core.values import Data
from engine.tasks.puzzles.builtin.actor import builtin_actor
from engine.tasks.puzzles.builtin.evidence import recipe_with_record
from engine.tasks.puzzles.builtin.evolver import builtin_evolver
from engine.tasks.puzzles.builtin.records import played_in, records
from engine.tasks.puzzles.puzzle import TRY
from engine.tasks.puzzles.puzzle_set import PuzzleSet
from engine.tasks.puzzles.recipe import Recipe, work_out
from engine.tasks.puzzles.rehearsal import RecipeResult, Rehearsal, looked_at, rehearsal_of, tune
from levels.placement import Placement
from skills.edits import Edit
from skills.entries import Skill

MOST_CALLS = 6
_NAMED = 8
_CHECKS = 3
"""Recipes in the answer that were not rehearsed, and that there must still be rollouts to check."""


@dataclass
class _Notes:
    rehearsal: Rehearsal
    calls_left: int = MOST_CALLS
    results: list[RecipeResult] = field(default_factory=list)


async def rehearse(
    notes: _Notes,
    anchor: Annotated[str, Field(max_length=80, description="An object's name.")],
    dx: float,
    dy: float,
    radius: float,
    mirror: Annotated[str, Field(max_length=80, description="An object's name, or empty.")] = "",
    improve: Annotated[bool, Field(description="Also search near it for a sturdier one.")] = True,
) -> ToolResult:
    """Try a recipe on every scene played so far. Tells how many it won, and which are left."""
    rehearsal = notes.rehearsal
    recipe = Recipe(anchor=anchor, dx=dx, dy=dy, radius=radius, mirror=mirror)
    if not any(rehearsal.placed(recipe, id) for id in rehearsal.scenes):
        raise BadCall("The anchor and the mirror must name objects of the scene.")
    results = await rehearsal.test([recipe])
    spare = (rehearsal.left - _CHECKS * len(rehearsal.scenes)) // notes.calls_left
    if improve and spare > 2 * len(rehearsal.scenes):
        results.append(await tune(rehearsal, recipe, spare))
    notes.results += results
    covered = {id for result in notes.results for id in result.won}
    unwon = [id for id in rehearsal.scenes if id not in covered]
    data = {"improved": _line(results[1])} if results[1:] else {}
    counts = {"scenes_that_no_recipe_has_won": len(unwon), "rollouts_left": rehearsal.left}
    return ToolResult(summary=_line(results[0]), data=data | counts)


async def rehearsed(ask: Ask, question: Request, rehearsal: Rehearsal) -> str:
    """Let the model experiment, and give what it found as a part of its real question."""
    notes, [first] = _Notes(rehearsal), question.messages
    invitation = prompt("rehearse", calls=MOST_CALLS, scenes=len(rehearsal.scenes))
    opening = UserMessage(text=f"{first.text}\n\n{invitation}")
    request = Request(system=question.system, messages=(opening,), tools=(spec_of(rehearse),))
    while notes.calls_left and rehearsal.left:
        reply = await ask(request)
        if not reply.calls:
            break
        results = [await _answer(notes, reply.calls[0])]
        results += [refused("Not run: make one call at a time.") for _ in reply.calls[1:]]
        notes.calls_left -= 1
        answers = tuple(
            CallAnswer(call=call, text=result.text, is_error=result.is_error)
            for call, result in zip(reply.calls, results, strict=True)
        )
        messages = (*request.messages, reply, UserMessage(answers=answers))
        request = request.model_copy(update={"messages": messages})
    lines = dict.fromkeys(f"- {_line(result)}" for result in notes.results)
    return prompt("rehearsed", results="\n".join(lines)) if lines else ""


async def with_checked_recipes(
    edits: Sequence[Edit], inputs: EvolverInput
) -> tuple[list[Edit], list[str]]:
    """The edits, less any recipe that is malformed or wins nothing, and why each of those went."""
    checked, problems = [], []
    for edit in edits:
        content = dict(edit.content)
        if written := content.pop("recipe", None):
            try:
                content |= await _recipe_content(Recipe.model_validate(written), inputs)
            except ValidationError as error:
                problems.append(f"a recipe is malformed ({problems_in(error)})")
            except BadCall as error:
                problems.append(str(error))
        checked.append(edit.model_copy(update={"content": content}))
    return checked, problems


def recipe_schema(inputs: EvolverInput) -> Data:
    names = list(_objects(inputs, inputs.episodes[0]))
    numbers = dict.fromkeys(("dx", "dy", "radius"), {"type": "number"})  # noqa: RUF024
    fields = {"anchor": {"type": "string", "enum": names}, **numbers}
    fields["mirror"] = {"type": "string", "enum": ["", *names]}
    return {"anyOf": [object_schema(fields), {"type": "null"}]}


def about_recipes(inputs: EvolverInput, episodes: Sequence[Episode]) -> str:
    def positions(episode: Episode) -> str:
        objects = _objects(inputs, episode).items()
        return ", ".join(f"{name} ({each['x']}, {each['y']})" for name, each in objects)

    return prompt("recipes", positions="\n".join(f"{e.id}: {positions(e)}" for e in episodes))


async def _recipe_content(recipe: Recipe, inputs: EvolverInput) -> Data:
    names = _objects(inputs, inputs.episodes[0])
    if recipe.anchor not in names or recipe.mirror not in ("", *names):
        raise BadCall(f"the recipe {recipe.as_typed()} names an object that is not in the scene")
    content = {"recipe": recipe.model_dump()}
    if (rehearsal := rehearsal_of(inputs)) is None:
        return content
    [result] = await rehearsal.test([recipe])
    if not result.won:
        raise BadCall(f"the recipe {_line(result)}, so it is not kept")
    return content | {"rehearsed": (len(result.won), len(result.tried))}


async def _answer(notes: _Notes, call: ToolCall) -> ToolResult:
    try:
        result: ToolResult = await bound([rehearse], call)(notes)
    except BadCall as error:
        return refused(str(error))
    return result


def _line(result: RecipeResult) -> str:
    won = sorted(result.won)
    named = f" ({', '.join(won[:_NAMED])}{', …' * (len(won) > _NAMED)})" if won else ""
    return f"{result.recipe.as_typed()} won {len(won)} of {len(result.tried)}{named}"


def _objects(inputs: EvolverInput, episode: Episode) -> Data:
    objects: Data = looked_at(inputs, episode)["objects"]
    return objects


@dataclass(frozen=True)
class PuzzleRecipes:
    puzzles: PuzzleSet

    builtin_actor = staticmethod(builtin_actor)
    builtin_evolver = staticmethod(builtin_evolver)
    checked = staticmethod(with_checked_recipes)

    def offer(self, skill: Skill, seed: int) -> tuple[Offer, str]:
        action, text = work_out(skill.recipe or {}, self.puzzles.scene(seed), self.puzzles.laws)
        recipe = recipe_with_record(skill)
        offer = Offer(skill=skill.id, recipe=recipe, action=action, pinned=skill.pinned)
        return offer, text + rehearsal_text(skill)

    def suggestion(self, action: Data) -> Placement:
        return Placement(**action)

    def call_at(self, numbers: Iterable[float]) -> ToolCall:
        return ToolCall(name=TRY, arguments=Placement(*numbers)._asdict())

    def fits(self, recipe: Data) -> bool:
        return str(recipe.get("anchor")) in self.puzzles.object_names

    def rehearsal(self, seeds: Mapping[str, int], rollouts: int, key: str) -> Rehearsal:
        return Rehearsal({id: self.puzzles.open(seed) for id, seed in seeds.items()}, rollouts, key)

    def question(self, inputs: EvolverInput, episodes: Sequence[Episode]) -> tuple[Data, str]:
        return recipe_schema(inputs), about_recipes(inputs, episodes)

    async def rehearse(self, ask: Ask, question: Request, inputs: EvolverInput) -> str:
        rehearsal = rehearsal_of(inputs)
        return await rehearsed(ask, question, rehearsal) if rehearsal else ""

    def records(self, inputs: EvolverInput) -> list[Edit]:
        if inputs.name != "skills" or not any(each.start.offers for each in inputs.episodes):
            return []
        own = [s.id for s in inputs.bank.skills if s.author == "evolver" and not s.pinned]
        return records(inputs, played_in(inputs), own)
