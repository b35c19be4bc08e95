import pytest

pytest.register_assert_rewrite("support.conversation")

from support.conversation import CLASSIC_MODEL, DEFAULT_MODEL, Conversation  # noqa: E402


@pytest.fixture
def backend():
    from support.counting_backend import CountingBackend

    with CountingBackend() as running:
        yield running


@pytest.fixture(params=[DEFAULT_MODEL, CLASSIC_MODEL])
def model(request):
    """A scenario runs in code mode and with classic tools, unless it names its own model."""
    return request.param


@pytest.fixture
def user(codex, model, monkeypatch):
    # A reading depends on the config and the model catalogue that Codex ran with.
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))
    conversation = Conversation(codex, model)
    yield conversation
    conversation.quits()
