"""events.jsonl: one event a line, only ever appended to."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from engine.errors import InputError
from engine.runs.events import Event


@cache
def _event_type() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


class EventLog:
    """An event counts once its line has ended, so a torn last line was never written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = 0
        self._size = 0

    def unread(self) -> Iterator[Event]:
        """The events that have been added since the last call."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._size)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self.lines += 1
                self._size += len(line)
                if not line.isspace():
                    yield self._parse(line)

    def append(self, event: Event, durable: bool) -> None:
        """Only for the run's one writer, once it has read everything."""
        line = event.model_dump_json(exclude_defaults=True).encode()
        # The type is a default too, but nothing can be read without it.
        line = b'{"type":"%b"%b%b\n' % (event.type.encode(), b"," * (line != b"{}"), line[1:])
        with self.path.open("ab") as file:
            if file.tell() > self._size:
                file.truncate(self._size)
            file.write(line)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        self.lines += 1
        self._size += len(line)

    def damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged at line {self.lines}. Restore the file, or delete that "
            "line and all after it, in a copy of the run, to go on from there."
        )

    def _parse(self, line: bytes) -> Event:
        try:
            return _event_type().validate_json(line.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError:
            raise self.damaged() from None
