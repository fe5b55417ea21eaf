"""A program on a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import time


class Terminal:
    def __init__(self, *command):
        self._ours, theirs = pty.openpty()
        env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "48"}
        self.process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env
        )
        self._theirs, self.output = theirs, b""

    def read_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.output[-500:]
            if select.select([self._ours], [], [], 0.05)[0]:
                self.output += os.read(self._ours, 65536)

    def type(self, keys):
        os.write(self._ours, keys)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)
