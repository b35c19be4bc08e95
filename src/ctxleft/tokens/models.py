"""The framing that each generation of models puts around text. None of it is documented."""

import re
from functools import lru_cache

import msgspec
from msgspec.structs import replace

Version = tuple[int, int]
NEWEST: Version = (99, 0)


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """Sizes in tokens, each on top of the text that it frames."""

    request: int
    message: int = 4
    channel: int = 0
    """What an assistant message adds to name its channel."""
    commentary_channel: int = 0
    response_format: int

    namespace_heading: str
    """What opens a group of tools. It is text because its end merges with what follows."""
    namespace_extra: int = 0
    tools_preamble: int = 0
    """The paragraph that explains tools. Top-level tools pay it only with parallel calls off."""
    web_search: int

    call: int
    stored_call: int = 3
    """What a call adds when the server replays its own copy, in the form that the model wrote."""
    rewrites_arguments: bool = False
    custom_call: int
    result: int
    wraps_parallel_calls: bool = False
    forced_call: int | None = None
    """The start of the reply, where `tool_choice` leaves one tool and the server counts it."""

    keeps_reasoning: bool = False
    """Whether the reasoning of finished turns stays, unless the request says otherwise."""


# Seen on gpt-4o, gpt-4.1 and their mini and nano sizes.
GPT_4 = Rules(
    request=3,
    response_format=7,
    namespace_heading="## {name}\n\n{description}namespace {name} {{\n\n",
    namespace_extra=4,
    web_search=294,
    call=5,
    custom_call=5,
    result=4,
    forced_call=6,
)
# Seen on o3, o3-mini and o4-mini.
O_SERIES = replace(
    GPT_4,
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
# Seen on gpt-5, its mini, nano, pro and codex variants, gpt-5.1 and gpt-5.2.
GPT_5 = replace(
    O_SERIES,
    namespace_heading=(
        "## Namespace: {name}\n\n### Target channel: commentary\n\n"
        "{description}### Tool definitions\n"
    ),
    namespace_extra=0,
    tools_preamble=78,
    web_search=2650,
    wraps_parallel_calls=True,
)
# Seen on gpt-5.4 and gpt-5.5. No recording shows which side gpt-5.3 is on.
GPT_5_4 = replace(GPT_5, call=11, stored_call=0, rewrites_arguments=True)
# Seen on gpt-5.6-sol, -terra and -luna.
GPT_5_6 = replace(GPT_5_4, keeps_reasoning=True)

_RULES_SINCE = {(5, 6): GPT_5_6, (5, 3): GPT_5_4, (5, 0): GPT_5, (0, 0): GPT_4}

_GPT = re.compile(r"(?:chat)?gpt-(\d{1,2})(?:\.(\d{1,2}))?")
_O_SERIES = re.compile(r"o\d\b|codex-mini")
_OTHER_TOKENIZER = re.compile(r"gpt-(3|4$|4-)")


class Model(msgspec.Struct, frozen=True):
    name: str
    """In lower case, without a gateway's prefix such as `openai/`."""
    version: Version
    rules: Rules
    caveat: str = ""


@lru_cache(maxsize=64)
def identify(model: str) -> Model:
    """The rules for a model name. A name that says nothing gets the newest, with a caveat."""
    name = model.lower().rpartition("/")[2].removeprefix("ft:")
    caveat = f"{model or 'The model'} may not count as OpenAI's recent models do."
    if _O_SERIES.match(name):
        return Model(name, (4, 1), O_SERIES)
    gpt = _GPT.match(name)
    version = (int(gpt[1]), int(gpt[2] or 0)) if gpt else NEWEST
    rules = next(rules for since, rules in _RULES_SINCE.items() if version >= since)
    is_known = gpt and not _OTHER_TOKENIZER.match(name)
    return Model(name, version, rules, "" if is_known else caveat)
