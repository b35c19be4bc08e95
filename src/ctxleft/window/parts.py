"""A window is made of parts, and each part has a source.

The fold knows tokens by their `Source`, which holds facts and no prompt text. A `Part` is what a
user sees: the same facts, with a label made from them.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum

import msgspec
from msgspec.structs import replace


class Category(StrEnum):
    INSTRUCTIONS = "instructions"
    TOOLS = "tools"
    OUTPUT_SCHEMA = "output_schema"
    AGENTS_MD = "agents_md"
    SKILLS = "skills"
    PLUGINS = "plugins"
    ENVIRONMENT = "environment"
    HIDDEN = "hidden"
    USER = "user"
    INJECTED = "injected"
    ASSISTANT = "assistant"
    REASONING = "reasoning"
    TOOL_CALLS = "tool_calls"
    TOOL_RESULTS = "tool_results"
    LOADED_TOOLS = "loaded_tools"
    IMAGES = "images"
    SUMMARY = "summary"
    UNEXPLAINED = "unexplained"


CATEGORY_ORDER = {category: position for position, category in enumerate(Category)}
FIXED_CATEGORIES = frozenset(
    category for category in Category if CATEGORY_ORDER[category] < CATEGORY_ORDER[Category.USER]
)
# What a response wrote is first sent, and paid for as input, by the request after it.
WRITTEN_BY_MODEL = frozenset({Category.ASSISTANT, Category.REASONING, Category.TOOL_CALLS})


class Basis(StrEnum):
    """A basis says where a figure comes from. The surest is first."""

    REPORTED = "reported"
    COUNTED = "counted"
    DERIVED = "derived"
    ESTIMATED = "estimated"


class NamedBy(StrEnum):
    """Whose words a name is. Only the first two say nothing about a user."""

    CTXLEFT = "ctxleft"
    CODEX = "codex"
    PROJECT = "project"
    USER = "user"


GLOBAL_AGENTS_MD = "AGENTS.md (global)"
PUBLIC_NAMERS = (NamedBy.CTXLEFT, NamedBy.CODEX)


class Activity(StrEnum):
    """An activity is what the agent was doing when it made a call."""

    READING = "reading"
    SEARCHING = "searching"
    DIFFS = "diffs"
    TESTS_AND_BUILDS = "tests_and_builds"
    EDITS = "edits"
    WAITING = "waiting"
    MCP = "mcp"
    OTHER = "other"


class PollMethod(StrEnum):
    """A call asks in one of these ways whether something has finished."""

    CELL = "cell"
    STDIN = "write_stdin"
    AGENT = "agent"
    SLEEP = "sleep"


class Part(msgspec.Struct, frozen=True):
    """A part is the tokens that share a cause, such as a file, a tool or a command."""

    category: Category
    label: str
    """The label is the name as shown. Other fields make it, so never parse it."""
    tokens: int
    fixed: bool
    basis: Basis
    group: str | None = None
    """The part belongs to this, as a tool does to its MCP server."""
    count: int = 1
    """How many items of the history the part stands for."""
    name: str = ""
    named_by: NamedBy = NamedBy.PROJECT
    server: str | None = None
    stale: bool = False
    """A later version replaced it, but it is still sent."""
    deferred: bool = False
    """A deferred part announces tools whose schemas are not in the window."""
    truncated: bool = False
    """Codex sent only the start of this file."""
    listed: int = 0
    """Where the part is the list of skills, it lists this many."""
    activity: Activity | None = None
    """Only calls and their results have one."""
    file: str | None = None
    """The one file that was read or edited, where there is one."""

    def relabelled(self, **facts: object) -> "Part":
        """Returns the part with these fields changed, and its label and group made to match."""
        part = replace(self, **facts)
        qualifiers = (
            (part.listed, str(part.listed)),
            (part.deferred and part.server, "deferred"),
            (part.truncated, "cut short"),
            (part.stale, "stale"),
        )
        label = f"“{part.name}”" if part.named_by is NamedBy.USER else part.name
        label += "".join(f" ({words})" for applies, words in qualifiers if applies)
        return replace(part, label=label, group=part.server and server_group(part.server))


class Place(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A place says where some text can be read again, so that nothing has to keep it."""

    path: str
    offset: int
    """Where the line begins in the file."""
    item: int = 0
    """Which item of the line, since a compaction's line holds many."""
    slot: int = 0
    """Which part of the item's content."""


