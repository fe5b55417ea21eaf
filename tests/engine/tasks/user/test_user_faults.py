"""A task that raises, hangs, differs or is killed."""

import subprocess
import time
from pathlib import Path

import pytest

from engine.api import LastingFault, run_experiment
from tests.support.command import PROGRAM, hexa_lab
from tests.support.user_tasks import LOCK, halver, lock, notes, run, said, told

CLOSES = "def close(self): note('closed')\n"
COUNTING = """
tries = 0
@tool
def guess(self, number: int):
    self.tries += 1
    if self.tries == 3 and not os.path.exists("notes"):
        note("once")
        {}
    return Outcome(True) if self.tries == 4 else f"Try {{self.tries}}."
"""
AS_A_PROCESS = [PROGRAM, "run", "lock.py", "--model=claude", "--method=react", "--out=run"]


def guess(body, kind="def"):
    return f"@tool\n{kind} guess(self, number: int): {body}\n"


def test_a_killed_episode_is_replayed(claude):
    lock(COUNTING.format("os.kill(os.getpid(), 9)"))
    assert subprocess.run([*AS_A_PROCESS, "--seeds=6"]).returncode == -9
    Path("lock.py").unlink()  # The run has a copy.
    assert hexa_lab("resume", "run").code == 0 and len(claude.requests) == 4
    assert told() == {"lock-6": ["Try 1.", "Try 2.", "Try 3.", "You have won."]}


def test_a_replay_that_differs_is_said():
    assert run(lock(COUNTING.format("1 / 0"))).code == 1
    lock(COUNTING.format("pass").replace("Try", "Go"))
    done = hexa_lab("resume", "run")
    assert done.code == 1 and "now answers 'Go 1.', and the log has 'Try 1.'" in said(done)
    assert hexa_lab("resume", "run", "--restart", "--json").json["solved"] == 1
    assert told()["lock-6"][0] == "Go 1."


@pytest.mark.parametrize(
    ("fault", "words", "closed"),
    [
        ("def __init__(self, seed): 1 / 0", "1 / 0", 0),
        ("def __init__(self, seed): raise BadCall('Oh')", "raise BadCall", 0),
        (guess("1 / 0"), "1 / 0", 1),
        (guess("sys.exit(3)"), "sys.exit(3)", 1),
        (guess("sys.exit(3)", "async def"), "sys.exit(3)", 1),
        (guess("raise asyncio.CancelledError", "async def"), "raise asyncio", 1),
        (guess("raise TimeoutError"), "raise TimeoutError", 1),
        ("def close(self): note('closed'); 1 / 0", "1 / 0", 1),
        (guess("{}['first']") + "async def close(self): note('closed'); 1 / 0", "'first'", 1),
    ],
)
def test_a_fault_pauses_with_the_users_traceback(fault, words, closed):
    done = run(lock(CLOSES + fault))
    assert done.code == 1 and words in said(done) and "lock.py" in "".join(done.err.split())
    assert "session.py" not in done.err and len(notes()) == closed
    assert done.json["episodes"] == done.json["solved"]
    lock()
    assert hexa_lab("resume", "run", "--json").json["solved"] == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (guess("return object()"), "Return text or JSON"),
        (guess("return iter(int, 1)"), "Return text or JSON"),
        (guess("return Outcome(True, score=7)"), "from 0 to 1"),
        ("def picture(self): return object()", "failed in picture"),
        ("def features(self): return {'a': 'b'}", "failed in features"),
        ("def reward(self, won, turns): pass", "from -1 to 1"),
    ],
)
def test_an_unfit_answer_pauses(fault, words):
    with pytest.raises(LastingFault, match=words):
        run_experiment(lock(fault), halver, method="episodic", warmup="1", seeds="6")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("None", "Done."),
        ("np.float32(0.5)", "0.5"),
        ("{np.int64(1): np.eye(2, dtype=int), 'n': np.nan}", '{"1":[[1,0],[0,1]],"n":"NaN"}'),
        ("{*'cab'}", '["a","b","c"]'),
        ("range(3)", "range(0, 3)"),
        (r"'\ud800'", "?"),
        ("'x' * 5_020_000", "x" * 20_000 + "\n[cut: 5,000,000 more characters]"),
        ("ToolResult(summary='x' * 20_001)", "x" * 20_000 + "\n[cut: 1 more characters]"),
    ],
    ids=lambda value: value[:20],
)
def test_answers_become_text(value, text):
    task = lock(guess(f"import numpy as np; return {value}"))
    run_experiment(task, halver, "run", method="react", seeds="6", turns=1)
    assert told() == {"lock-6": [text]}


def test_a_process_exits_although_its_task_hangs():
    lock("""
    def __init__(self, seed): self.seed = seed
    def close(self): note("closed")
    @tool
    def guess(self, number: int):
        return time.sleep(999) if self.seed == 6 else self.hang()
    async def hang(self):
        if self.seed == 7:
            await asyncio.to_thread(time.sleep, 999)
        await asyncio.sleep(0.2)
        time.sleep(999)
    """)
    words = ["--seeds=6-8", "--jobs=3", "--time-limit=1"]
    done = subprocess.run(AS_A_PROCESS + words, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "--time-limit" in done.stderr and len(notes()) == 3
    lock()
    assert hexa_lab("resume", "run", "--json").json["solved"] == 3


def test_an_instance_that_comes_too_late_is_closed():
    slow = "def __init__(self, seed):\n    while not os.path.exists('go'): time.sleep(0.01)\n"
    assert "no answer to __init__" in said(run(lock(slow + CLOSES), "--time-limit", 0.1))
    Path("go").touch()
    for _ in range(1000):
        time.sleep(0 if notes() else 0.01)
    assert notes() == ["closed"]


@pytest.mark.parametrize(("method", "more"), [("reflexion", ()), ("react", ("--max-cost", 0))])
def test_each_instance_is_closed_once(method, more):
    run(lock(CLOSES + "def __init__(s, seed): s.code = 0; note('made')"), *more, method=method)
    assert notes() == ["made", "closed"] * (2 if method == "reflexion" else 1)


@pytest.mark.parametrize(
    ("kind", "wait"), [("def", "time.sleep"), ("async def", "await asyncio.sleep")]
)
def test_the_global_generator_in_parallel(kind, wait):
    draws = guess(f"{wait}(0.002); return random.random()", kind)
    task = lock(f"def __init__(self, seed): random.seed(seed + 1)\n{draws}")
    for jobs in (1, 8):
        run_experiment(task, halver, f"j{jobs}", method="react", seeds="6-13", turns=3, jobs=jobs)
    assert told("j1") == told("j8") and told("j8")["lock-6"][0] == "0.32383276483316237"


def test_random_needs_a_random_call():
    assert "define random_call" in said(run(LOCK, method="random"))
    done = run(lock("def random_call(self, rng): return 5"), method="random")
    assert done.code == 1 and "Return ToolCall" in said(done)
