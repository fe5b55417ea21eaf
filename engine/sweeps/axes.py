"""A list in a sweep file is an axis of the grid. How one is told, and how it names a run."""

import re
from hashlib import sha256
from typing import Any, get_origin

from engine.core.settings import Settings
from engine.core.values import Data

_LONGEST_VALUE = 40


def is_axis(key: str, value: Any) -> bool:
    """Some settings are lists themselves: a goal's two names, and seeds given as numbers."""
    if not isinstance(value, list):
        return False
    if key == "goal":
        return not value or any(isinstance(each, list) for each in value)
    field = Settings.model_fields.get(key)
    if field and get_origin(field.annotation) is tuple:
        return not all(isinstance(each, int) for each in value)
    return True


def spelled(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(spelled, value))
    return str(value).lower() if isinstance(value, bool) else "none" if value == "" else str(value)


def label(values: Data) -> str:
    """For a folder's name. It depends on these values alone, so lists can grow or be reordered."""
    pairs = (f"{key}={shortened(spelled(values[key]), _LONGEST_VALUE)}" for key in sorted(values))
    return "-".join(pairs)


def shortened(text: str, most: int) -> str:
    """Fit for any file system. Whatever that loses, a digest makes up for."""
    safe = re.sub(r"[^\w.,=-]+", "_", text.lower(), flags=re.ASCII)
    if safe == text and len(text) <= most:
        return text
    return f"{safe[: most - 9]}.{sha256(text.encode()).hexdigest()[:8]}"
