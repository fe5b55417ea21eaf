"""The characters that scenes and plots are drawn with."""

from enum import StrEnum


class Glyphs(StrEnum):
    BRAILLE = "braille"
    BLOCKS = "blocks"
    ASCII = "ascii"
