"""Counts tool declarations, which the model reads as comments and TypeScript-like signatures."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from ctxleft.tokens import unmeasured
from ctxleft.tokens.models import Rules
from ctxleft.tokens.pieces import Json, Kind, Piece, TokenCounter, list_of, object_of, text_of
from ctxleft.tokens.schemas import TypeWriter, comment

DEFAULT_NAMESPACE = "functions"
SEARCH_NAMESPACE = "tool_search"
SEARCH_FUNCTION = "tool_search_tool"

# The server adds these sentences to the description of a custom tool.
_GRAMMAR_NOTICE = (
    "\nIMPORTANT: This tool only accepts string inputs that obey the {syntax} grammar {definition}."
    " You must reason carefully about the input and make sure it obeys the grammar."
)
_CUSTOM_NOTICE = "\nIMPORTANT: Do NOT call this tool in parallel with other tools."

TERMINATOR = ";\n\n"


class Declaration(msgspec.Struct, frozen=True):
    text: str
    """The text lacks its `TERMINATOR`, which shares a token with the next declaration."""
    abridged: bool = False


class Leaf(msgspec.Struct, frozen=True):
    """A leaf is one tool with the namespace entry around it, which is empty for a loose tool."""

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


class DeferredTools:
    """Remembers the tools that the server's search offers, until each one is loaded."""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._search: list[Piece] = []
        # A namespace is listed as a whole, and a loose tool by itself.
        self._listings: dict[str, Piece] = {}
        self._waiting: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def offer(self, deferred: list[Leaf], rules: Rules) -> list[Piece]:
        """Count the search tool, and a listing for each thing that it can load."""
        for leaf in deferred:
            listed = leaf.namespace or leaf.name
            self._waiting[listed].add((leaf.namespace, leaf.name))
            if listed not in self._listings:
                self._listings[listed] = self._listing(leaf, rules)
        if deferred:
            self._search = [_written_by_server("tool_search", rules.tool_search)]
        return self._search + list(self._listings.values())

    def load(self, loaded: list[Leaf]) -> list[Piece]:
        """Return the pieces that go, now that these tools are declared in full."""
        dropped = []
        for leaf in loaded:
            listed = leaf.namespace or leaf.name
            if listed in self._listings:
                self._waiting[listed].discard((leaf.namespace, leaf.name))
                if not self._waiting[listed]:
                    dropped.append(self._listings.pop(listed))
        if not self._listings:
            dropped, self._search = dropped + self._search, []
        return dropped

    def _listing(self, leaf: Leaf, rules: Rules) -> Piece:
        name = "" if leaf.namespace else leaf.name
        description = text_of((leaf.group or leaf.spec).get("description"))
        tokens = (
            rules.deferred_listing + self._count(leaf.namespace or name) + self._count(description)
        )
        return Piece(Kind.TOOL, tokens, estimated=True, name=name, namespace=leaf.namespace)


def leaves(tools: object) -> Iterator[Leaf]:
    for tool in filter(None, map(object_of, list_of(tools))):
        if tool.get("type") == "namespace":
            yield from (Leaf(object_of(spec), tool) for spec in list_of(tool.get("tools")))
        else:
            yield Leaf(tool, {})


def count_tools(tools: list[Leaf], wrapper: int, rules: Rules, count: TokenCounter) -> list[Piece]:
    """Make a piece of each tool and each namespace's heading. They all share `wrapper`."""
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


def declare(tool: Json) -> Declaration:
    name, description = text_of(tool.get("name")), text_of(tool.get("description"))
    if tool.get("type") == "custom":
        description += _grammar_notice(object_of(tool.get("format"))) + _CUSTOM_NOTICE
        return Declaration(f"{comment(description)}type {name} = (FREEFORM) => any")
    writer = TypeWriter(object_of(tool.get("parameters")))
    arguments = f"_: {writer.write()}" if _has_arguments(tool) else ""
    # That the server writes an output schema as the result's type is a guess.
    output = TypeWriter(object_of(tool.get("output_schema")))
    result = output.write() if tool.get("output_schema") else "any"
    text = f"{comment(description)}type {name} = ({arguments}) => {result}"
    return Declaration(text, writer.abridged or output.abridged)


def _has_arguments(tool: Json) -> bool:
    schema = object_of(tool.get("parameters"))
    return any(schema.get(key) for key in ("properties", "$ref", "anyOf", "oneOf", "allOf"))


def _grammar_notice(input_format: Json) -> str:
    if input_format.get("type") != "grammar":
        return ""
    syntax, definition = (text_of(input_format.get(key)) for key in ("syntax", "definition"))
    return _GRAMMAR_NOTICE.format(syntax=syntax, definition=definition)


def _namespace(name: str, group: list[Leaf], rules: Rules, count: TokenCounter) -> list[Piece]:
    description = text_of(group[0].group.get("description")).strip()
    section = f"### Description\n{description}\n\n" if description else ""
    heading = rules.namespace_heading.format(name=name, description=section)
    pieces = [_declared(leaf, count) for leaf in group]
    # The first declaration follows the heading, not the terminator that it was counted with.
    opening = "//" if _has_comment(group[0]) else "type"
    tokens = count(heading + opening) - count(TERMINATOR + opening) + count(TERMINATOR)
    return [Piece(Kind.TOOL, tokens + rules.namespace_extra, namespace=group[0].namespace), *pieces]


def _has_comment(leaf: Leaf) -> bool:
    return leaf.type == "custom" or bool(text_of(leaf.spec.get("description")).strip())


def _declared(leaf: Leaf, count: TokenCounter) -> Piece:
    spec = {**leaf.spec, "name": SEARCH_FUNCTION} if leaf.is_client_search else leaf.spec
    declaration = declare(spec)
    abridged = f"The schema of {leaf.name} is too deep or too large to count in full."
    caveat = abridged if declaration.abridged else unmeasured.about_tool(leaf.spec)
    return Piece(
        Kind.TOOL,
        count(TERMINATOR + declaration.text),
        estimated=bool(caveat),
        name=leaf.name,
        namespace=leaf.namespace,
        caveat=caveat,
    )


def _hosted(leaf: Leaf, rules: Rules) -> Piece:
    tokens = rules.web_search if leaf.type.startswith("web_search") else rules.hosted_tool
    return _written_by_server(leaf.type, tokens)


def _written_by_server(name: str, tokens: int) -> Piece:
    caveat = f"The provider writes the definition of {name}, so its size is an estimate."
    return Piece(Kind.TOOL, tokens, estimated=True, name=name, caveat=caveat)
