"""Runs of one episode each, as when every seed gets a fresh conversation, taken as one run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from engine.analysis.repeats import method_key
from engine.analysis.sources import Source, figures
from skills.seeds import format_seeds

_SUMMED = ("errors", "attempted", "assisted", "bad_turns")


def join_pieces(runs: Sequence[Source]) -> list[Source]:
    """The same runs, but for those that learn nothing and differ only in their one seed."""
    alike = defaultdict[str, list[Source]](list)
    for run in runs:
        if run.settings and run.only_seed is not None:
            same = run.settings | {"seeds": "", "bank": run.bank, "curated": run.curated}
            if not run.agent:  # A server that is started for each episode cannot know its client.
                same["agent_digest"] = ""
            alike[method_key(same | {"max_cost": 0, "max_tokens": 0, "jobs": 0})].append(run)
    replaced: dict[int, Source | None] = {}
    for group in alike.values():
        ordered = sorted(group, key=lambda run: run.only_seed or 0)
        # As within a run: wins end sooner than losses, so nothing counts past the first gap.
        pieces = list(takewhile(lambda run: run.finished, ordered))
        is_each_once = len({run.only_seed for run in group}) == len(group)
        if pieces[1:] and is_each_once and any(run.results for run in pieces):
            replaced |= dict.fromkeys(map(id, pieces)) | {id(pieces[0]): _joined(pieces)}
    return [kept for run in runs if (kept := replaced.get(id(run), run))]


def _joined(pieces: Sequence[Source]) -> Source:
    first, results = pieces[0], tuple(each for run in pieces for each in run.results)
    seeds = format_seeds([run.only_seed or 0 for run in pieces])
    causes = sum((Counter(run.error_causes) for run in pieces), Counter[str]())
    return first.model_copy(
        update=figures(results, max(run.budget for run in pieces))
        | {key: sum(getattr(run, key) for run in pieces) for key in _SUMMED}
        | {
            "run": f"{first.run} and {len(pieces) - 1} more",
            "pieces": tuple(run.run for run in pieces),
            "settings": (first.settings or {}) | {"seeds": seeds},
            "error_causes": dict(causes),
        }
    )
