from tests.support.command import PROGRAM, hexa_lab
from tests.support.terminal import Terminal


def findings(*words):
    done = hexa_lab("doctor", "--json", *words)
    return done.code, {
        each["check"]: (each["status"], each["detail"]) for each in done.json["checks"]
    }


def test_with_no_models_it_says_how_to_get_them():
    code, found = findings()
    assert code == 0 and found["Runs"][0] == "ok"
    assert "ollama serve" in found["Ollama"][1] and "ANTHROPIC_API_KEY" in found["Claude"][1]


def test_a_key_is_checked_at_no_cost(claude):
    code, found = findings("--model", "claude-nonesuch")
    assert (code, found["Claude"][0], found["claude-nonesuch"][0]) == (1, "ok", "problem")
    assert not claude.requests


def test_ollamas_models_are_listed_and_a_missing_one_is_named(ollama):
    code, found = findings("--model", "ollama:absent")
    assert code == 1 and f"ollama:{ollama.plain}" in found["Ollama"][1]
    assert "ollama pull absent" in found["ollama:absent"][1]


def test_a_terminal_is_measured():
    with Terminal(PROGRAM, "doctor") as terminal:
        terminal.read_until(lambda: b"160x48" in terminal.output)
