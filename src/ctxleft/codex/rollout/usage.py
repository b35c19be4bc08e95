"""The provider's counts are told from the repeats, estimates and overflows that look like them."""

from typing import Annotated

import msgspec
from msgspec.structs import asdict, astuple

from ctxleft.baseline.meter import Count, TokenUsage
from ctxleft.codex.rollout.records import LAST_SECOND, UNDECODABLE, UsageInfo, seconds_of
from ctxleft.tokens.pieces import text_of
from ctxleft.window import events as ev
from ctxleft.window.reading import PLAN_LIMIT, QuotaReading

Percent = Annotated[float, msgspec.Meta(ge=0, le=1_000)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=LAST_SECOND)]


class _Limit(msgspec.Struct):
    used_percent: Percent
    window_minutes: Count | None = None
    resets_at: Seconds | None = None
    resets_in_seconds: Seconds | None = None
    """Early versions give the time that is left, and later ones the moment."""


class _Credits(msgspec.Struct):
    has_credits: bool | None = None


class _Limits(msgspec.Struct):
    limit_id: str | None = None
    limit_name: object = None
    primary: _Limit | None = None
    secondary: _Limit | None = None
    plan_type: object = None
    credits: _Credits | None = None


_decode_limits = msgspec.json.Decoder(_Limits).decode


def quota_readings(rate_limits: msgspec.Raw, timestamp: str | None) -> list[ev.Event]:
    """Either place may hold a window of any length. A limit without a name is the plan's."""
    try:
        limits = _decode_limits(rate_limits)
    except (*UNDECODABLE, ValueError):
        return []
    if (now := seconds_of(timestamp)) is None:
        return []
    if limits.plan_type and not (limits.primary or limits.secondary):
        return [ev.PlanNamed()]
    return [
        QuotaReading(
            now,
            limits.limit_id or PLAN_LIMIT,
            each.window_minutes,
            each.used_percent,
            each.resets_at if each.resets_in_seconds is None else now + each.resets_in_seconds,
            text_of(limits.plan_type) or None,
            text_of(limits.limit_name) or None,
            has_credits=limits.credits.has_credits if limits.credits else None,
        )
        for each in (limits.primary, limits.secondary)
        if each
    ]


class UsageLines(msgspec.Struct):
    response_id: str | None = None
    """The id comes from the latest `token_usage_record`."""
    provider: str = ""
    _limits: ev.WindowSized = ev.WindowSized()
    _previous: tuple[TokenUsage, TokenUsage] | None = None
    _previous_report: tuple[TokenUsage, TokenUsage] | None = None
    _resting: dict[int, int] = {}
    """Each total that a counter may have stopped at has the hash of its count here."""
    _recorded: TokenUsage | None = None
    _record_was_reported: bool = False

    def window(self, window: int | None, counts_reasoning: bool | None = None) -> list[ev.Event]:
        known = self._limits
        if counts_reasoning is None:
            counts_reasoning = known.counts_reasoning
        self._limits = ev.WindowSized(window or known.window, counts_reasoning, self.provider)
        return [] if self._limits == known else [self._limits]

    def rest(self) -> None:
        """Two processes may share a thread. Each has a counter, and repeats its own last count."""
        if figures := self._previous_report:
            self._resting[figures[0].total_tokens] = _hash(*figures)

    def record(
        self, usage: TokenUsage, response_id: str | None, *, answered: bool, inherited: bool
    ) -> list[ev.Event]:
        """Takes a `token_usage_record` (0.153 on), which comes before the tools run.

        A remote compaction has one too, but leaves no items and no count: it is not the window.
        """
        if response_id is not None and response_id == self.response_id:
            return []
        self.response_id, self._recorded = response_id, usage
        self._record_was_reported = answered
        return [ev.Reported(usage, response_id, inherited)] if self._record_was_reported else []

    def take_unreported(self, *, inherited: bool) -> ev.Reported | None:
        """At a compaction, a record that no response or count went with is the compaction's."""
        usage = None if self._record_was_reported else self._recorded
        self._record_was_reported = True
        return ev.Reported(usage, self.response_id, inherited) if usage else None

    def count(self, info: UsageInfo, *, inherited: bool, answered: bool = False) -> list[ev.Event]:
        """Takes a `token_count`. `answered` says that it follows a response in a running turn."""
        spent, last = figures = info.total_token_usage, info.last_token_usage
        window = info.model_context_window
        previous, self._previous = self._previous, figures
        if figures in (previous, self._previous_report):
            return self.window(window)
        began_at = spent.total_tokens - last.total_tokens
        if not previous or began_at != previous[0].total_tokens:
            self.rest()
            if self._resting.get(spent.total_tokens) == _hash(*figures):
                return self.window(window)
        # An estimate leaves the cumulative total alone. A gateway's count without input does not.
        is_spent = last.output_tokens or last == self._recorded or (answered and last.total_tokens)
        filled = spent == TokenUsage(total_tokens=window or 0) and spent.total_tokens
        if last.input_tokens or (is_spent and not filled):
            if previous and last == previous[1] and began_at not in self._resting:
                last = _difference(spent, previous[0]) or last
            self._previous_report = figures
            limits = self.window(window, info.last_usage_includes_reasoning)
            return self._report(last, inherited) + limits
        # An overflow overwrites the cumulative total with the window, and later estimates keep it.
        if filled and not (last.total_tokens and previous and previous[0] == spent):
            return [*self.window(window), ev.Overflowed(last.total_tokens)]
        return self.window(window) + (
            [ev.Estimated(last.total_tokens)] if last.total_tokens else []
        )

    def _report(self, usage: TokenUsage, inherited: bool) -> list[ev.Event]:
        recorded, self._recorded = self._recorded, None
        if usage != recorded:
            return [ev.Reported(usage, None, inherited)]
        return (
            [] if self._record_was_reported else [ev.Reported(usage, self.response_id, inherited)]
        )


def _hash(spent: TokenUsage, last: TokenUsage) -> int:
    """Unlike a struct's hash, that of its numbers is the same in every process."""
    return hash(astuple(spent) + astuple(last))


def _difference(spent: TokenUsage, before: TokenUsage) -> TokenUsage | None:
    """After an incomplete response Codex repeats its last usage, and only the totals tell."""
    fields = {name: count - getattr(before, name) for name, count in asdict(spent).items()}
    return TokenUsage(**fields) if min(fields.values()) >= 0 and fields["total_tokens"] else None
