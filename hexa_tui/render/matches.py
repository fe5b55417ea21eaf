"""A match and the scoreboard, in words."""

from collections import Counter
from collections.abc import Iterable

from engine.core.episode import Episode
from engine.launch.match import Match
from hexa_tui.render.results import agent_name, dollars
from hexa_tui.render.text import count, one_line

_MARKS = {"you": "✓", "agent": "✗", "draw": "=", None: "·"}
_VERDICTS = {"you": "You take it", "agent": "The agent takes it", "draw": "A draw"}


def match_title(match: Match) -> str:
    if not match.agent:
        return one_line(f"{match.you.settings.level} · you, alone")
    settings = match.agent.settings
    agent = agent_name(settings.method, settings.model) + " with a bank" * bool(settings.bank)
    return one_line(f"{settings.level} · you v {agent}")


def seed_marks(match: Match) -> str:
    return "".join(_MARKS[match.winner(seed)] for seed in match.seeds[:20])


def tally_text(*matches: Match) -> str:
    tally = Counter(winner for match in matches for winner in map(match.winner, match.seeds))
    runs = [run for match in matches for run in (match.you, match.agent) if run]
    cost = (
        f" · {dollars(spent)}"
        if (spent := _cost(run.state.usage.cost_usd for run in runs)) != 0
        else ""
    )
    return f"you {tally['you']} : {tally['agent']} agent, {tally['draw']} drawn{cost}"


def verdict_text(match: Match, seed: int) -> str:
    yours, theirs = match.episodes(seed)
    if not (yours and yours.end):
        left = match.you.settings.turns - (len(yours.turns) if yours else 0)
        return (
            f"Seed {seed}: {count(left, 'turn')} left; fewer win. Arrows or a click move the ball."
        )
    winner = match.winner(seed)
    if not (winner and theirs):
        return f"Seed {seed}: you {_outcome(yours)}. The agent is still playing…"
    over = " The match is over." if all(map(match.winner, match.seeds)) else ""
    return f"{_VERDICTS[winner]}: you {_outcome(yours)}, it {_outcome(theirs)}.{over}"


def _outcome(episode: Episode) -> str:
    if episode.outcome == "error":
        return "ended in an error"
    return f"{episode.outcome} in {count(len(episode.turns), 'turn')}"


def _cost(costs: Iterable[float | None]) -> float | None:
    listed = list(costs)
    return None if None in listed else sum(cost or 0 for cost in listed)
