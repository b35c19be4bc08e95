"""Here `codex` and `backend` lead to a real llama-server, whose window is the `window` fixture."""

from contextlib import ExitStack
from functools import cache

import pytest

from support.codex import PATIENT
from support.llama import ModelServerBackend, use_local_model
from support.model_servers import llama_server


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr("ctxleft.local.server.PATIENCE_SECONDS", 20)


@pytest.fixture
def window():
    return 16_384


@pytest.fixture
def template():
    """Jinja text to use in place of the model's own template."""


@pytest.fixture(scope="session")
def server_for(tmp_path_factory):
    """Tests with the same window and template share a server, which keeps only a prompt's cache."""

    @cache
    def origin(window, template):
        directory = tmp_path_factory.mktemp("server")
        return servers.enter_context(llama_server(directory, window, template))

    with ExitStack() as servers:
        yield origin


@pytest.fixture
def backend(server_for, window, template):
    with ModelServerBackend(server_for(window, template)) as running:
        yield running


@pytest.fixture
def codex(codex):
    use_local_model(codex)
    codex.env |= PATIENT
    return codex
