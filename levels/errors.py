"""The one error that this package raises on bad input."""


class LevelError(ValueError):
    """A level, scene or placement cannot be used. The message gives the cause and the fix."""
