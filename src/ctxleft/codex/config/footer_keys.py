"""The keys of config.toml that hand Codex's footer to an MCP server, as seen in 0.177.3."""

from ctxleft.codex.versions import version_numbers

FIRST_VERSION = "0.172"

FEATURE = ("features", "tui_extensions_statusline")
PROVIDER = ("tui", "status_line_provider")
SERVERS = ("mcp_servers",)
SERVER_NAME = "ctxleft"


def draws_providers(codex_version: str) -> bool:
    numbers = version_numbers(codex_version)
    built_from_source = numbers == (0, 0, 0)
    return built_from_source or numbers >= version_numbers(FIRST_VERSION)
