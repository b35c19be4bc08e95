"""Codex changes some things between storing them in a rollout and sending them."""

import math
import re

import msgspec

from ctxleft.baseline.subtotal import approx_token_count, approx_tokens_in
from ctxleft.codex.home import version_numbers
from ctxleft.codex.rollout.records import UNDECODABLE, Instructions
from ctxleft.tokens.pieces import Json, text_of

RESULT_TYPES = {
    "function_call": "function_call_output",
    "local_shell_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "tool_search_call": "tool_search_output",
}

# Codex 0.177.3 keeps up to a fifth more than its output limit.
OUTPUT_ALLOWANCE = 1.2
_PLAN_TOOL_IS_OPTIONAL = (0, 152)
_BEFORE_HEADING = re.compile(r"^(?=##? )", re.MULTILINE)
_PLAN_HEADING = re.compile(
    r"## (?:Plan tool|.*update_plan.*)\s*\n|## Planning\s*\n(?s:.*)update_plan"
)
_PLAN_BULLET = re.compile(
    r"^- [\w ]{0,20}(?:plan tool|checklist or task list)\b.*\n?(?:[ \t].*\n?)*", re.MULTILINE
)


class _Outcome(msgspec.Struct):
    exit_code: int
    duration_seconds: float


class _StoredResult(msgspec.Struct):
    output: str
    metadata: _Outcome


def sent_output(stored: object, stated_limit: int | None, configured_limit: int) -> object:
    """Tool output is stored whole and cut as it is sent. From 0.177 its line has the limit."""
    limit = stated_limit or math.ceil(configured_limit * OUTPUT_ALLOWANCE)
    return _cut_output(_as_text(stored), limit)


def sent_instructions(stored: Instructions, codex_version: str) -> str:
    """Codex drops what its own instructions say of the plan tool, which is off by default.

    No rollout says whether that tool was on. Where it was, those lines are part of `hidden`.
    """
    if not (version_numbers(codex_version) >= _PLAN_TOOL_IS_OPTIONAL and stored.are_the_models):
        return stored.text
    sections = _BEFORE_HEADING.split(stored.text)
    return _PLAN_BULLET.sub("", "".join(s for s in sections if not _PLAN_HEADING.match(s)))


def aborted_result(call_type: str, call_id: str) -> Json:
    """Codex sends this for a call that has no result, and never stores it."""
    result = {"type": RESULT_TYPES[call_type], "call_id": call_id}
    if call_type == "tool_search_call":
        return result | {"execution": "client", "tools": []}
    return result | {"output": "aborted"}


def agent_message(mail: Json) -> Json:
    """Some versions store another agent's message as a line of its own, and send it as an item."""
    content = [{"type": "input_text", "text": text_of(mail.get("content"))}]
    if encrypted := text_of(mail.get("encrypted_content")):
        content.append({"type": "encrypted_content", "encrypted_content": encrypted})
    addresses = {key: mail.get(key) for key in ("author", "recipient")}
    return {"type": "agent_message", **addresses, "content": content}


def _as_text(output: object) -> object:
    """Until about 0.130, a patch's result was stored as JSON and sent as text."""
    if not (isinstance(output, str) and output.startswith('{"output":')):
        return output
    try:
        result = msgspec.json.decode(output, type=_StoredResult)
    except UNDECODABLE:
        return output
    return (
        f"Exit code: {result.metadata.exit_code}\n"
        f"Wall time: {result.metadata.duration_seconds:g} seconds\n"
        f"Output:\n{result.output}"
    )


def _cut_output(output: object, budget: int) -> object:
    if isinstance(output, str):
        return _cut_middle(output, budget)
    if not isinstance(output, list):
        return output
    sent = []
    for part in output:
        if not isinstance(part, dict) or not isinstance(text := part.get("text"), str):
            sent.append(part)
        elif budget > 0:
            sent.append(part | {"text": _cut_middle(text, budget)})
            budget -= approx_token_count(text)
    return sent


def _cut_middle(text: str, budget: int) -> str:
    data = text.encode()
    half = budget * 2
    if len(data) <= 2 * half:
        return text
    head, tail = (
        data[:half].decode(errors="ignore"),
        data[len(data) - half :].decode(errors="ignore"),
    )
    return f"{head}…{approx_tokens_in(len(data) - 2 * half)} tokens truncated…{tail}"
