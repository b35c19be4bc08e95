"""Real llama.cpp and Ollama servers on loopback, serving the tiny model, which only says "ok"."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

from support.codex import TIMEOUT_SECONDS
from support.tools import require_for_local_models

MODEL = "tiny"
# Ollama reads Go's templates, not Jinja.
_OLLAMA_TEMPLATE = """{{ range .Tools }}{{ . }}
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def llama_server(directory, window, template=None):
    """Yields the server's origin. `template` is Jinja text to use in place of the model's own."""
    port = _free_port()
    command = [
        require_for_local_models("servers/bin/llama-server"),
        *("--model", require_for_local_models("tiny.gguf"), "--alias", MODEL),
        *("--ctx-size", window, "--parallel", 1, "--predict", 8, "--threads", 1),
        *("--cache-ram", 0, "--flash-attn", "on", "--offline", "--no-webui", "--no-warmup"),
        *("--host", "127.0.0.1", "--port", port),
        *(("--chat-template", template) if template else ()),
    ]
    with _serving(command, {}, directory, f"http://127.0.0.1:{port}", "/health") as origin:
        yield origin


@contextmanager
def ollama_server(directory, window):
    """Yields the server's origin. The model is imported from its file, and is not loaded yet."""
    program, host = require_for_local_models("ollama/bin/ollama"), f"127.0.0.1:{_free_port()}"
    variables = {"OLLAMA_HOST": host, "OLLAMA_CONTEXT_LENGTH": str(window), "OLLAMA_NO_CLOUD": "1"}
    modelfile = directory / "Modelfile"
    modelfile.write_text(
        f'FROM {require_for_local_models("tiny.gguf")}\nTEMPLATE """{_OLLAMA_TEMPLATE}"""\n'
        "PARAMETER num_predict 8\nPARAMETER num_thread 1\n"
    )
    with _serving([program, "serve"], variables, directory, f"http://{host}", "/api/ps") as origin:
        env = {"HOME": str(directory), **variables}
        command = [program, "create", MODEL, "--file", modelfile]
        subprocess.run(command, env=env, capture_output=True, check=True, timeout=TIMEOUT_SECONDS)
        yield origin


def fetch(url, body=None):
    """The JSON that a GET gives, or a POST if there is a body."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with _DIRECT.open(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


def count_text(origin, text):
    """llama-server's own count of a text."""
    return len(fetch(f"{origin}/tokenize", {"content": text})["tokens"])


@contextmanager
def _serving(command, variables, directory, origin, health_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), **variables}
    log = directory / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not _answers(origin + health_path):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield origin
    finally:
        process.terminate()
        process.wait()


def _answers(url):
    try:
        fetch(url)
    except OSError:
        return False
    return True


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
