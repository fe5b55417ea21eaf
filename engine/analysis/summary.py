"""A run's results, as numbers."""

from collections.abc import Sequence
from statistics import fmean

from engine.analysis.intervals import wilson
from engine.runs.episode import Episode
from engine.runs.folder import Run
from engine.runs.schedule import episode_id
from engine.runs.state import RunState
from engine.values import Value


class Result(Value):
    seed: int
    variant: int
    solved: bool
    turns: int
    round: int
    assisted: bool = False


class Score(Value):
    episodes: int
    """Those that were won or lost. An error is neither."""
    solved: int
    errors: int
    attempted: int
    assisted: int
    """Scored episodes in which a person gave a hint or took a turn."""
    solve_rate: float | None
    interval: tuple[float, float]
    mean_turns: float | None
    bad_turns: int
    """Turns spent on a reply with no call, or with a call that was refused."""
    results: tuple[Result, ...]


class Summary(Score):
    run: str
    level: str
    method: str
    model: str
    finished: bool
    curated: bool
    failed_passes: int
    """Passes of the Evolver that gave no usable answer."""
    rollouts: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None


def score(episodes: Sequence[Episode]) -> Score:
    ended = [episode for episode in episodes if episode.end]
    results = tuple(
        Result(
            seed=episode.start.seed,
            variant=episode.start.variant,
            solved=episode.outcome == "won",
            turns=len(episode.turns),
            round=episode.start.round,
            assisted=episode.assisted,
        )
        for episode in ended
        if episode.outcome != "error"
    )
    solved = sum(result.solved for result in results)
    return Score(
        episodes=len(results),
        solved=solved,
        errors=len(ended) - len(results),
        attempted=len(ended),
        assisted=sum(result.assisted for result in results),
        solve_rate=solved / len(results) if results else None,
        interval=wilson(solved, len(results)),
        mean_turns=fmean(result.turns for result in results) if results else None,
        bad_turns=sum(result.is_error for episode in ended for result in episode.results),
        results=results,
    )


def scored_episodes(state: RunState) -> list[Episode]:
    """In the order of their seeds, whatever order they were played in."""
    ids = (episode_id(state.settings.level, seed) for seed in state.settings.seeds)
    return [state.episodes[id] for id in ids if id in state.episodes]


def summarise(run: Run) -> Summary:
    state, settings = run.state, run.settings
    scored = scored_episodes(state)
    proposals = [each for evolution in state.evolutions.values() for each in evolution.proposals]
    return Summary(
        **dict(score(scored)),
        **dict(state.usage),
        run=str(run.path),
        level=settings.level,
        method=settings.method,
        model=settings.model,
        finished=state.finished,
        curated=any(episode.start.curated for episode in scored),
        failed_passes=sum(bool(proposal.failure) for proposal in proposals),
        rollouts=state.rollouts,
    )
