"""Each notice is worded as one line that ends in what to do."""

from ctxleft.costs.misses import MissReason
from ctxleft.queries.limit_notices import LimitNotice
from ctxleft.queries.notices import Notice, NoticeKind
from ctxleft.queries.times import timestamp
from ctxleft.views.limit_words import day_and_time, limit_noun, points
from ctxleft.views.text import plain
from ctxleft.views.words import MISS_REASONS, abbreviated, clock, dollars

_LONGEST_NAME = 60
_AFTER_MISS = {
    MissReason.IDLE: "Run /compact before a long break.",
    MissReason.MODEL_CHANGE: "Change model early in a session, or after /compact.",
    MissReason.EFFORT_CHANGE: "Change effort early in a session, or after /compact.",
    MissReason.UNKNOWN: "If it recurs, /compact makes each miss smaller.",
}


def notice_line(notice: Notice) -> str:
    return plain(_sentences(notice))


def limit_notice_line(notice: LimitNotice, session: str) -> str:
    """A notice may wait for the next prompt, so it gives times of day. `session` uses most."""
    window = notice.window
    noun = limit_noun(window.limit, window.name, window.minutes)
    if not notice.runs_out_at:
        until = f" until {day_and_time(timestamp(window.resets_at))}" if window.resets_at else ""
        return plain(
            f"The {noun} has run out, so requests spend credits{until}. "
            "`ctxleft limits` counts them."
        )
    earliest, latest = (clock(timestamp(each)) for each in notice.runs_out_at)
    when = f"at about {latest}" if earliest == latest else f"between {earliest} and {latest}"
    who = f" Using most: {session}, about {points(notice.points)}." if session else ""
    return plain(
        f"The {noun} is {window.used_percent:g}% used, and likely to run out {when}.{who} "
        "`ctxleft limits` shows what to pause."
    )


def _sentences(notice: Notice) -> str:
    tokens = f"{'about ' if notice.is_estimate else ''}{abbreviated(notice.tokens)} tokens"
    name = notice.name
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 1]}…"
    cost = None if notice.cost_usd is None else f"about {dollars(notice.cost_usd)} at API rates"
    match notice.kind:
        case NoticeKind.COMPACTION:
            when = f"likely in the next turn ({tokens} to go)" if notice.tokens else "due now"
            return f"Compaction is {when}. Run /compact at a good stopping point, or start /new."
        case NoticeKind.LARGE_RESULT:
            return (
                f"One result, {name}, took {notice.share:.0%} of the window ({tokens}). "
                "Ask for less output next time; /compact drops it."
            )
        case NoticeKind.POLLING:
            return (
                f"The agent has polled {name} {notice.polls:,} times, for {cost or tokens}. "
                "Tell it to wait longer between checks."
            )
        case NoticeKind.CACHE_MISS:
            reason = notice.miss_reason or MissReason.UNKNOWN
            extra = f", which added {cost}" if cost else ""
            return (
                f"The cache missed {tokens} ({MISS_REASONS[reason]}){extra}. {_AFTER_MISS[reason]}"
            )
        case NoticeKind.FIXED_COST if name:
            return (
                f"The fixed cost of every request grew by {tokens}, led by {name}. "
                "`ctxleft trim` shows what you can turn off."
            )
        case _:
            return (
                f"Requests grew by {tokens} that Codex does not save to disk, likely new tools. "
                "Check /mcp for a server that you do not need."
            )
