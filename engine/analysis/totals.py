"""What all of a report's runs took."""

from collections.abc import Sequence

from engine.analysis.sources import PARTS, Source
from engine.values import Value


class Totals(Value):
    runs: int
    errors: int
    bad_turns: int
    rollouts: int
    tokens: int
    estimated_tokens: int
    cost_usd: float
    """Of the runs whose price is known."""
    priced_runs: int
    transfer_tokens: int
    """Each transfer once, however many runs began with its bank. Not among `tokens`."""
    transfer_estimated_tokens: int
    transfer_cost_usd: float | None


def total(runs: Sequence[Source]) -> Totals:
    tallies = [tally for run in runs for part in PARTS if (tally := run.part(part))]
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    transfers = one_for_each_transfer(runs)
    prices = [run.transfer_cost_usd for run in transfers]
    return Totals(
        runs=len(runs),
        errors=sum(tally.errors or 0 for tally in tallies),
        bad_turns=sum(tally.bad_turns or 0 for tally in tallies),
        rollouts=sum(run.rollouts or 0 for run in runs),
        tokens=sum(run.tokens for run in runs),
        estimated_tokens=sum(run.estimated_tokens or 0 for run in runs),
        cost_usd=sum(costs),
        priced_runs=len(costs),
        transfer_tokens=sum(run.transfer_tokens for run in transfers),
        transfer_estimated_tokens=sum(run.transfer_estimated_tokens or 0 for run in transfers),
        transfer_cost_usd=None if None in prices else sum(filter(None, prices)),
    )


def one_for_each_transfer(runs: Sequence[Source]) -> list[Source]:
    """The first run that began with each transfer's bank, or else with one made from that."""
    direct = {(run.transfer, run.bank): run for run in reversed(runs) if run.transferred_from}
    counted = {transfer for transfer, _ in direct}
    later = {run.transfer: run for run in reversed(runs) if run.transfer not in counted}
    return [run for run in (*direct.values(), *later.values()) if run.transfer]
