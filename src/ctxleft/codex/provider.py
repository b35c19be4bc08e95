"""Works out which provider Codex 0.177.3 will use, its address, and the way there."""

import os
import re
from dataclasses import dataclass

from ctxleft.codex.arguments import Arguments
from ctxleft.codex.config import Table
from ctxleft.codex.home import codex_home
from ctxleft.codex.process import ask, find_codex
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import object_of, text_of

BUILT_IN = "openai"
LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
LOCAL_URL_VARIABLE = "CODEX_OSS_BASE_URL"
API_URL = "https://api.openai.com/v1"
CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_API_KEY_WORDINGS = ("API key configured", "Logged in using an API key")  # now, and formerly

_LOOPBACK = "127.0.0.1"
_COVER_LOOPBACK = {_LOOPBACK, "*", "127.0.0.0/8"}
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_FILE")
_PLAIN_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_EXEMPTIONS = ("NO_PROXY", "no_proxy")


@dataclass(frozen=True)
class Provider:
    id: str
    base_url: str


def choose_provider(arguments: Arguments, codex: str | None, upstream: str | None) -> Provider:
    """`codex` and `upstream` are the values of --codex and --upstream. Connects to nothing."""
    config = arguments.config()
    name = _provider_id(config, arguments)
    return Provider(name, upstream or _base_url(name, config, arguments, codex))


def dotenv_variables() -> dict[str, str]:
    """Reads the network's variables from Codex's `.env`, which outranks its environment."""
    path = codex_home() / ".env"
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except ValueError as error:
        raise CtxleftError(f"cannot read {path}: it is not UTF-8") from error
    return {
        name: value or "" for name, value in values.items() if _NETWORK_VARIABLE.fullmatch(name)
    }


def extra_certificates() -> str | None:
    return os.environ.get("CODEX_CA_CERTIFICATE") or os.environ.get("SSL_CERT_FILE")


def loopback_exempted() -> dict[str, str]:
    """Codex would send even loopback traffic, with the prompt and the key, to an HTTP_PROXY."""
    _require_no_override(dotenv_variables())
    exempted = {}
    for name, other in (_EXEMPTIONS, _EXEMPTIONS[::-1]):
        hosts = os.environ.get(name) or os.environ.get(other)
        exempted[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, _LOOPBACK]))
    return exempted


def _provider_id(config: Table, arguments: Arguments) -> str:
    if "--oss" not in arguments.options:
        return text_of(config.get("model_provider")) or BUILT_IN
    name = arguments.options.get("--local-provider") or text_of(config.get("oss_provider"))
    if not name:
        raise CtxleftError("with --oss, give Codex --local-provider too")
    return name


def _base_url(name: str, config: Table, arguments: Arguments, codex: str | None) -> str:
    if name == BUILT_IN:
        return text_of(config.get("openai_base_url")) or _url_for_login(arguments, codex)
    if name in LOCAL_PORTS:
        port = os.environ.get("CODEX_OSS_PORT") or LOCAL_PORTS[name]
        return os.environ.get(LOCAL_URL_VARIABLE) or f"http://localhost:{port}/v1"
    provider = object_of(object_of(config.get("model_providers")).get(name))
    if url := text_of(provider.get("base_url")):
        return url
    if provider.get("requires_openai_auth"):
        return _url_for_login(arguments, codex)
    raise CtxleftError(f"the provider {name} has no base_url: name it with --upstream URL")


def _url_for_login(arguments: Arguments, codex: str | None) -> str:
    # This key outranks the login, in the commands that read it.
    if os.environ.get("CODEX_API_KEY") and arguments.first_operand in ("exec", "e", "review"):
        return API_URL
    overrides = [word for override in arguments.overrides for word in ("-c", override)]
    status = ask(find_codex(codex), *overrides, "login", "status")
    if "Logged in using ChatGPT" in status:
        return CHATGPT_URL
    if any(wording in status for wording in _API_KEY_WORDINGS):
        return API_URL
    raise CtxleftError(
        "`codex login status` names neither ChatGPT nor an API key: "
        "log in, or say where requests go with --upstream URL"
    )


def _require_no_override(dotenv: dict[str, str]) -> None:
    has_proxy = any(dotenv.get(name, os.environ.get(name)) for name in _PLAIN_PROXIES)
    for name in _EXEMPTIONS:
        hosts = re.split(r"[\s,]+", dotenv.get(name, _LOOPBACK))
        if has_proxy and _COVER_LOOPBACK.isdisjoint(hosts):
            raise CtxleftError(
                f"add {_LOOPBACK} to {name} in {codex_home() / '.env'}: "
                "without it Codex sends what is meant for ctxleft to your HTTP proxy"
            )
