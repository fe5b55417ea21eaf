"""How a report grows from 30 to 300 runs of one level: `python benchmarks/reports.py`."""

import asyncio
import shutil
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from engine.analysis.report import build_report
from engine.launch.experiments import configure
from engine.launch.start import create_run, run_to_end
from hexa_tui.reports.files import report_text

REPEATS = {"many repeats": 300, "many methods of 3 runs": 3, "many methods of 1 run": 1}


async def play(path: Path) -> None:
    experiment = configure({"level": "down_to_earth", "method": "react", "seeds": "6-13"})
    await run_to_end(await create_run(experiment, path))


def copies(run: Path, folder: Path, repeats: int) -> list[Path]:
    paths = [shutil.copytree(run, folder / f"{number:03}") for number in range(300)]
    for number, path in enumerate(paths):
        text = (path / "run.toml").read_text().replace("rng = 0", f"rng = {number}")
        method = f"gate_size = {1 + number // repeats}"
        (path / "run.toml").write_text(text.replace("gate_size = 5", method))
    return paths


def written(paths: list[Path]) -> int:
    """As a sweep writes it. Gives the size of the JSON."""
    report = build_report(paths)
    return [len(report_text(report, format)) for format in ("html", "markdown", "json")][-1]


def measure(paths: list[Path]) -> tuple[float, float, float]:
    start = process_time()
    size = written(paths)
    seconds = process_time() - start
    tracemalloc.start()
    written(paths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, size / 1e6


def main() -> None:
    print("| Runs | CPU, s | Memory, MB | JSON, MB |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        asyncio.run(play(run := Path(scratch, "run")))
        for name, repeats in REPEATS.items():
            paths = copies(run, Path(scratch, name), repeats)
            written(paths[:9])  # So that imports are not measured.
            both = zip(measure(paths[:30]), measure(paths), strict=True)
            print(f"| {name} |", *(f"{a:.2f} to {b:.2f} ({b / a:.1f}×) |" for a, b in both))


if __name__ == "__main__":
    main()
