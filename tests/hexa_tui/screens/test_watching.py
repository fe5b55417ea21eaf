from hexa_tui.app import Lab
from tests.support.lab import awaited, screen_text, sees


@awaited
async def test_enter_alone_shows_the_built_in_agent_learning_catapult(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with Lab().run_test(size=(160, 48)) as pilot:
        await pilot.press("enter")
        await sees(pilot, "simulate_action")
        assert "catapult · hexa · built-in agent" in screen_text(pilot.app)
        assert any("\u2801" <= glyph <= "\u28ff" for glyph in screen_text(pilot.app))
        await pilot.press("f")
        await sees(pilot, "Skills · v")
        await sees(pilot, "in the prompt")
