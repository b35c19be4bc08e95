"""Reads a model's name, and holds the server's constants for each generation.

OpenAI documents only the sizes of images, in its "Images and vision" guide. The other constants
are inferred from recorded requests, as docs/counting.md describes.
"""

import re
from functools import lru_cache

import msgspec
from msgspec.structs import replace


class Cap(msgspec.Struct, frozen=True):
    """The server shrinks an image to this longest side, then to this many patches."""

    side: int
    patches: int
    refuses_more: bool = False
    """The server refuses an image of more patches, instead of shrinking it."""


class Patches(msgspec.Struct, frozen=True):
    """An image is counted in 32-pixel patches, with a cap for each level of detail."""

    tokens_per_hundred: int
    low: Cap
    high: Cap
    original: Cap
    auto: Cap


class Tiles(msgspec.Struct, frozen=True):
    """An image is counted in 512-pixel tiles."""

    base: int
    per_tile: int


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """Each of the server's constants is in tokens, on top of the text that it frames."""

    request: int
    message: int = 4
    channel: int = 0
    """An assistant message adds this much to name its channel."""
    commentary_channel: int = 0
    response_format: int

    namespace_heading: str
    """The heading opens a group of tools. It is text because its end merges with what follows."""
    namespace_extra: int = 0
    tools_preamble: int = 0
    """A paragraph explains tools. Top-level tools have it only when parallel calls are off."""
    web_search: int
    hosted_tool: int = 345
    """The size of image generation on gpt-5 stands in for the other hosted tools."""
    # The three sizes of tool search were seen on gpt-5.4 to gpt-5.6, to within a few tokens.
    tool_search: int = 358
    deferred_listing: int = 11
    tool_search_result: int = 21
    found_namespaces: int = 3
    """A result that holds namespaces cost at least this much more, on gpt-5.5."""

    call: int
    stored_call: int = 3
    """A call adds this much when the server replays its own copy, as the model wrote it."""
    rewrites_arguments: bool = False
    custom_call: int
    result: int
    wraps_parallel_calls: bool = False
    saved_per_parallel_call: int = 1
    forced_call: int | None = None
    """Some servers count the start of the reply when `tool_choice` leaves only one tool."""

    reasoning: int = 2
    keeps_reasoning: bool = False
    """The reasoning of finished turns stays, unless the request says otherwise."""
    drops_reasoning_mid_turn: bool = False
    """A message after commentary usually ends the turn, as any other does."""
    reasoning_step: int = 0
    """Reported reasoning is rounded down to a multiple of this."""
    splits_reasoning: bool = False
    """A response with several reasoning items costs more than it reports."""
    # The line was fitted on gpt-5.4 to gpt-5.6. Earlier models scatter more widely around it.
    encrypted_overhead_characters: int = 930
    encrypted_characters_per_token: float = 6.6

    images: Patches | Tiles
    file: int = 1000
    """A file is guessed to be one page of a PDF, which is sent as text and as an image."""


_THUMBNAIL = Cap(512, 256)
_SMALL = Cap(2048, 1536)
_HIGH = Cap(2048, 2500)
_LARGE = Cap(2048, 6144)
_ORIGINAL = Cap(6000, 10_000)
_UNSCALED = Cap(65_535, 30_000, refuses_more=True)

# The rules were seen on gpt-4o, gpt-4.1 and their mini and nano sizes.
_GPT_4 = Rules(
    request=3,
    response_format=7,
    namespace_heading="## {name}\n\n{description}namespace {name} {{\n\n",
    namespace_extra=4,
    web_search=294,
    call=5,
    custom_call=5,
    result=4,
    forced_call=6,
    images=Tiles(85, 170),
)
# The rules were seen on o3, o3-mini and o4-mini.
_O_SERIES = replace(
    _GPT_4,
    request=2,
    channel=2,
    commentary_channel=3,
    response_format=6,
    namespace_extra=7,
    call=8,
    custom_call=9,
    result=7,
    forced_call=None,
)
# The rules were seen on gpt-5, its mini, nano, pro and codex variants, gpt-5.1 and gpt-5.2.
_GPT_5 = replace(
    _O_SERIES,
    namespace_heading=(
        "## Namespace: {name}\n\n### Target channel: commentary\n\n"
        "{description}### Tool definitions\n"
    ),
    namespace_extra=0,
    tools_preamble=78,
    web_search=2650,
    wraps_parallel_calls=True,
    reasoning_step=64,
    images=Tiles(70, 140),
)
_GPT_5_2 = replace(
    _GPT_5, reasoning_step=0, images=Patches(120, _LARGE, _LARGE, _LARGE, auto=_LARGE)
)
# The rules were seen on gpt-5.4 and gpt-5.5. No recording shows which side gpt-5.3 is on.
_GPT_5_4 = replace(
    _GPT_5_2,
    call=11,
    stored_call=0,
    rewrites_arguments=True,
    images=Patches(120, _LARGE, _HIGH, _ORIGINAL, auto=_HIGH),
)
_GPT_5_5 = replace(
    _GPT_5_4,
    drops_reasoning_mid_turn=True,
    images=Patches(120, _THUMBNAIL, _HIGH, _ORIGINAL, auto=_ORIGINAL),
)
# The rules were seen on gpt-5.6-sol, -terra and -luna.
_GPT_5_6 = replace(
    _GPT_5_5,
    keeps_reasoning=True,
    splits_reasoning=True,
    images=Patches(120, _THUMBNAIL, _HIGH, _UNSCALED, auto=_UNSCALED),
)
_GPT_6 = replace(
    _GPT_5_6, images=Patches(120, _THUMBNAIL, Cap(65_535, 2500), _UNSCALED, auto=_UNSCALED)
)

