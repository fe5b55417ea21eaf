"""The base of everything that is written to a run."""

from typing import Any

from pydantic import BaseModel, ConfigDict

Data = dict[str, Any]
"""Plain JSON."""


class Value(BaseModel):
    # Deferring the build keeps start-up quick: most commands use few of these.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
