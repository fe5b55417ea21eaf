"""The hexa-lab command, in this process or in one of its own."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from hexa_tui.cli.main import main

PROGRAM = Path(sys.executable).with_name("hexa-lab")


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def hexa_lab(*words):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["hexa-lab", *map(str, words)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return Done(exit.value.code, out.getvalue(), err.getvalue())
