"""Whole runs on a real server. So small a model proves the wiring, and is not expected to win."""

from engine.analysis.summary import summarise
from tests.support.runs import played


def test_hexa_on_ollama(ollama, tmp_path):
    model = f"ollama:{ollama.plain}"
    run = played(tmp_path / "run", model=model, seeds="6", reply_tokens=400)
    summary = summarise(run)
    assert (summary.finished, summary.episodes, summary.errors) == (True, 1, 0)
    assert (summary.failed_passes, summary.cost_usd) == (0, 0) and summary.output_tokens > 0
    for episode in run.state.episodes.values():
        names = {tool.name for tool in episode.start.tools}
        assert all(turn.call and turn.call.name in names for turn in episode.turns)
    assert run.state.evolutions[0].passes["skills"].replies
