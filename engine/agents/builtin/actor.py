"""The built-in Actor: retrieved recipes first, then new places."""

from engine.agents.actors import dice
from engine.models.chat import Reply, ToolCall
from engine.runs.episode import Episode
from engine.runs.play import Actor
from engine.tools.task import LOOK, TRY


def builtin_actor(rng: int) -> Actor:
    async def reply(episode: Episode) -> Reply:
        offers = [offer for offer in episode.start.offers if offer.action]
        turn = len(episode.turns)
        if turn < len(offers):
            call = ToolCall(name=TRY, arguments=offers[turn].action or {})
            return Reply(text=f"Trying {offers[turn].skill}.", calls=(call,))
        if turn == len(offers):
            return Reply(text="Looking at the scene.", calls=(ToolCall(name=LOOK),))
        random = dice(rng, episode)
        objects = episode.results[len(offers)].data["objects"]
        near = random.choice([each for each in objects.values() if each["moves"]])
        action = {
            "x": round(near["x"] + random.gauss(0, 1), 2),
            "y": round(random.uniform(near["y"], 4.5), 2),
            "radius": round(random.uniform(0.2, 1.5), 2),
        }
        return Reply(text="Trying a new place.", calls=(ToolCall(name=TRY, arguments=action),))

    return reply
