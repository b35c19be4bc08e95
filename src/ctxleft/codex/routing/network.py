"""The variables that decide how Codex reaches a server. As of 0.177.3."""

import os
import re

from ctxleft.codex.home import codex_home
from ctxleft.errors import CtxleftError

_LOOPBACK = "127.0.0.1"
_COVER_LOOPBACK = {_LOOPBACK, "*", "127.0.0.0/8"}
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_FILE")
_PLAIN_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_EXEMPTIONS = ("NO_PROXY", "no_proxy")


def dotenv_variables() -> dict[str, str]:
    """From Codex's `.env`, which outranks the environment that it is started with."""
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


def _require_no_override(dotenv: dict[str, str]) -> None:
    has_proxy = any(dotenv.get(name, os.environ.get(name)) for name in _PLAIN_PROXIES)
    for name in _EXEMPTIONS:
        hosts = re.split(r"[\s,]+", dotenv.get(name, _LOOPBACK))
        if has_proxy and _COVER_LOOPBACK.isdisjoint(hosts):
            raise CtxleftError(
                f"add {_LOOPBACK} to {name} in {codex_home() / '.env'}: "
                "without it Codex sends what is meant for ctxleft to your HTTP proxy"
            )
