"""The families of tasks that come from other libraries."""

import os

import pytest

from engine.tasks.catalog import FAMILIES


def need(family):
    """Where it cannot run, the tests skip, or fail in CI."""
    if missing := FAMILIES[family].missing:
        if os.environ.get("CI"):
            pytest.fail(f"{family} needs {missing}.")
        pytest.skip(f"{family} needs {missing}.", allow_module_level=True)
