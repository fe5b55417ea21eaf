"""A real Ollama on a loopback port, serving SmolLM2-135M. It proves the wiring, not skill."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexa-lab-tests"
_PROGRAM = CACHE / "ollama" / "bin" / "ollama"
_WEIGHTS = CACHE / "smollm2"

# One thread: several spin while they wait for each other, and crawl beside other tests.
_PLAIN = f"FROM {_WEIGHTS}\nPARAMETER temperature 0\nPARAMETER num_thread 1"

# Ollama grants the tools capability to a template that mentions tools. So small a model makes a
# call only if it is led to, hence the examples, which the template makes from the first tool.
_TOOLS_TEMPLATE = """<|im_start|>system
{{ .System }}{{ range .Tools }}
{{ .Function.Name }}: {{ .Function.Description }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
{{ if .ToolCalls }}{{ range .ToolCalls -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}{{ else }}{{ .Content }}{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}{{ if .Tools }}{{ range 3 }}<|im_start|>user
Call a tool.<|im_end|>
<|im_start|>assistant
{"name": "{{ (index $.Tools 0).Function.Name }}", "arguments": {}}<|im_end|>
{{ end }}<|im_start|>user
Call a tool.<|im_end|>
{{ end }}<|im_start|>assistant
"""


def is_installed():
    return _PROGRAM.exists() and _WEIGHTS.exists()


class OllamaServer:
    plain = "smol"
    """Has no tools of its own. Like the other, a bare name: put `ollama:` in front."""
    with_tools = "smol-tools"
    """Tends to call the first tool, with no arguments."""
    window = 8192

    def __init__(self, home):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self._address = probe.getsockname()
        self.url = f"http://127.0.0.1:{self._address[1]}"
        self._home = home
        self._process = None
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "OLLAMA_MODELS": str(home / "models"),
            "OLLAMA_HOST": self.url,
            "OLLAMA_NO_CLOUD": "1",
        }

    def __enter__(self):
        try:
            self.start()
            self._create(self.plain, _PLAIN)
            self._create(self.with_tools, f'FROM {self.plain}\nTEMPLATE """{_TOOLS_TEMPLATE}"""')
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._home / "models")

    @property
    def weights(self):
        """The GGUF file that Ollama made of the model."""
        return max((self._home / "models" / "blobs").iterdir(), key=lambda f: f.stat().st_size)

    def start(self):
        if self._process is not None:
            return
        log = self._home / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [_PROGRAM, "serve"],
                env=self._environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(self._address, timeout=1):
                return
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"Ollama did not start:\n{log.read_text()[-2000:]}")

    def stop(self):
        """Kills the server and the model's process, as a crash would."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _create(self, name, recipe):
        modelfile = self._home / "Modelfile"
        modelfile.write_text(recipe)
        command = [_PROGRAM, "create", name, "-f", modelfile]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
