"""Routing works out where Codex 0.177.3 would send its requests, and sends them to us instead."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ctxleft.codex.config import Table, load_config
from ctxleft.codex.home import codex_home
from ctxleft.codex.process import ask, command_for, find_codex
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import object_of, text_of

BUILT_IN = "openai"
LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
OSS_DEFAULT_MODELS = {"ollama": "gpt-oss:20b", "lmstudio": "openai/gpt-oss-20b"}
LOCAL_URL_VARIABLE = "CODEX_OSS_BASE_URL"
API_URL = "https://api.openai.com/v1"
CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_API_KEY_WORDINGS = ("API key configured", "Logged in using an API key")  # The second is older.

_LOOPBACK = "127.0.0.1"
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_FILE")
_PLAIN_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")

_LONG_NAMES = {
    "-a": "--ask-for-approval",
    "-c": "--config",
    "-C": "--cd",
    "-i": "--image",
    "-m": "--model",
    "-o": "--output-last-message",
    "-p": "--profile",
    "-s": "--sandbox",
}
_TAKE_A_VALUE = {
    *_LONG_NAMES.values(),
    *("--add-dir", "--color", "--disable", "--enable", "--env", "--listen", "--local-provider"),
    *("--output-schema", "--remote", "--remote-auth-token-env", "--thread-source"),
    "--cloud-skills-snapshot",
}
_WITHOUT_A_SCREEN = {
    *("app-server", "archive", "completion", "debug", "delete", "doctor", "e", "exec"),
    *("exec-server", "features", "help", "login", "logout", "mcp", "mcp-server"),
    *("migrate-nfs-db", "migrate-rollouts", "plugin", "review", "sandbox", "unarchive", "update"),
}
# Some commands send by way of a server that we did not start, or that would outlive the proxy.
_SERVED_ELSEWHERE = (
    ["agents"],
    ["queue"],
    ["remote-control"],
    ["app-server", "daemon"],
    ["app-server", "proxy"],
)
# Codex treats Azure specially, and knows it by one of these in its URL, or else by its name.
_AZURE = re.compile(
    r"(openai|cognitiveservices|aoai)\.azure\.|azure-api\.|azurefd\.|windows\.net/openai", re.I
)


@dataclass
class Arguments:
    """The fields hold as much of Codex's command line as decides where requests go."""

    words: Sequence[str]
    operands: list[str] = field(default_factory=list)
    """The operands come before any `--`: the subcommands, then perhaps a prompt."""
    options: dict[str, str] = field(default_factory=dict)
    """Each option has its last value, under its long name. A flag's value is empty."""
    overrides: list[str] = field(default_factory=list)
    """Each `-c` gives an override."""
    after_overrides: int = 0
    """At this place in `words`, one more `-c` outranks the others without displacing them."""

    @property
    def first_operand(self) -> str:
        return self.operands[0] if self.operands else ""

    def config(self) -> Table:
        """Leaves out a project's own files, since Codex lets none say where requests go."""
        profile, ignore_user = self.options.get("--profile"), "--ignore-user-config" in self.options
        return load_config(None, profile, self.overrides, ignore_user=ignore_user)


@dataclass(frozen=True)
class Provider:
    id: str
    base_url: str


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    """The environment is whole, and not only what we add."""


def read_arguments(words: Sequence[str]) -> Arguments:
    arguments = Arguments(words)
    place = 0
    while place < len(words) and (word := words[place]) != "--":
        place += 1
        if word == "-" or not word.startswith("-"):
            arguments.operands.append(word)
            continue
        name, value = _split_option(word)
        if value is None and name in _TAKE_A_VALUE and place < len(words):
            value = words[place]
            place += 1
        arguments.options[name] = value or ""
        if name == "--config" and value is not None:
            arguments.overrides.append(value)
            arguments.after_overrides = place
    return arguments


def choose_provider(arguments: Arguments, codex: str | None, upstream: str | None) -> Provider:
    """`codex` and `upstream` are the values of --codex and --upstream. Connects to nothing."""
    config = arguments.config()
    local_provider = arguments.options.get("--local-provider")
    is_oss = "--oss" in arguments.options
    name = oss_provider(config, local_provider) if is_oss else provider_id(config)
    return Provider(name, upstream or _base_url(name, config, arguments, codex))


def provider_id(config: Table) -> str:
    return text_of(config.get("model_provider")) or BUILT_IN


def oss_provider(config: Table, local_provider: str | None) -> str:
    """Returns the provider that `--oss` selects."""
    if name := local_provider or text_of(config.get("oss_provider")):
        return name
    raise CtxleftError("with --oss, give --local-provider too: ollama or lmstudio")


def configured_url(provider: str, config: Table) -> str:
    """The URL is empty where it is OpenAI's own, which depends on the login."""
    if provider == BUILT_IN:
        return text_of(config.get("openai_base_url"))
    if provider in LOCAL_PORTS:
        port = os.environ.get("CODEX_OSS_PORT") or LOCAL_PORTS[provider]
        return os.environ.get(LOCAL_URL_VARIABLE) or f"http://localhost:{port}/v1"
    return text_of(definition_of(provider, config).get("base_url"))


def provider_key(provider: str, config: Table) -> str | None:
    """Returns the provider's own key, never that of the user's login with OpenAI."""
    definition = definition_of(provider, config)
    from_variable = os.environ.get(text_of(definition.get("env_key")))
    return from_variable or text_of(definition.get("experimental_bearer_token")) or None


def definition_of(provider: str, config: Table) -> Table:
    return object_of(object_of(config.get("model_providers")).get(provider))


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


