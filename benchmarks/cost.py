"""What a catapult run would cost with Claude, from the real requests that a loopback server gets.

No model is called, so the length of its replies is an assumption: the constants below.
"""

import json
import os
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from tests.support.claude_answers import answer, call, text
from tests.support.claude_server import KEY, ClaudeServer
from tests.support.runs import citable, played, schema_of

MODEL = "claude-sonnet-4-6"
ACTOR_TOKENS = (200, 1000)
EVOLVER_TOKENS = 2000
ENTRY = "A sentence of advice, as a model might write it. " * 12
HEXA_TURNS, REACT_TURNS = 14, 23
"""The paper's means on catapult."""
EPISODES, WARMUP, EVOLUTIONS = 50, 5, 18


def script(tokens, turns):
    def respond(body):
        if schema := schema_of(body):
            cited = {"op": "add", "episodes": citable(body)[:1]}
            if "mistakes" in schema["properties"]:
                kind, words = "mistakes", ("description", "fix")
            else:
                kind, words = "skills", ("title", "principle")
            edits = [cited | {words[0]: f"Entry {n}", words[1]: ENTRY} for n in range(5)]
            return answer(text(json.dumps({kind: edits})), output_tokens=EVOLVER_TOKENS)
        tool = "finish" if len(body["messages"]) // 2 + 1 == turns else "simulate_action"
        return answer(text("Hmm " * tokens), call(tool, x=-4.0, y=4.0, radius=0.3))

    return respond


def last_round(server, tokens, turns, **settings):
    """The cost of one of its episodes, and of the evolution after it."""
    server.script = script(tokens, turns)
    with TemporaryDirectory() as folder:
        given = {"level": "catapult", "model": MODEL, "turns": 25, "round_size": 3}
        state = played(Path(folder), **given, **settings).state
    episodes = [each for each in state.episodes.values() if each.start.phase == "scored"]
    passes = state.evolutions[1].passes.values() if state.evolutions else ()
    evolution = sum(reply.usage.cost_usd for each in passes for reply in each.replies)
    return fmean(each.usage.cost_usd for each in episodes), evolution


def main():
    print("| Tokens a turn | ReAct episode | HExA episode | Evolution | ReAct run | HExA run |")
    print("|---|---|---|---|---|---|")
    with ClaudeServer() as server:
        os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY)
        for tokens in ACTOR_TOKENS:
            react, _ = last_round(server, tokens, REACT_TURNS, method="react", seeds="6")
            hexa, evolution = last_round(server, tokens, HEXA_TURNS, seeds="6-8")
            runs = EPISODES * react, (WARMUP + EPISODES) * hexa + EVOLUTIONS * evolution
            cells = [f"${each:.2f}" for each in (react, hexa, evolution)]
            print(f"| {tokens:,} |", " | ".join(cells + [f"${each:.0f}" for each in runs]), "|")


if __name__ == "__main__":
    main()
