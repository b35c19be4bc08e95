"""Reads the parts that the first release stored, whose facts were all in their labels."""

import re

from ctxleft.codex.tools import tool_source
from ctxleft.window.parts import Category, NamedBy, Part, server_group

_QUALIFIED = re.compile(
    r"(?P<name>.*?)(?: \((?P<listed>[0-9]{1,9})\))?(?P<deferred> \(deferred\))?"
    r"(?P<truncated> \(cut short\))?(?P<stale> \(stale\))?",
    re.DOTALL,
)
_DEFERRED_LIST = "List of deferred tools"
_OUR_NAMES = {_DEFERRED_LIST, "Output schema", "Tool wrapper", "Types shared by MCP tools"}


def with_fields(part: Part) -> Part:
    """Completes a fixed part from a recording or a saved document, whichever release wrote it."""
    facts = _QUALIFIED.fullmatch(part.label)
    if part.name or facts is None:
        return part
    name = facts["name"]
    return part.relabelled(
        name=name,
        named_by=NamedBy.CTXLEFT
        if name in _OUR_NAMES
        else tool_source(Category.TOOLS, name).named_by,
        server=part.group and part.group.removeprefix(server_group("")),
        listed=int(facts["listed"] or 0),
        deferred=bool(facts["deferred"]) or name == _DEFERRED_LIST,
        truncated=bool(facts["truncated"]),
        stale=bool(facts["stale"]),
    )
