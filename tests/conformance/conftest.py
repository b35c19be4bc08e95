import pytest

pytest.register_assert_rewrite("support.conversation")

DEFAULT_MODEL = "gpt-6.3-astra"


@pytest.fixture
def backend():
    from support.counting_backend import CountingBackend

    with CountingBackend() as running:
        yield running


@pytest.fixture(params=[DEFAULT_MODEL, "gpt-5.5"])
def model(request):
    """A scenario runs in code mode and with classic tools, unless it names its own model."""
    return request.param


@pytest.fixture
def user(codex, model, monkeypatch):
    from support.conversation import Conversation

    # A reading depends on the config and the model catalogue that Codex ran with.
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))
    conversation = Conversation(codex, model)
    yield conversation
    conversation.quits()
