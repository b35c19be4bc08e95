"""Most calls are plainly no poll, and telling so needs no parser."""

from ctxleft.tokens.pieces import Json, text_of

POLLS = ("wait", "write_stdin")
AGENT_POLL = "wait_agent"


def may_poll(call: Json) -> bool:
    return call.get("name") in POLLS or "write_stdin" in text_of(call.get("input"))
