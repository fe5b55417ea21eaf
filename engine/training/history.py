"""What a training's weights have been shaped by, at any step."""

from engine.core.digests import digest
from engine.core.lineage import Lineage, episodes_behind
from engine.core.settings import INCIDENTAL
from engine.core.task_set import TaskSet
from engine.models.weights import lineage_of
from engine.store.run import Run

_NOT_OF_METHOD = {*INCIDENTAL, "model", "bank", "sources", "steps", "test_seeds", "test_every"}


def lineage_after(run: Run, tasks: TaskSet, step: int) -> Lineage:
    settings, first, examples = run.settings, run.header.weights, run.header.examples
    assert first
    bank, episodes = run.bank(0), first.episodes + episodes_behind(run.bank(0))
    if not step:
        return first.model_copy(update={"episodes": episodes})
    if examples:
        lineage, episodes = first.shaped_by(examples.as_bank), episodes + examples.episodes
    else:
        played = bank.having_seen(tasks.name, settings.seeds[: step * settings.seeds_per_step])
        lineage = first.shaped_by(tasks.marked(played))
        episodes += step * settings.step_size
    if settings.evolves and (evolver := lineage_of(settings.evolver_model)):
        lineage = lineage.shaped_by(evolver.as_bank)
    how = settings.model_dump_json(exclude=_NOT_OF_METHOD), examples and examples.method, step
    stages = (*first.stages, settings.method_name)
    return lineage.model_copy(
        update={"stages": stages, "episodes": episodes, "method": digest(first.method, how)}
    )
