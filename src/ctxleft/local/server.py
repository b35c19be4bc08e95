"""A model's own server is asked for its window and, on llama.cpp, for a prompt's tokens.

No question here runs, loads or downloads a model. They go by `http.client`, which uses no proxy
and follows no redirect.
"""

import http.client
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import Annotated, Self, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from ctxleft.errors import CtxleftError
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json

PATIENCE_SECONDS = 2.0
LLAMA_CPP = "llama.cpp"
OLLAMA = "Ollama"
_BRISK_SECONDS = 0.5
_TIME_TO_GIVE_UP = 0.1
_MOST_BYTES = 16 * 1024 * 1024  # The pieces of half a million tokens fit.
# A llama.cpp router would otherwise load the model that a question names, or even fetch it.
_NO_LOADING = "autoload=false"
_NONSENSE = "gave an answer that ctxleft cannot read"

T = TypeVar("T")
_Window = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class UnansweredError(CtxleftError):
    """The server did not tell us. The message says why, and reads on from "The server"."""


class _RefusedError(UnansweredError):
    """The server is well, and may take another question."""


class ServerFacts(msgspec.Struct, frozen=True):
    software: str
    window: int | None
    """Ollama and LM Studio give it only while the model is loaded."""


class _Slot(msgspec.Struct):
    n_ctx: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Props(msgspec.Struct):
    default_generation_settings: _Slot
    role: str = ""


class _Running(msgspec.Struct):
    name: str
    context_length: _Window | None = None


class _OllamaModels(msgspec.Struct):
    models: list[_Running]


class _InstanceConfig(msgspec.Struct):
    context_length: _Window


class _Instance(msgspec.Struct):
    id: str
    config: _InstanceConfig


class _Downloaded(msgspec.Struct):
    key: str
    loaded_instances: list[_Instance] = []


class _LmStudioModels(msgspec.Struct):
    models: list[_Downloaded]


class _Served(msgspec.Struct):
    id: str
    max_model_len: _Window | None = None


class _VllmModels(msgspec.Struct):
    data: list[_Served]


class _Rendered(msgspec.Struct):
    prompt: str


class _Token(msgspec.Struct, gc=False):
    piece: str | list[Annotated[int, msgspec.Meta(ge=0, le=255)]]


class _Tokens(msgspec.Struct):
    tokens: Annotated[list[_Token], msgspec.Meta(min_length=1)]


