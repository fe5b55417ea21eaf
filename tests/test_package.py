"""The wheel holds all that the command needs, wherever it is started."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_works_beside_folders_named_like_its_packages(tmp_path):
    home = tmp_path / "venv"
    venv.create(home)
    python, pip = home / "bin" / "python", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True
    )
    wheel = next(tmp_path.glob("*.whl"))
    subprocess.run([*pip, "--python", python, "install", "--no-deps", wheel], check=True)
    # The dependencies are borrowed. A folder added like this does not bring the checkout along.
    site = next(home.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("skills", "levels", "engine"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")

    command = [home / "bin" / "hexa-lab", "run", "catapult", "--warmup", "1", "--seeds", "6"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "Solved" in done.stdout, done.stderr
    assert (site / "hexa_tui" / "lab.tcss").exists()
