"""The parts that earlier releases stored are brought up to date here."""

import re

from ctxleft.codex.tools import tool_source
from ctxleft.window.parts import Category, NamedBy, Part, server_group

_QUALIFIED = re.compile(
    r"(?P<name>.*?)(?: \((?P<listed>[0-9]{1,9})\))?(?P<deferred> \(deferred\))?"
    r"(?P<truncated> \(cut short\))?(?P<stale> \(stale\))?",
    re.DOTALL,
)
_RENAMED = {
    "List of deferred tools": "List of on-demand tools",
    "Request framing": "Overhead of a request",
    "Tool wrapper": "Text around the tools",
    "Tools and server additions": "Tools and provider overhead",
}
_OUR_NAMES = {*_RENAMED, "Output schema", "Types shared by MCP tools"}


def up_to_date(part: Part) -> Part:
    """Returns a fixed part from a recording or a saved document as this release would write it."""
    part = part if part.name else _with_fields(part)
    if part.named_by is NamedBy.CTXLEFT and part.name in _RENAMED:
        return part.relabelled(name=_RENAMED[part.name])
    return part


def _with_fields(part: Part) -> Part:
    """The first release kept all of a part's facts in its label."""
    facts = _QUALIFIED.fullmatch(part.label)
    assert facts  # The pattern matches any text.
    name = facts["name"]
    source = tool_source(Category.TOOLS, name)
    return part.relabelled(
        name=name,
        named_by=NamedBy.CTXLEFT if name in _OUR_NAMES else source.named_by,
        server=part.group and part.group.removeprefix(server_group("")),
        listed=int(facts["listed"] or 0),
        deferred=bool(facts["deferred"]) or name == "List of deferred tools",
        truncated=bool(facts["truncated"]),
        stale=bool(facts["stale"]),
    )
