"""Expected failures. Each message gives the cause and the fix, in a line or two."""


class InputError(ValueError):
    """What was asked for cannot be done as it stands."""


class LastingFault(Exception):
    """Something outside the run is wrong, and waiting will not mend it."""
