"""The failures that are told to a person in a line or two, never as a traceback."""

from engine.errors import InputError, LastingFault
from levels.errors import LevelError
from skills.errors import BankError

BAD_INPUT = (InputError, LevelError, BankError)
EXPECTED = (*BAD_INPUT, LastingFault, OSError)
