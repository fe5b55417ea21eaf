"""A real llama-server on a loopback port. It proves the wiring, not skill."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from tests.support.ollama_server import CACHE

PROGRAMS = CACHE / "llama" / "bin"
WINDOW = 8192


def shrunk(weights, folder):
    """SmolLM2 with one layer of its 30, since this build reads only a few tokens a second."""
    layers = ",".join(map(str, range(1, 30)))
    command = [PROGRAMS / "llama-quantize", "--pure", "--prune-layers", layers]
    subprocess.run([*command, weights, folder / "m.gguf", "Q8_0"], check=True, capture_output=True)
    return folder / "m.gguf"


@contextmanager
def llama_server(model):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    root, log = f"http://127.0.0.1:{port}", model.with_suffix(".log")
    command = [PROGRAMS / "llama-server", "--model", model, "--host", "127.0.0.1", "--port", port]
    command += ["--ctx-size", WINDOW, "--parallel", 1, "--threads", 1, "--flash-attn", "off"]
    with (
        log.open("wb") as output,
        subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while True:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[
                    -2000:
                ]
                with suppress(httpx.TransportError):
                    if httpx.get(f"{root}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield f"{root}/v1"
        finally:
            process.kill()
