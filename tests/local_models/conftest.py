"""Here `codex` and `backend` lead to a real llama-server, whose window is the `window` fixture."""

import pytest

from support.llama import ModelServerBackend, use_local_model
from support.model_servers import llama_server


@pytest.fixture
def window():
    return 16_384


@pytest.fixture
def template():
    """Jinja text to use in place of the model's own template."""


@pytest.fixture
def backend(window, template, tmp_path_factory):
    with (
        llama_server(tmp_path_factory.mktemp("server"), window, template) as origin,
        ModelServerBackend(origin) as running,
    ):
        yield running


@pytest.fixture
def codex(codex):
    use_local_model(codex)
    return codex
