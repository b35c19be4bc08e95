"""What a list of tools costs: declarations under the heading of their namespace."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from ctxleft.pricing.declarations import TERMINATOR, declare
from ctxleft.pricing.fields import list_of, object_of, text_of
from ctxleft.pricing.models import Rules
from ctxleft.pricing.piece import Json, Kind, Piece, TokenCounter

DEFAULT_NAMESPACE = "functions"
SEARCH_NAMESPACE = "tool_search"
SEARCH_FUNCTION = "tool_search_tool"

# Seen for image generation on gpt-5. It stands in for hosted tools that were never measured.
_HOSTED_TOOL = 345


class Leaf(msgspec.Struct, frozen=True):
    """A tool, and the namespace entry around it: empty for a loose tool."""

    spec: Json
    group: Json

    @property
    def type(self) -> str:
        return text_of(self.spec.get("type")) or "function"

    @property
    def name(self) -> str:
        return text_of(self.spec.get("name")) or self.type

    @property
    def namespace(self) -> str:
        return text_of(self.group.get("name"))

    @property
    def is_client_search(self) -> bool:
        return self.type == "tool_search" and self.spec.get("execution") == "client"

    @property
    def is_server_search(self) -> bool:
        return self.type == "tool_search" and not self.is_client_search

    @property
    def is_deferred(self) -> bool:
        return bool(self.spec.get("defer_loading"))

    @property
    def is_hosted(self) -> bool:
        return self.type not in ("function", "custom") and not self.is_client_search


def leaves(tools: object) -> Iterator[Leaf]:
    for tool in filter(None, map(object_of, list_of(tools))):
        if tool.get("type") == "namespace":
            yield from (Leaf(object_of(spec), tool) for spec in list_of(tool.get("tools")))
        else:
            yield Leaf(tool, {})


def price_tools(tools: list[Leaf], wrapper: int, rules: Rules, count: TokenCounter) -> list[Piece]:
    """A piece for each tool and each namespace's heading. `wrapper` is what they all share."""
    groups: dict[str, list[Leaf]] = defaultdict(list)
    hosted = []
    for leaf in tools:
        if leaf.is_hosted:
            hosted.append(_hosted(leaf, rules))
        elif leaf.is_client_search:
            groups[SEARCH_NAMESPACE].append(leaf)
        else:
            groups[leaf.namespace or DEFAULT_NAMESPACE].append(leaf)
    pieces = [Piece(Kind.TOOL, wrapper)] if wrapper else []
    for name, group in groups.items():
        pieces += _namespace(name, group, rules, count)
    return pieces + hosted


def _namespace(name: str, group: list[Leaf], rules: Rules, count: TokenCounter) -> list[Piece]:
    description = text_of(group[0].group.get("description")).strip()
    heading = rules.namespace_heading.format(
        name=name, description=description and f"### Description\n{description}\n\n"
    )
    pieces = [_declared(leaf, count) for leaf in group]
    # The first declaration follows the heading, not the terminator that it was priced with.
    opening = "//" if _has_comment(group[0]) else "type"
    tokens = count(heading + opening) - count(TERMINATOR + opening) + count(TERMINATOR)
    return [Piece(Kind.TOOL, tokens + rules.namespace_extra, namespace=group[0].namespace), *pieces]


def _has_comment(leaf: Leaf) -> bool:
    return leaf.type == "custom" or bool(text_of(leaf.spec.get("description")).strip())


def _declared(leaf: Leaf, count: TokenCounter) -> Piece:
    spec = {**leaf.spec, "name": SEARCH_FUNCTION} if leaf.is_client_search else leaf.spec
    declaration = declare(spec)
    caveat = f"The schema of {leaf.name} is too deep or too large to count in full."
    return Piece(
        Kind.TOOL,
        count(TERMINATOR + declaration.text),
        estimated=declaration.abridged,
        name=leaf.name,
        namespace=leaf.namespace,
        caveat=caveat if declaration.abridged else "",
    )


def _hosted(leaf: Leaf, rules: Rules) -> Piece:
    tokens = rules.web_search if leaf.type.startswith("web_search") else _HOSTED_TOOL
    caveat = f"The server writes the definition of {leaf.type}, so its size is an estimate."
    return Piece(Kind.TOOL, tokens, estimated=True, name=leaf.type, caveat=caveat)