class Source(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    """A source says where tokens come from. `Part` explains the fields that the two share."""

    category: Category
    name: str
    named_by: NamedBy = NamedBy.CTXLEFT
    server: str | None = None
    deferred: bool = False
    truncated: bool = False
    listed: int = 0
    activity: Activity | None = None
    file: str | None = None
    quoted_from: Place | None = None
    """A user's message is named by its opening words. Only their place is kept."""
    topic: str = ""
    """A later item on the same topic makes this one stale."""
    resent_as: str = ""
    """Codex sends this context again, under this name, when the history loses it."""
    poll: PollMethod | None = None
    """Only a call that does nothing but wait has a method."""

    @property
    def is_fixed(self) -> bool:
        return self.category in FIXED_CATEGORIES

    @property
    def is_result(self) -> bool:
        is_tools_image = self.category is Category.IMAGES and self.activity is not None
        return self.category is Category.TOOL_RESULTS or is_tools_image

    @classmethod
    def of(cls, part: Part) -> "Source":
        return cls(part.category, part.name, part.named_by, part.server, part.deferred)


class Account(msgspec.Struct, frozen=True, array_like=True):
    """A ledger adds tokens up by account."""

    source: Source
    basis: Basis
    stale: bool = False

    def empty_part(self, opening_words: Mapping[Place, str | int]) -> Part:
        """Returns the part that this account adds to. Equal messages add to the same one.

        A message that may not be quoted has a number in place of its words.
        """
        source = self.source
        name = opening_words[source.quoted_from] if source.quoted_from else source.name
        part = Part(
            source.category,
            "",
            0,
            source.is_fixed,
            self.basis,
            count=0,
            name=name if isinstance(name, str) else f"Message {name}",
            named_by=source.named_by if isinstance(name, str) else NamedBy.CTXLEFT,
            server=source.server,
            stale=self.stale,
            deferred=source.deferred,
            truncated=source.truncated,
            listed=source.listed,
            activity=source.activity,
            file=source.file,
        )
        return part.relabelled()


Balances = dict[Account, tuple[int, int]]
"""The tokens of each account, and how many items brought them."""

BASE_INSTRUCTIONS = Source(Category.INSTRUCTIONS, "Base instructions", topic="instructions")
DROPPED = Source(Category.UNEXPLAINED, "Dropped by the server")
HIDDEN = Source(Category.HIDDEN, "Tools and provider overhead")
OVERFLOW = Source(Category.UNEXPLAINED, "Rest of the refused request")
REASONING = Source(Category.REASONING, "Reasoning")
SUMMARY = Source(Category.SUMMARY, "Compaction summary")
UNEXPLAINED = Source(Category.UNEXPLAINED, "Unexplained")
WEB_SEARCH = Source(Category.TOOL_RESULTS, "Web search results")
# A window gives these as its reading implies them, which is not always as its ledger has them.
IMPLIED = (HIDDEN, UNEXPLAINED, OVERFLOW)


def parts_of(balances: Balances, opening_words: Mapping[Place, str | int]) -> list[Part]:
    sums: dict[Part, tuple[int, int]] = {}
    for account, (tokens, count) in balances.items():
        part = account.empty_part(opening_words)
        tokens_so_far, count_so_far = sums.get(part, (0, 0))
        sums[part] = tokens_so_far + tokens, count_so_far + count
    return in_order(replace(part, tokens=tokens, count=n) for part, (tokens, n) in sums.items())


def in_order(parts: Iterable[Part]) -> list[Part]:
    return sorted(parts, key=rank)


def rank(part: Part) -> tuple[int, int, str, Basis]:
    """Parts go by category, fixed ones first, and within each the largest first."""
    return CATEGORY_ORDER[part.category], -part.tokens, part.label, part.basis


def server_group(server: str) -> str:
    return f"MCP server {server}"


def total(parts: Iterable[Part]) -> int:
    return sum(part.tokens for part in parts)


def names_tools(parts: list[Part]) -> bool:
    """Says whether the tools are parts, not `hidden`. Every rollout lists the deferred ones."""
    return any(part.category is Category.TOOLS and not part.deferred for part in parts)
