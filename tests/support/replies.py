"""What the scripted backend can answer, one function for each kind of reply.

Replies that succeed take the keywords of `respond`, which set the usage they report.
"""

import json
import uuid
from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    """The state of one limit, whose windows come from `support.accounts.window`."""

    primary: dict
    secondary: dict | None = None
    id: str = "codex"
    name: str | None = None
    has_credits: bool = False

    @property
    def windows(self):
        places = {"primary": self.primary, "secondary": self.secondary}
        return {
            place: {key.replace("resets_", "reset_"): value for key, value in window.items()}
            for place, window in places.items()
            if window
        }

    @property
    def headers(self):
        fields = {"limit_name": self.name} if self.name else {}
        for place, window in self.windows.items():
            fields |= {f"{place}_{key}": value for key, value in window.items()}
        fields = {f"{self.id}_{key}": value for key, value in fields.items()}
        fields |= {f"codex_credits_{key}": json.dumps(on) for key, on in self.credits.items()}
        return {f"x-{key}".replace("_", "-"): str(value) for key, value in fields.items()}

    @property
    def credits(self):
        return {"has_credits": self.has_credits, "unlimited": False}

    @property
    def event(self):
        return {
            "type": "codex.rate_limits",
            "plan_type": "plus",
            "metered_limit_name": self.id,
            "rate_limits": self.windows,
            "credits": self.credits,
        }

    @property
    def status(self):
        """The account's usage gives a limit so."""
        state = {"allowed": True, "limit_reached": False}
        for place, window in self.windows.items():
            seconds = {"limit_window_seconds": 60 * window["window_minutes"]}
            state[f"{place}_window"] = window | seconds | {"reset_after_seconds": 0}
        return {"metered_feature": self.id, "limit_name": self.name, "rate_limit": state}


def limit_headers(limits):
    return {name: value for limit in limits for name, value in limit.headers.items()}


@dataclass(frozen=True)
class Stream:
    """Server events. Without an `ending` the connection drops after the items."""

    items: tuple
    ending: dict | None
    limits: tuple = ()  # headers over HTTP, and events over a WebSocket

    def events(self, response_id):
        yield {"type": "response.created", "response": {"id": response_id}}
        for item in self.items:
            yield {"type": "response.output_item.done", "item": item}
        if self.ending:
            kind = "response.failed" if "error" in self.ending else "response.completed"
            yield {"type": kind, "response": {"id": response_id, **self.ending}}


@dataclass(frozen=True)
class HttpError:
    """A refusal before any event. Codex retries a 500, and gives up on a 400."""

    status: int
    message: str = "scripted failure"
    limits: tuple = ()

    @property
    def headers(self):
        active = {"x-codex-active-limit": self.limits[0].id} if self.limits else {}
        return limit_headers(self.limits) | active

    @property
    def body(self):
        if self.limits:
            return {"error": {"type": "usage_limit_reached", "message": self.message}}
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"type": kind, "message": self.message}}


def respond(*items, total=20_000, output=5, reasoning=0, cached=0, usage=None, limits=()):
    """Output `items` and report `total` tokens, or the whole `usage` object if one is given.

    `reasoning` tokens come on top of `output`, and put a reasoning item first. Each of `limits`
    is a `Limit`, as in `say(limits=[Limit(window(40, start=now))])`.
    """
    if reasoning:
        thought = {"type": "reasoning", "summary": [], "encrypted_content": "R" * 4 * reasoning}
        items = (thought, *items)
    if usage is None:
        usage = {
            "input_tokens": total - output - reasoning,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output + reasoning,
            "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": total,
        }
    return Stream(items, {"usage": usage}, tuple(limits))


def say(text="Done.", **usage):
    content = [{"type": "output_text", "text": text}]
    return respond({"type": "message", "role": "assistant", "content": content}, **usage)


def call_tool(name, arguments, *, namespace=None, **usage):
    """A dict of `arguments` calls a function; a string calls a freeform tool."""
    item = {"name": name, "call_id": f"call_{uuid.uuid4().hex[:24]}"}
    if namespace:
        item["namespace"] = namespace
    if isinstance(arguments, str):
        item |= {"type": "custom_tool_call", "input": arguments}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(arguments)}
    return respond(item, **usage)


def remote_compaction(encrypted_content="C" * 2_000, **usage):
    """The built-in provider's answer to a request that ends in a compaction trigger."""
    return respond({"type": "compaction", "encrypted_content": encrypted_content}, **usage)


def local_compaction(summary="The work so far, in short.", **usage):
    """A custom provider is asked for the summary as an ordinary message."""
    return say(summary, **usage)


def overflow():
    error = {"code": "context_length_exceeded", "message": "The input is too long."}
    return Stream((), {"error": error})


def limit_reached(*limits):
    """The first of `limits` has run out, and the account has no credits."""
    return HttpError(429, "The usage limit has been reached.", limits)


def cut_stream():
    return Stream((), None)
