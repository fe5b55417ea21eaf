"""The strip of seeds, beside the solve rate and the turns by round."""

from textual.app import ComposeResult
from textual.containers import Horizontal

from engine.analysis.curves import by_round
from engine.analysis.summary import score, scored_episodes
from engine.runs.episode import Episode
from engine.runs.schedule import schedule
from engine.runs.state import RunState
from hexa_tui.widgets.curve import Curve
from hexa_tui.widgets.seed_strip import SeedStrip, Subject


class ProgressRow(Horizontal):
    def __init__(self, state: RunState) -> None:
        super().__init__(id="progress")
        self._state = state
        self.rounds = sum(round.phase == "scored" for round in schedule(state.settings))
        self.score = score([])
        self._ended: list[Episode] = []
        self.strip = SeedStrip(state)
        self._rate = Curve("Solve rate by round", id="solve-rate")
        self._turns = Curve("Turns by round", id="turns")

    def compose(self) -> ComposeResult:
        yield from (self.strip, self._rate, self._turns)

    def show(self, selected: Subject | None) -> None:
        self.strip.show(selected)
        if tested := scored_episodes(self._state, test=True):
            won = sum(each.outcome == "won" for each in tested)
            self.strip.border_subtitle = f"test seeds: {won}/{len(tested)} won"
        ended = scored_episodes(self._state)
        if ended == self._ended:
            return
        self._ended = ended
        self.score = so_far = score(ended)
        rounds = {each.round: each for each in by_round(so_far.results, so_far.budget)}
        every = [rounds.get(number) for number in range(1, self.rounds + 1)]
        helped = f" ({so_far.assisted} assisted)" if so_far.assisted else ""
        rates = [each.solve_rate if each else None for each in every]
        self._rate.show(rates, 1, f"{so_far.solve_rate or 0:.0%}{helped}")
        turns = [each.charged_turns if each else None for each in every]
        self._turns.show(turns, self._state.settings.turns, f"mean {so_far.charged_turns or 0:.1f}")
