"""The relay adds these to `tokenUsage` in Codex's app-server protocol, which is in camelCase."""

from typing import Any

import msgspec
from msgspec.structs import asdict, fields

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.window.reading import Reading


def _in_camel_case(name: str, record: type[msgspec.Struct]) -> Any:
    # A subclass would rename only the fields that it adds.
    members = [(field.name, field.type) for field in fields(record)]
    return msgspec.defstruct(name, members, rename="camel", namespace={"__doc__": record.__doc__})


_Baseline = _in_camel_case("ThreadContextBaseline", ContextBaseline)
_Reading = _in_camel_case("ThreadContextReading", Reading)

ThreadTokenUsageAdditions = msgspec.defstruct(
    "ThreadTokenUsageAdditions",
    [("context_baseline", _Baseline | None), ("context_reading", _Reading | None)],
    rename="camel",
    namespace={
        "__doc__": "Added to `tokenUsage` in `thread/tokenUsage/updated`. A null baseline means "
        "that no measurement belongs to this usage: do not reuse the previous one."
    },
)


def usage_additions(baseline: ContextBaseline | None, reading: Reading | None) -> dict[str, Any]:
    additions = ThreadTokenUsageAdditions(
        baseline and _Baseline(**asdict(baseline)), reading and _Reading(**asdict(reading))
    )
    return dict(msgspec.to_builtins(additions))
