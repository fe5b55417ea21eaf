from math import exp, log
from pathlib import Path
from statistics import fmean, linear_regression

from engine.api import ToolCall, run_experiment

TASK = Path(__file__).parents[3] / "examples/tasks/hidden_law.py"


def fitter(xs):
    def actor(view):
        if len(view.history) < len(xs):
            return ToolCall(name="measure", arguments={"x": xs[len(view.history)]})
        log_x = [log(x) for x in xs]
        log_y = [log(float(it.result.summary.split()[-1])) for it in view.history]
        p = round(2 * linear_regression(log_x, log_y).slope) / 2
        return ToolCall(
            name="submit", arguments={"a": exp(fmean(log_y) - p * fmean(log_x)), "p": p}
        )

    return actor


def test_a_fit_wins_if_it_keeps_to_where_the_instrument_works(tmp_path):
    options = {"method": "react", "seeds": "1-20"}
    careful = run_experiment(TASK, fitter([1, 2, 5, 10, 20, 30]), tmp_path / "a", **options)
    careless = run_experiment(TASK, fitter([20, 40, 60, 80, 100]), tmp_path / "b", **options)
    assert (careful.solved, careless.solved) == (20, 0)
