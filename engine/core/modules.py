"""A user's Python file as a module, made from its text."""

import sys
from contextlib import redirect_stdout
from functools import cache
from importlib.util import decode_source
from linecache import cache as source_lines
from pathlib import Path
from types import ModuleType

from engine.core.digests import digest
from engine.core.errors import InputError, own_traceback
from engine.core.generators import separate_generators

MAX_BYTES = 2_000_000


def read_code(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return decode_source(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeDecodeError, SyntaxError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@cache
def load_module(path: str, text: str) -> ModuleType:
    separate_generators()
    module = ModuleType(f"hexa_task_{digest(path, text)}")
    module.__file__, sys.modules[module.__name__] = path, module
    source_lines[path] = (len(text), None, text.splitlines(keepends=True), path)
    if (folder := str(Path(path).parent)) not in sys.path:
        sys.path.append(folder)  # Last, so that a neighbour named `skills` hides nothing of ours.
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be loaded:\n{own_traceback(error)}") from None
    return module
