"""What an Actor is told as an episode starts."""

from engine.agents.prompts import entry_text, prompt
from engine.models.catalog import BUILTIN
from engine.runs.events import EpisodeStarted, Offer
from engine.runs.schedule import Round, episode_id
from engine.runs.settings import Settings
from engine.tools.task import SUBMIT, Task
from skills.bank import Bank
from skills.entries import Entry, Skill
from skills.retrieval import retrieve


def brief(settings: Settings, round: Round, seed: int, task: Task, bank: Bank) -> EpisodeStarted:
    remembers = settings.rules.memory == "bank"
    skills, mistakes = retrieve(bank, settings) if remembers else ([], [])
    # Recipes come with the built-in agent, whether it reads them or wrote them.
    with_recipes = BUILTIN in (settings.model, settings.evolver_model)
    recipes = {skill.id: skill.recipe for skill in skills if skill.recipe and with_recipes}
    worked_out = {id: task.work_out(recipe) for id, recipe in recipes.items()}

    def shown(entry: Entry) -> str:
        here = worked_out.get(entry.id) if isinstance(entry, Skill) else None
        return entry_text(entry) + (f"\n  in this scene: {here.text}" if here else "")

    memory = [
        prompt(name, entries="\n".join(map(shown, entries)))
        for name, entries in (("memory_skills", skills), ("memory_mistakes", mistakes))
        if entries
    ]
    return EpisodeStarted(
        episode=episode_id(settings.level, seed),
        seed=seed,
        variant=settings.variant,
        phase=round.phase,
        round=round.number,
        max_turns=settings.turns,
        bank=bank.version if remembers else None,
        curated=remembers and bank.curated,
        retrieved=tuple(entry.id for entry in (*skills, *mistakes)),
        offers=tuple(
            Offer(skill=id, recipe=recipe, action=worked_out[id].action)
            for id, recipe in recipes.items()
        ),
        system=prompt("actor", task=task.description, turns=settings.turns, submit=SUBMIT),
        prompt="\n\n".join([*memory, prompt("begin")]),
        tools=task.tools,
    )
