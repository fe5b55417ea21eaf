"""The built-in Evolver: wins become recipes."""

from engine.agents.lesson import Lesson
from engine.models.chat import ToolCall
from engine.tools.recipe import Recipe
from engine.tools.task import LOOK
from skills.edits import Edit


async def builtin_evolver(lesson: Lesson) -> list[Edit]:
    edits = []
    for episode in lesson.wins if lesson.name == "skills" else ():
        trial = episode.results[-1].trial
        assert trial
        scene = lesson.tasks[episode.id].call(ToolCall(name=LOOK), ()).data
        name = scene["goal"][0]
        anchor, won = scene["objects"][name], trial.action
        dx, dy = round(won["x"] - anchor["x"], 3), round(won["y"] - anchor["y"], 3)
        recipe = Recipe(anchor=name, dx=dx, dy=dy, radius=won["radius"])
        words = {"title": f"Place by {name}", "principle": recipe.in_words()}
        content = words | {"recipe": recipe.model_dump()}
        edits.append(Edit(op="add", content=content, episodes=(episode.id,)))
    return edits
