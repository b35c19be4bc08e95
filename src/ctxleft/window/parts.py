"""What a window is made of."""

from collections.abc import Iterable
from enum import StrEnum

import msgspec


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
    ASSISTANT = "assistant"
    REASONING = "reasoning"
    TOOL_CALLS = "tool_calls"
    TOOL_RESULTS = "tool_results"
    LOADED_TOOLS = "loaded_tools"
    IMAGES = "images"
    SUMMARY = "summary"
    UNEXPLAINED = "unexplained"


FIXED_CATEGORIES = frozenset(
    {
        Category.INSTRUCTIONS,
        Category.TOOLS,
        Category.OUTPUT_SCHEMA,
        Category.AGENTS_MD,
        Category.SKILLS,
        Category.PLUGINS,
        Category.ENVIRONMENT,
        Category.HIDDEN,
    }
)


class Basis(StrEnum):
    """Where a figure comes from, surest first."""

    REPORTED = "reported"
    COUNTED = "counted"
    DERIVED = "derived"
    ESTIMATED = "estimated"


class Part(msgspec.Struct, frozen=True):
    """Tokens that share a cause: a file, a tool, a command."""

    category: Category
    label: str
    tokens: int
    fixed: bool
    basis: Basis
    group: str | None = None
    """What the part belongs to, such as a tool's MCP server."""
    count: int = 1
    """How many items of the history it stands for."""


_CATEGORY_ORDER = {category: position for position, category in enumerate(Category)}


def in_order(parts: Iterable[Part]) -> list[Part]:
    """By category, fixed ones first, and within each the largest first."""
    return sorted(parts, key=lambda p: (_CATEGORY_ORDER[p.category], -p.tokens, p.label, p.basis))


def total(parts: Iterable[Part]) -> int:
    return sum(part.tokens for part in parts)


def names_tools(parts: list[Part]) -> bool:
    """Whether the tools are parts, not `hidden`. Every rollout holds the list of deferred ones."""
    return any(p.category is Category.TOOLS and "deferred" not in p.label for p in parts)
