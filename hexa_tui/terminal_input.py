"""Bytes from a terminal that are not UTF-8, as in an old-style mouse report, must end nothing."""

import codecs
from functools import partial

from textual.drivers import linux_driver

_ERRORS = "hexa_lab.a_mark_for_each_byte"


def _mark_one_byte(error: UnicodeError) -> tuple[str, int]:
    """A mouse report has three bytes. With fewer marks, it would swallow the next key."""
    assert isinstance(error, UnicodeDecodeError)
    return "\N{REPLACEMENT CHARACTER}", error.start + 1


def survive_any_bytes() -> None:
    """Textual decodes strictly, and has no setting for it."""
    codecs.register_error(_ERRORS, _mark_one_byte)
    vars(linux_driver)["getincrementaldecoder"] = lambda encoding: partial(
        codecs.getincrementaldecoder(encoding), _ERRORS
    )
