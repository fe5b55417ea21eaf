"""Text from models, files and people, made safe to put on a terminal."""

import re

# Control characters but for newline and tab, direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNSAFE.sub("", text).expandtabs(4)


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
