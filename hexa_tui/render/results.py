"""A run's numbers, in words."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from engine.analysis.summary import Score, SetApart, Summary
from engine.models.catalog import BUILTIN
from engine.models.chat import Usage
from engine.runs.settings import EXTERNAL, Settings
from hexa_tui.render.text import count, plain
from skills.seeds import format_seeds

_SPOILED = {"trivial": "won with no ball", "unsolvable": "no longer solved by a search"}


def agent_name(method: str, model: str) -> str:
    if method == "random":
        return "no model"
    return {BUILTIN: "built-in agent", EXTERNAL: "external agent"}.get(model, model)


def title(settings: Settings) -> str:
    agent = agent_name(settings.method, settings.model)
    return " · ".join(filter(None, [settings.level, settings.method, agent, settings.shift]))


def dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:.2f}"


def spending(usage: Usage) -> str:
    return f"{count(usage.tokens, 'token')} · {dollars(usage.cost_usd)}"


def solved_text(score: Score) -> str:
    if score.solve_rate is None:
        return "nothing scored"
    low, high = score.interval
    return (
        f"{score.solved} of {score.episodes} = {score.solve_rate:.0%} "
        f"(95% interval {low:.0%} to {high:.0%})"
    )


def _errors_text(score: Score) -> str:
    errors = f"; {count(score.errors, 'error')}, so {score.solved} of {score.attempted} attempted"
    return errors if score.errors else ""


def apart_text(scenes: Sequence[SetApart]) -> str:
    return "; ".join(
        f"seed{'s' * (len(seeds) > 1)} {format_seeds(seeds)} ({words})"
        for reason, words in _SPOILED.items()
        if (seeds := [each.seed for each in scenes if each.reason == reason])
    )


def summary_table(summary: Summary) -> Table:
    agent = agent_name(summary.method, summary.model)
    rows = {
        "Run": summary.run + ("" if summary.finished else " (unfinished)"),
        "Experiment": f"{summary.level} · {summary.method} · {agent}",
        "Shift": summary.shift,
        "Solved": solved_text(summary)
        + _errors_text(summary)
        + (", with a curated bank" if summary.curated else ""),
        "External": summary.external and "the agent may remember more than its bank",
        "Test seeds": summary.test and solved_text(summary.test) + _errors_text(summary.test),
        "Set apart": apart_text(summary.set_apart),
        "Bank": not summary.history_known and "imported: the seeds that shaped it are unknown",
        "Assisted": summary.assisted and f"{count(summary.assisted, 'episode')}, by a person",
        "Mean turns": summary.mean_turns and f"{summary.mean_turns:.1f}",
        "Bad turns": summary.bad_turns,
        "Failed passes": summary.failed_passes,
        "Rollouts": f"{summary.rollouts:,}"
        + f", {summary.rehearsal_rollouts:,} of them in rehearsal"
        * bool(summary.rehearsal_rollouts),
        "Rehearsal": summary.bank_rehearsal_rollouts
        and f"{count(summary.bank_rehearsal_rollouts, 'rollout')} went into the given bank",
        "Search": summary.search_rollouts
        and f"{count(summary.search_rollouts, 'more rollout')}, to find what the shift spoiled",
        "Tokens": summary.input_tokens
        and f"{summary.input_tokens:,} in ({summary.cached_tokens:,} cached), "
        f"{summary.output_tokens:,} out",
        "Cost": dollars(summary.cost_usd),
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            table.add_row(name, Text(plain(str(value))))
    return table