def require_own_requests(arguments: Arguments) -> None:
    found = [" ".join(w) for w in _SERVED_ELSEWHERE if arguments.operands[: len(w)] == w]
    found += [option for option in ("--remote", "--cloud") if option in arguments.options]
    if found:
        raise CtxleftError(f"`codex {found[0]}` leaves its requests to another server: none to see")


def redirection(provider: Provider, base_url: str) -> tuple[list[str], dict[str, str]]:
    """Returns the options and the variables that lead `provider`'s requests straight to us."""
    if provider.id in LOCAL_PORTS:
        return [], {LOCAL_URL_VARIABLE: base_url, **_loopback_exempted()}
    return _address_options(provider, base_url), _loopback_exempted()


def redirected(binary: Path, arguments: Arguments, provider: Provider, base_url: str) -> Launch:
    options, variables = redirection(provider, base_url)
    words = list(arguments.words)
    words[arguments.after_overrides : arguments.after_overrides] = options
    if _would_use_daemon(binary, arguments):
        words.insert(0, "--no-daemon")
    return Launch(command_for(binary, words), {**os.environ, **variables})


def command_to_type(provider: Provider, base_url: str) -> str:
    """Spells out the redirection for a POSIX shell, or on Windows for PowerShell."""
    _require_exemption(dotenv_variables())  # The shell that runs it may have a proxy of its own.
    options, variables = redirection(provider, base_url)
    if sys.platform == "win32":
        quote, assignment = _quoted_for_powershell, "$env:{}={};"
    else:
        quote, assignment = shlex.quote, "{}={}"
    assignments = (assignment.format(name, quote(value)) for name, value in variables.items())
    return " ".join([*assignments, "codex", "--no-daemon", *map(quote, options)])


def _quoted_for_powershell(s: str) -> str:
    return "'" + s.replace("'", "''") + "'"


def _address_options(provider: Provider, base_url: str) -> list[str]:
    # Codex reads a bare value as a string, and quotes do not survive npm's launcher on Windows.
    if provider.id == BUILT_IN:
        return ["-c", f"openai_base_url={base_url}"]
    fields = {"base_url": base_url}
    if _AZURE.search(provider.base_url):
        fields["name"] = "azure"
    if "." in provider.id:  # Codex splits a key at every dot, quoted or not
        table = ",".join(f"{name}={json.dumps(value)}" for name, value in fields.items())
        return ["-c", f"model_providers={{{json.dumps(provider.id)}={{{table}}}}}"]
    settings = (f"model_providers.{provider.id}.{name}={value}" for name, value in fields.items())
    return [word for setting in settings for word in ("-c", setting)]


def _split_option(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return name, value if equals else None
    return _LONG_NAMES.get(word[:2], word[:2]), word[2:].removeprefix("=") or None


def _base_url(name: str, config: Table, arguments: Arguments, codex: str | None) -> str:
    if url := configured_url(name, config):
        return url
    if name == BUILT_IN or definition_of(name, config).get("requires_openai_auth"):
        return _url_for_login(arguments, codex)
    raise CtxleftError(f"the provider {name} has no base_url: name it with --upstream URL")


def _url_for_login(arguments: Arguments, codex: str | None) -> str:
    # The key outranks the login, in the commands that read it.
    if os.environ.get("CODEX_API_KEY") and arguments.first_operand in ("exec", "e", "review"):
        return API_URL
    overrides = [word for override in arguments.overrides for word in ("-c", override)]
    status = ask(find_codex(codex), *overrides, "login", "status")
    if "Logged in using ChatGPT" in status:
        return CHATGPT_URL
    if any(wording in status for wording in _API_KEY_WORDINGS):
        return API_URL
    if "Error loading configuration" in status:
        raise CtxleftError("Codex cannot load its config: `codex login status` says why")
    raise CtxleftError(
        "`codex login status` names neither ChatGPT nor an API key: "
        "log in, or say where requests go with --upstream URL"
    )


def _would_use_daemon(binary: Path, arguments: Arguments) -> bool:
    """The shared daemon would keep our address after the proxy has gone."""
    if arguments.first_operand in _WITHOUT_A_SCREEN or "--no-daemon" in arguments.options:
        return False
    return "--no-daemon" in ask(binary, "--help")


def _loopback_exempted() -> dict[str, str]:
    """Codex would send even loopback traffic, with the prompt and the key, to an HTTP_PROXY.

    Only the address itself, between commas, exempts it on both transports: Codex ignores `*`
    for an address over HTTP, and a range over WebSocket.
    """
    dotenv, exempted = dotenv_variables(), {}
    has_proxy = any(dotenv.get(name, os.environ.get(name)) for name in _PLAIN_PROXIES)
    if has_proxy or sys.platform in ("darwin", "win32"):  # The system may name one there.
        _require_exemption(dotenv)
    for name, other in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        hosts = os.environ.get(name) or os.environ.get(other) or _LOOPBACK
        # Codex reads NO_PROXY first. Curl and Python read no_proxy first, and need `*` alone.
        is_left = _names_loopback(hosts) or (name, hosts) == ("no_proxy", "*")
        exempted[name] = hosts if is_left else f"{hosts},{_LOOPBACK}"
    if sys.platform == "win32":
        del exempted["no_proxy"]  # There the two names are one variable.
    return exempted


def _require_exemption(dotenv: dict[str, str]) -> None:
    """Codex's `.env` outranks the variables that we give it."""
    for name in ("NO_PROXY", "no_proxy"):
        if name in dotenv and not _names_loopback(dotenv[name]):
            raise CtxleftError(
                f"add {_LOOPBACK} to {name} in {codex_home() / '.env'}: "
                "without it Codex sends what is meant for ctxleft to any HTTP proxy"
            )


def _names_loopback(hosts: str) -> bool:
    return _LOOPBACK in map(str.strip, hosts.split(","))
