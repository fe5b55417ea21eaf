"""What a sweep will not be able to show, said before it runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from engine.analysis.methods import FEWEST_REPEATS
from engine.analysis.repeats import INCIDENTAL
from engine.sweeps.plan import Planned


def too_few_repeats(runs: Sequence[Planned]) -> tuple[str, ...]:
    """Repeats may come from several entries, or from a list of `rng`."""
    numbers: dict[object, int] = {}
    method_of: dict[Planned, int] = {}
    rngs = defaultdict[int, set[int]](set)
    for run in runs:
        own = run.settings.model_dump_json(exclude={*INCIDENTAL, "bank"})
        bank = tuple(method_of[source] for source in run.sources) or run.settings.bank
        method = (own, *run.settings.level_mark.values(), bank, run.transfers)
        method_of[run] = numbers.setdefault(method, len(numbers))
        rngs[method_of[run]].add(run.settings.rng)
    rivals = Counter({method_of[run]: run.settings.level for run in runs}.values())
    entries = dict.fromkeys(
        run.entry
        for run in runs
        if len(rngs[method_of[run]]) < FEWEST_REPEATS and rivals[run.settings.level] > 1
    )
    if not entries:
        return ()
    return (
        f"With fewer than {FEWEST_REPEATS} repeats, the methods of {', '.join(entries)} cannot be "
        f"tested against any other. Set repeats = {FEWEST_REPEATS} or more.",
    )
