"""The ways to write a task, and to name one."""

import subprocess
import sys
from pathlib import Path

import pytest

from engine.api import InputError, Outcome, Task, resume_experiment, run_experiment, tool
from engine.store.run import Run
from engine.tasks.catalog import families, tasks_of
from tests.support.user_tasks import HEAD, LOCK, halver, lock, run, said, told

DATACLASS = f'''from __future__ import annotations
{HEAD}
@dataclass(frozen=True)
class Box(Task):
    """Rules."""
    seed: int
    variant: int = 0
    size: Literal[1, 2] = 1
    limit: int | None = 3
    name: str = ""
    tags: list[str] = field(default_factory=list)

    @tool
    async def guess(self, number: int) -> Outcome:
        self.tags.append("x")
        return Outcome(True, [self.variant, self.size, self.limit, self.name, self.tags])
'''


def test_options_of_a_dataclass_are_typed_and_stored():
    Path("box.py").write_text(DATACLASS)
    options = [f"--set={each}" for each in ("size=2", "limit=null", "name=[7]", 'tags=["a"]')]
    assert run("box.py", "--variant", 4, *options, seeds="6-7").code == 0
    assert [*told().values()] == [['[4,2,null,"[7]",["a","x"]]']] * 2
    assert run("box.py", out="plain", seeds="6-7").code == 0
    assert [*told("plain").values()] == [['[0,1,3,"",["x"]]']] * 2
    for option, words in {
        "size=3": "1 or 2",
        "sise=1": "nearest is size",
        "tags=[": "list",
    }.items():
        done = run("box.py", "--set", option, out="bad")
        assert done.code == 2 and words in said(done) and not Path("bad").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DATACLASS.replace('"""Rules."""', ""), "no docstring"),
        (DATACLASS.replace("def guess", "def close"), "`close`. Rename"),
        (DATACLASS.replace("name: str", "reward: str"), "`reward`. Rename"),
        (DATACLASS.replace("name: str", "name: Missing"), "'Missing' is not defined"),
        (DATACLASS.replace("name: str", "name: Task"), "cannot be checked"),
        (DATACLASS.replace("number: int", "number: Task"), "not JSON"),
        (DATACLASS + "    @classmethod\n    def seeds(cls, options): return 1 / 0", "1 / 0"),
        (DATACLASS + "class Other(Box): pass", "box.py:Box"),
        ("x = 1", "no task"),
        ("def (", "SyntaxError"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_faulty_file_is_refused(text, words):
    Path("box.py").write_text(text)
    done = run("box.py")
    assert done.code == 2 and words in said(done) and not Path("run").exists()


def test_one_class_of_a_file_with_a_bom_crlf_and_a_sibling():
    Path("in").mkdir()
    Path("in/lock_codes.py").write_text("CODE = 49")
    more = "from lock_codes import CODE\nclass Easy(Lock):\n def __init__(s, seed): s.code = CODE\n"
    Path("in/two.py").write_text(LOCK.read_text() + more, encoding="utf-8-sig", newline="\r\n")
    assert run("in/two.py:Easy").code == 0 and told() == {"two_easy-6": ["It opens."]}


def test_a_task_may_use_our_names_for_its_own_state():
    more = """
    def __init__(self, seed): self.history, self.reward, self.picture = [], 3, None
    @tool
    def guess(self, number: int):
        self.history.append(number)
        return self.history
    """
    assert run(lock(more), turns=2).code == 0 and told() == {"lock-6": ["[49]", "[49,49]"]}


def test_an_entry_point(monkeypatch):
    info = Path("site/locks-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: locks\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hexa_lab.tasks]\nmy-lock = locks_package:Lock\n")
    Path("site/locks_package.py").write_text(f"print('Hello')\n{LOCK.read_text()}")
    monkeypatch.syspath_prepend(Path("site").absolute())
    assert run("my-lock").json["solved"] == 1 and "my_lock" in families()
    (info / "entry_points.txt").unlink()
    with pytest.raises(InputError, match="No installed package"):
        tasks_of(Run(Path("run")))


def test_a_local_class():
    class Local(Task):
        """Say 49."""

        stateless = True

        @tool
        def guess(self, number: int):
            return Outcome(number == 49)

    options = {"method": "react", "seeds": "6-7", "jobs": 2}
    with pytest.raises(InputError, match="Return a ToolCall"):
        run_experiment(Local, lambda view: (1, 2, 3), "run", **options)
    assert resume_experiment("run", halver, Local).solved == 2


def test_a_class_in_a_script_needs_no_pymunk():
    Path("script.py").write_text(
        LOCK.read_text() + "import sys, engine.api, engine.bridges.mcp_server\n"
        "from tests.support.user_tasks import halver, run\n"
        "assert engine.api.run_experiment(Lock, halver, method='react', seeds='6').solved\n"
        f"assert run({str(LOCK)!r}, method='hexa').json['solved']\n"
        "assert 'pymunk' not in sys.modules"
    )
    path = f"import runpy, sys; sys.path.append({str(LOCK.parents[2])!r}); "
    command = path + "runpy.run_path('script.py', run_name='__main__')"
    subprocess.run([sys.executable, "-c", command], check=True)
