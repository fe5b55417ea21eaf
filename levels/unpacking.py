"""A bundle file is unpacked once. Its scenes then come from the user's cache."""

import json
import lzma
from contextlib import suppress
from hashlib import sha256
from io import BytesIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory

from levels.bundle_format import Entry, read_entries
from levels.errors import LevelError

MAX_PACKED = 64_000_000
MAX_UNPACKED = 256_000_000


def unpacked(packed: bytes) -> dict[int, Entry]:
    from platformdirs import user_cache_path

    cached = user_cache_path("hexa-lab") / "bundles-1" / f"{sha256(packed).hexdigest()}.json"
    with suppress(OSError, ValueError, TypeError):  # An absent or damaged copy is made again.
        rows = json.loads(cached.read_bytes())
        if entries := {seed: (variant, scene) for seed, variant, scene in rows}:
            return entries
    entries = _unpack(packed)
    with suppress(OSError):  # Without a cache it is only slower.
        cached.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cached.parent) as aside:
            new = Path(aside, "new")
            new.write_text(json.dumps([(seed, *entry) for seed, entry in entries.items()]))
            new.replace(cached)
    return entries


def _unpack(packed: bytes) -> dict[int, Entry]:
    try:
        with lzma.open(BytesIO(packed)) as file:
            # Seeking decompresses and discards, so a bomb is found before anything is kept.
            if file.seek(MAX_UNPACKED + 1) > MAX_UNPACKED:
                raise LevelError(f"it unpacks to more than {MAX_UNPACKED // 10**6} MB, the limit")
            file.seek(0)
            return read_entries(TextIOWrapper(file, "utf-8-sig"))
    except (lzma.LZMAError, EOFError):
        raise LevelError("it is not a whole lzma file; copy or download it again") from None
