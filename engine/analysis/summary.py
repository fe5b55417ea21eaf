"""A run's results, as numbers."""

from collections.abc import Sequence
from statistics import fmean

from engine.analysis.intervals import wilson
from engine.models.chat import Usage
from engine.runs.episode import Episode
from engine.runs.folder import Run
from engine.runs.schedule import episode_id
from engine.runs.settings import EXTERNAL
from engine.runs.state import RunState
from engine.values import Value
from skills.files import fingerprint


class Result(Value):
    seed: int
    variant: int
    solved: bool
    turns: int
    round: int
    assisted: bool = False


class SetApart(Value):
    """A scene that a shift has spoiled. It is in no score."""

    seed: int
    variant: int
    reason: str
    """trivial or unsolvable."""
    solved: bool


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
    external: bool
    """Played by an outside agent, which may remember more than its bank."""
    bank: str
    """The fingerprint of the bank that it began with, if that held anything."""
    history_known: bool
    test: Score | None
    """The frozen evaluation that ends it, if there is one."""
    failed_passes: int
    """Passes of the Evolver that gave no usable answer."""
    rollouts: int
    rehearsal_rollouts: int
    bank_rehearsal_rollouts: int
    """Those that had gone into the bank that it began with."""
    shift: str
    set_apart: tuple[SetApart, ...]
    search_rollouts: int
    """Spent on finding what to set apart. They are not among `rollouts`."""
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    estimated_tokens: int
    cost_usd: float | None
    usage_by_episode: dict[str, Usage]
    """Of their replies. The rest of the total is the Evolver's, and failed or replaced tries."""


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


def scored_episodes(state: RunState, test: bool = False) -> list[Episode]:
    """In the order of their seeds, whatever order they were played in."""
    seeds = state.settings.test_seeds if test else state.settings.seeds
    ids = (episode_id(state.settings.level, seed) for seed in seeds)
    begun = (state.episodes[id] for id in ids if id in state.episodes)
    return [episode for episode in begun if _counts(state, episode)]


def _counts(state: RunState, episode: Episode) -> bool:
    if examined := state.examined.get(episode.id):
        return examined.finding == "fair"
    return not (state.settings.shift and episode.outcome in ("won", "lost"))


def _set_apart(state: RunState) -> tuple[SetApart, ...]:
    spoiled = (
        SetApart(
            seed=(episode := state.episodes[id]).start.seed,
            variant=episode.start.variant,
            reason=examined.finding,
            solved=episode.outcome == "won",
        )
        for id, examined in state.examined.items()
        if examined.finding != "fair"
    )
    return tuple(sorted(spoiled, key=lambda each: each.seed))


def summarise(run: Run) -> Summary:
    state, settings = run.state, run.settings
    scored, tested, first = scored_episodes(state), scored_episodes(state, test=True), run.bank(0)
    proposals = [each for evolution in state.evolutions.values() for each in evolution.proposals]
    return Summary(
        **dict(score(scored)),
        **dict(state.usage),
        run=str(run.path),
        level=settings.level,
        method=settings.method,
        model=settings.model,
        finished=state.finished,
        external=settings.model == EXTERNAL,
        curated=any(episode.start.curated for episode in (*scored, *tested)),
        bank=fingerprint(first) if first.entries else "",
        history_known=first.history_known,
        test=score(tested) if settings.test_seeds else None,
        failed_passes=sum(bool(proposal.failure) for proposal in proposals),
        rollouts=state.rollouts,
        rehearsal_rollouts=state.rehearsal_rollouts,
        bank_rehearsal_rollouts=first.rehearsal_rollouts,
        shift=settings.shift,
        set_apart=_set_apart(state),
        search_rollouts=sum(each.rollouts for each in state.examined.values()),
        usage_by_episode={
            id: used for id, e in sorted(state.episodes.items()) if (used := e.usage).tokens
        },
    )