_RULES_SINCE = {
    (6, 0): _GPT_6,
    (5, 6): _GPT_5_6,
    (5, 5): _GPT_5_5,
    (5, 3): _GPT_5_4,
    (5, 2): _GPT_5_2,
    (5, 0): _GPT_5,
    (0, 0): _GPT_4,
}
# A model whose name starts like one of these counts images unlike the rest of its generation.
_IMAGES_BY_NAME: dict[str, Patches | Tiles] = {
    "gpt-4o-mini": Tiles(2833, 5667),
    "gpt-4.1-mini": Patches(162, _LARGE, _LARGE, _LARGE, _LARGE),
    "gpt-4.1-nano": Patches(246, _SMALL, _SMALL, _SMALL, _SMALL),
    "gpt-5-mini": Patches(120, _SMALL, _SMALL, _SMALL, _SMALL),
    "gpt-5-nano": Patches(150, _SMALL, _SMALL, _SMALL, _SMALL),
    "o4-mini": Patches(172, _SMALL, _SMALL, _SMALL, _SMALL),
    "o1": Tiles(75, 150),
    "o3": Tiles(75, 150),
}
# gpt-5.6 keeps its reasoning too, but the Codex of its time added it to the total again:
# https://github.com/openai/codex/issues/39767
_FIRST_TO_COUNT_REASONING = (6, 0)

_GPT_NAME = re.compile(r"(?:chat)?gpt-(\d{1,2})(?:\.(\d{1,2}))?")
_O_SERIES_NAME = re.compile(r"o\d\b|codex-mini")
_OLDER_TOKENIZER = re.compile(r"gpt-(3|4$|4-)")
# A gateway, a deployment or a fine-tune may be named after its owner, so this is an allow-list.
_PUBLIC_NAME = re.compile(
    r"(openai/)?(gpt-[0-9](\.[0-9]{1,2})?o?|o[0-9]|codex)"
    r"(-(codex|mini|nano|max|pro|spark|latest|sol|terra|luna|astra))*"
    r"(-20[0-9]{2}-[0-9]{2}-[0-9]{2})?"
)


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A model holds all that ctxleft reads from its name. `identify` makes one."""

    given_name: str
    name: str
    """The name is in lower case, without a gateway's prefix such as `openai/`."""
    version: tuple[int, int] | None
    """Only a GPT that uses the o200k_base tokenizer has a version."""
    rules: Rules
    is_known: bool
    """The model is one of OpenAI's that uses the o200k_base tokenizer."""

    @property
    def caveat(self) -> str:
        """The caveat warns of a model whose rules are a guess, and is otherwise empty."""
        if self.is_known:
            return ""
        return (
            f"{self.given_name or 'The model'} may not count tokens as OpenAI's recent models do."
        )

    @property
    def is_openais(self) -> bool:
        """Returns whether OpenAI hosts the model. Anyone may host gpt-oss."""
        is_named_so = self.name.startswith("codex-") or bool(_GPT_NAME.match(self.name))
        return self.is_known or self.is_public or is_named_so

    @property
    def is_public(self) -> bool:
        """Returns whether the name, as it was given, says nothing about who uses it."""
        return bool(_PUBLIC_NAME.fullmatch(self.given_name))

    @property
    def counts_reasoning(self) -> bool:
        """Says whether Codex trusts the server's total to include earlier turns' reasoning."""
        return self.version is not None and self.version >= _FIRST_TO_COUNT_REASONING


@lru_cache(maxsize=64)
def identify(given_name: str) -> Model:
    """Parse a model's name. A name that says nothing gets the newest rules."""
    name = given_name.lower().rpartition("/")[2].removeprefix("ft:")
    version, rules, is_known = None, _RULES_SINCE[max(_RULES_SINCE)], False
    if _O_SERIES_NAME.match(name):
        rules, is_known = _O_SERIES, True
    elif gpt := _GPT_NAME.match(name):
        numbers = int(gpt[1]), int(gpt[2] or 0)
        rules = next(rules for since, rules in _RULES_SINCE.items() if numbers >= since)
        if not _OLDER_TOKENIZER.match(name):
            version, is_known = numbers, True
    for prefix, images in _IMAGES_BY_NAME.items():
        if name.startswith(prefix):
            rules = replace(rules, images=images)
    return Model(given_name=given_name, name=name, version=version, rules=rules, is_known=is_known)
