"""Finds the sections of AGENTS.md that cost most. Their headings are shown, and never stored."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from ctxleft.codex import kinds
from ctxleft.codex.messages import kind_at, text_at
from ctxleft.codex.request import Body
from ctxleft.naming.agents_md import split_agents_md
from ctxleft.probe.prober import Probe
from ctxleft.tokens.pieces import list_of
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.parts import Category, total

_SMALLEST_SHARE = 0.1
_LINE_START = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


class AgentsMdSection(msgspec.Struct, frozen=True):
    file: str
    heading: str | None
    """The text above a file's first heading has None."""
    tokens: int


class AgentsMd(msgspec.Struct, frozen=True):
    tokens: int
    """The count is of all the files, with the text that Codex wraps them in."""
    share: float
    sections: list[AgentsMdSection]
    """The largest comes first. Each is counted alone, as sent."""


def large_agents_md(request: Body, probe: Probe) -> AgentsMd | None:
    """Returns None where the files are too small a part of the fixed cost to mention."""
    tokens = total(part for part in probe.parts if part.category is Category.AGENTS_MD)
    if not tokens or tokens < _SMALLEST_SHARE * probe.fixed_tokens:
        return None
    sections = [
        AgentsMdSection(source.name, heading, count_tokens(text))
        for item in request.items()
        for slot in range(len(list_of(item.get("content"))))
        if kind_at(item, slot) == kinds.AGENTS_MD
        for source, sent in split_agents_md(text_at(item, slot))
        if source.category is Category.AGENTS_MD
        for heading, text in sections_of(sent)
    ]
    sections.sort(key=lambda section: -section.tokens)
    return AgentsMd(tokens, tokens / probe.fixed_tokens, sections)


def sections_of(markdown: str) -> Iterator[tuple[str | None, str]]:
    """Cuts at the highest level that has several headings, since a lone one is a title."""
    from markdown_it import MarkdownIt

    markdown = markdown.removeprefix("\ufeff")
    headings = [
        (opening.tag, opening.map[0], content.content)
        for opening, content in pairwise(MarkdownIt().parse(markdown))
        if opening.type == "heading_open" and opening.map and not opening.level
    ]
    levels = Counter(tag for tag, _, _ in headings)
    deepest = min((tag for tag in levels if levels[tag] > 1), default="h6")
    lines = _LINE_START.split(markdown)
    starts = [(line, heading) for tag, line, heading in headings if tag <= deepest]
    for (start, heading), (end, _) in pairwise([(0, None), *starts, (len(lines), None)]):
        if (text := "".join(lines[start:end])).strip():
            yield heading, text
