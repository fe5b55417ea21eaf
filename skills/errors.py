"""The one error that this package raises on bad input."""


class BankError(ValueError):
    """A bank, an edit or a file cannot be used. The message gives the cause and the fix."""
