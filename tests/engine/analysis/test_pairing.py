import pytest

from engine.analysis.report import report_on
from engine.analysis.statistics import holm
from engine.core.errors import InputError
from hexa_tui.reports.files import report_text


@pytest.fixture
def runs(made_up):
    return [
        made_up([turns + rng] * 9, f"{level}/{method}{rng}", level=level, method=method, rng=rng)
        for level in ("catapult", "cliffhanger")
        for method, turns in (("hexa", 2), ("react", 9), ("offline", 4))
        for rng in range(3)
    ]


@pytest.mark.parametrize(
    ("name", "pairs", "of_runs"),
    [
        ("React", ["M1 M2", "M3 M2", "M4 M5", "M6 M5"], 36),
        ("m3", ["M1 M3", "M2 M3"], 18),
        ("cliffhanger/hexa1", ["M5 M4", "M6 M4"], 8),
    ],
)
def test_only_the_baseline_is_compared(runs, name, pairs, of_runs):
    report = report_on(runs, name)
    compared = report.method_comparisons
    assert [f"{each.a} {each.b}" for each in compared] == pairs
    assert len(report.comparisons) == of_runs
    assert {each.b for each in report.comparisons} == set(report.baseline)
    both = [p for each in compared for p in (each.p_value, each.turns_p_value)]
    assert [each.turns_p_holm for each in compared] == holm(both)[1::2]


@pytest.mark.parametrize(
    ("name", "words"),
    [("direct", "no method"), ("M9", "no method"), ("", "no method"), ("hexa", "fits 2 methods")],
)
def test_an_unknown_or_ambiguous_baseline_is_refused(runs, made_up, name, words):
    with pytest.raises(InputError, match=words):
        report_on([*runs, made_up([1], level="catapult", turns=3)], name)


@pytest.mark.parametrize("repeats", [1, 3, None])
@pytest.mark.parametrize("baseline", [None, "M1"])
def test_a_report_grows_in_step_with_its_runs(made_up, repeats, baseline):
    def size(number):
        runs = [
            made_up([2] * 8, f"{n:03}", rng=n, turns=1 + (n // repeats if repeats else n % 2))
            for n in range(number)
        ]
        return len(report_text(report_on(runs, baseline), "json"))

    assert size(300) <= 12 * size(30)


def test_very_many_methods_are_compared_with_the_first(made_up):
    runs = [made_up([2] * 8, str(n), rng=n, turns=1 + n // 3) for n in range(39)]
    assert [each.b for each in report_on(runs).method_comparisons] == ["M1"] * 12
    assert len(report_on(runs, pairs=True).method_comparisons) == 78


def test_too_few_repeats_are_named(runs):
    (caveat,) = (each for each in report_on(runs[1:]).caveats if "Too few repeats" in each.text)
    assert caveat.runs == ("catapult/hexa1", "catapult/hexa2")