class LocalServer:
    """All its questions share `PATIENCE_SECONDS`. One thread may ask at a time."""

    def __init__(self, base_url: str, model: str, key: str | None = None) -> None:
        self.model = model
        self._url = urlsplit(base_url)
        self._root = self._url.path.rstrip("/").removesuffix("/v1")
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self.known_facts: ServerFacts | None = None
        self._seconds_left = PATIENCE_SECONDS - _TIME_TO_GIVE_UP
        self._failure: UnansweredError | None = None

    @classmethod
    def to_ask(
        cls, base_url: str, model: str, key: str | None = None, *, allow_remote: bool = False
    ) -> Self | None:
        """Returns None where we may not ask: about OpenAI's models, or beyond this machine."""
        try:
            url = urlsplit(base_url)
        except ValueError:
            return None
        if url.scheme not in ("http", "https") or not url.hostname or identify(model).is_openais:
            return None
        return cls(base_url, model, key) if allow_remote or _is_loopback(url.hostname) else None

    @contextmanager
    def free_if_brisk(self) -> Iterator[None]:
        """Quick answers use up no patience, so a healthy server can count many requests."""
        before = self._seconds_left
        yield
        if before - self._seconds_left < _BRISK_SECONDS:
            self._seconds_left = before

    def facts(self) -> ServerFacts:
        """Raises `UnansweredError`, as every question does. A window is asked for only once."""
        if self.known_facts and self.known_facts.window:
            return self.known_facts
        for ask in (self._llama_cpp, self._ollama, self._lm_studio, self._vllm):
            with suppress(_RefusedError):
                self.known_facts = ask()
                return self.known_facts
        raise UnansweredError("does not answer as llama.cpp, Ollama, LM Studio or vLLM does")

    def render(self, chat: Json) -> str:
        """Returns the prompt that llama.cpp makes of a Chat Completions request."""
        return self._ask(f"/apply-template?{_NO_LOADING}", _Rendered, chat).prompt

    def tokenize(self, prompt: str) -> list[bytes]:
        """Returns the text of each token, those that llama.cpp adds included."""
        flags = dict.fromkeys(("add_special", "parse_special", "with_pieces"), True)
        question = {"model": self.model, "content": prompt, **flags}
        tokens = self._ask(f"/tokenize?{_NO_LOADING}", _Tokens, question).tokens
        return [t.piece.encode() if isinstance(t.piece, str) else bytes(t.piece) for t in tokens]

    def _llama_cpp(self) -> ServerFacts:
        props = self._ask("/props", _Props)
        if props.role == "router":
            try:
                props = self._ask(f"/props?model={quote(self.model)}&{_NO_LOADING}", _Props)
            except _RefusedError:
                return ServerFacts(LLAMA_CPP, None)
        return ServerFacts(LLAMA_CPP, props.default_generation_settings.n_ctx or None)

    def _ollama(self) -> ServerFacts:
        running = self._ask("/api/ps", _OllamaModels).models
        windows = {each.name.lower(): each.context_length for each in running}
        name = self.model.lower()
        return ServerFacts(OLLAMA, windows.get(name) or windows.get(f"{name}:latest"))

    def _lm_studio(self) -> ServerFacts:
        models = self._ask("/api/v1/models", _LmStudioModels).models
        loaded = [(model.key, each) for model in models for each in model.loaded_instances]
        chosen = [each for _, each in loaded if each.id == self.model]
        chosen = chosen or [each for key, each in loaded if key == self.model]
        windows = (each.config.context_length for each in chosen)
        return ServerFacts("LM Studio", min(windows, default=None))

    def _vllm(self) -> ServerFacts:
        for served in self._ask("/v1/models", _VllmModels).data:
            if served.id == self.model and served.max_model_len:
                return ServerFacts("vLLM", served.max_model_len)
        raise _RefusedError("names no window")

    def _ask(self, path: str, shape: type[T], question: Json | None = None) -> T:
        if self._failure:
            raise self._failure
        began = time.monotonic()
        try:
            status, answer = self._exchange(path, question)
            if status != HTTPStatus.OK:
                raise _RefusedError(f"answered {path.partition('?')[0]} with HTTP {status}")
            return msgspec.json.decode(answer, type=shape)
        except (ValueError, RecursionError) as error:
            raise _RefusedError(_NONSENSE) from error
        finally:
            self._seconds_left -= time.monotonic() - began

    def _exchange(self, path: str, question: Json | None) -> tuple[int, bytes]:
        """A thread talks, since a socket's timeout ends neither a look-up nor a drip of bytes."""
        reply: Future[tuple[int, bytes]] = Future()
        sockets: list[socket.socket] = []
        body = None if question is None else msgspec.json.encode(question)

        def talk() -> None:
            try:
                with closing(self._connection()) as connection:
                    connection.connect()
                    sockets.append(connection.sock)  # The waiting thread may have to cut it off.
                    method = "GET" if body is None else "POST"
                    connection.request(method, self._root + path, body, self._headers)
                    with connection.getresponse() as response:
                        reply.set_result((response.status, response.read(_MOST_BYTES + 1)))
            except (OSError, ValueError, http.client.HTTPException) as error:
                reply.set_exception(error)

        try:
            if self._seconds_left > 0:
                threading.Thread(target=talk, daemon=True).start()
            status, answer = reply.result(max(0, self._seconds_left))
            if len(answer) <= _MOST_BYTES:
                return status, answer
            reason = "gave an answer that is too large"
        except TimeoutError:
            reason = f"did not answer in {PATIENCE_SECONDS:g} s"
            for each in sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
        except (OSError, ValueError):
            reason = "cannot be reached"
        except http.client.HTTPException:
            reason = _NONSENSE
        self._failure = UnansweredError(reason)
        raise self._failure

    def _connection(self) -> http.client.HTTPConnection:
        is_secure = self._url.scheme == "https"
        kind = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        port = self._url.port or kind.default_port
        return kind(self._url.hostname or "", port, timeout=PATIENCE_SECONDS)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
