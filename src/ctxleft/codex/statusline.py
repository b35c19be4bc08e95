"""Codex tells a status line provider this on each poll (0.172 to 0.177.3)."""

from msgspec import Struct, field

from ctxleft.codex.home import is_at_least

FIRST_VERSION = "0.172"

FEATURE = ("features", "tui_extensions_statusline")
PROVIDER = ("tui", "status_line_provider")
SERVERS = ("mcp_servers",)
SERVER_NAME = "ctxleft"


def draws_providers(codex_version: str) -> bool:
    return is_at_least(codex_version, FIRST_VERSION)


class Model(Struct):
    display_name: str = ""
    id: str | None = None
    provider: str = ""
    reasoning_level: str | None = None
    service_tier: str | None = None
    service_tier_display_name: str | None = None


class Context(Struct):
    used_tokens: int | None = None
    context_window_size: int | None = None
    used_percentage: float | None = None


class TotalTokens(Struct):
    total_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class Cost(Struct):
    total_cost_usd: float | None = None
    total_credits: float | None = None


class Usage(Struct):
    context: Context = field(default_factory=Context)
    total: TotalTokens = field(default_factory=TotalTokens)
    cost: Cost = field(default_factory=Cost)


class Detail(Struct):
    """Each small table of the snapshot has one or two of these fields."""

    state: str | None = None
    cwd: str | None = None
    policy: str | None = None
    display_name: str | None = None
    display_mode: str | None = None
    cli_version: str | None = None
    headline: str | None = None


class Thread(Struct):
    id: str = ""
    name: str | None = None
    model: Model = field(default_factory=Model)
    usage: Usage = field(default_factory=Usage)
    agent: Detail = field(default_factory=Detail)
    workspace: Detail = field(default_factory=Detail)
    approval: Detail = field(default_factory=Detail)
    permissions: Detail = field(default_factory=Detail)


class RateLimitWindow(Struct):
    used_percent: float
    window_minutes: int | None = None


class RateLimit(Struct):
    limit_id: str = ""
    primary_limit: RateLimitWindow | None = None
    secondary_limit: RateLimitWindow | None = None


class Account(Struct):
    rate_limits: list[RateLimit] = []
    workspace: Detail = field(default_factory=Detail)


class Config(Struct):
    statusline_items: list[str] = []
    profile: str | None = None


class State(Struct):
    thread: Thread = field(default_factory=Thread)
    account: Account = field(default_factory=Account)
    app: Detail = field(default_factory=Detail)
    config: Config = field(default_factory=Config)
