"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hexa_tui.render.glyphs import Glyphs

LevelName = Annotated[
    str, Argument(metavar="LEVEL", help="A name, a task's .py file, a TOML scene or a bundle.")
]
GOAL = "For a level from a file: the two objects that must touch."
Goal = Annotated[tuple[str, str] | None, Option(metavar="A B", help=GOAL)]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
BankPath = Annotated[
    Path, Argument(metavar="BANK", help="A bank file, or a run, meaning its latest bank.")
]
Seed = Annotated[int, Option(help="Which scene of the level.")]
Variant = Annotated[int, Option(help="Another scene for the same seed. The paper ran 0.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value.")]
GlyphsOption = Annotated[
    Glyphs,
    Option(
        case_sensitive=False,
        envvar="HEXA_LAB_GLYPHS",
        help="Try blocks or ascii if your font has poor braille.",
    ),
]
NewBank = Annotated[Path, Option(metavar="BANK", help="The bank file to write.")]
