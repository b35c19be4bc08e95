"""Codex asks its provider how the limits of the account that it is logged in to stand."""

import re
import time
from pathlib import Path

import msgspec

from ctxleft.baseline.meter import Count
from ctxleft.codex.app_server import ask_server
from ctxleft.codex.rollout.usage import Percent, Seconds
from ctxleft.errors import CtxleftError
from ctxleft.window.reading import PLAN_LIMIT, QuotaReading

# Otherwise Codex fetches its plugins as it starts, and reports that it started.
_QUIET = (
    "-cfeatures.plugins=false",
    "-canalytics.enabled=false",
    "-cotel.exporter=none",
    "-cotel.trace_exporter=none",
    "-cotel.metrics_exporter=none",
)
_NEEDS_LOGIN = "authentication required"
# Codex quotes the whole of a server's error page.
_QUOTED_RESPONSE = re.compile(r"; (content-type|body)=.*")


class _Window(msgspec.Struct, rename="camel"):
    used_percent: Percent
    window_duration_mins: Count | None = None
    resets_at: Seconds | None = None


class _Limit(msgspec.Struct, rename="camel"):
    limit_id: str | None = None
    limit_name: str | None = None
    plan_type: str | None = None
    primary: _Window | None = None
    secondary: _Window | None = None


class _Answer(msgspec.Struct, rename="camel"):
    rate_limits: _Limit
    rate_limits_by_limit_id: dict[str, _Limit] | None = None
    account_id: str | None = None


def ask_limits(binary: Path) -> tuple[str | None, list[QuotaReading]]:
    """Returns the account, and a reading of each window of its limits."""
    try:
        answer = ask_server(binary, "account/rateLimits/read", None, _Answer, _QUIET)
    except CtxleftError as error:
        if _NEEDS_LOGIN in str(error):
            raise CtxleftError("Codex is not logged in with ChatGPT") from error
        raise CtxleftError(_QUOTED_RESPONSE.sub("", str(error))) from error
    now = time.time()
    return answer.account_id, [
        QuotaReading(
            now,
            limit.limit_id or PLAN_LIMIT,
            window.window_duration_mins,
            window.used_percent,
            window.resets_at,
            limit.plan_type,
            limit.limit_name,
        )
        for limit in (answer.rate_limits_by_limit_id or {"": answer.rate_limits}).values()
        for window in (limit.primary, limit.secondary)
        if window
    ]
