"""Other people's published data, which is read in place and never committed."""

import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(relative: str) -> Path:
    """The path of a file or folder. Where it is absent the test skips, or fails in CI."""
    path = SHARED_DATA / relative
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"The reference data ../shared/data/{relative} is absent.")
    return path
