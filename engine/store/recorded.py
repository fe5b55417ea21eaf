"""The runs of a language model that come with hexa-lab. They are only ever read."""

from pathlib import Path
from typing import NamedTuple

# In a checkout this is a link to examples/recorded; a wheel has the files themselves.
FOLDER = Path(__file__).with_name("recorded_runs").resolve()

_WHO = "A Claude model, whose version was not recorded, played this over MCP"
_AFRESH = f"{_WHO}, with a fresh conversation for each episode"


class Recording(NamedTuple):
    name: str
    title: str
    how: str
    """How it was played, and so what it can show."""

    @property
    def path(self) -> Path:
        return FOLDER / self.name


RECORDINGS = (
    Recording(
        "catapult",
        "catapult: writing skills",
        f"{_WHO}, as Actor and Evolver in one conversation throughout. "
        "It shows real skills, but not what a bank adds.",
    ),
    Recording(
        "synthesis-learned",
        "synthesis: learning a bank",
        f"{_AFRESH} and each evolution, so only the bank carried over.",
    ),
    Recording(
        "synthesis-with-bank",
        "synthesis: new seeds, with that bank",
        f"{_AFRESH}, and the bank of synthesis-learned, frozen.",
    ),
    Recording(
        "synthesis-no-bank", "synthesis: new seeds, with no bank", f"{_AFRESH}, and no bank."
    ),
)


def recording_at(path: Path) -> Recording | None:
    path = path.resolve()
    return next((each for each in RECORDINGS if each.path == path), None)
