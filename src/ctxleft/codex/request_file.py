"""Reads the requests in a file, which holds one JSON body, an array of them, or JSON Lines."""

import codecs
import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import Any, BinaryIO

from ctxleft.errors import CtxleftError

# JSON Lines are read a line at a time, so there this is the limit for each line.
_MAX_BYTES = 256 * 1024 * 1024
# Batch files and recorders keep the body under one of these keys.
_WRAPPERS = ("body", "request")


def read_requests(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each body with its place in the file. A line that is not JSON yields its error."""
    rest: Iterator[bytes] = iter(lambda: _within_limit(file.readline(_MAX_BYTES + 1), name), b"")
    first = next(rest, b"").removeprefix(codecs.BOM_UTF8)
    lines: Iterable[bytes] = chain([first], rest)
    opening = _parse(first) if first.lstrip().startswith(b"{") else None
    if isinstance(opening, dict) and opening.keys() >= {"type", "payload"}:
        raise CtxleftError(f"{name} is a rollout, not a request: `ctxleft show` reads those")
    if not isinstance(opening, dict):
        data = _within_limit(first + file.read(_MAX_BYTES + 1 - len(first)), name)
        if not data.strip():
            raise CtxleftError(f"{name} is empty")
        document, lines = _parse(data), BytesIO(data)
        # The first line of JSON Lines may be blank or bad.
        if not (isinstance(document, CtxleftError) and any(map(_is_whole_object, BytesIO(data)))):
            yield from _bodies_in(document, name)
            return
    for number, line in enumerate(lines, 1):
        if line := line.rstrip():
            yield f"line {number}", _unwrap(_parse(line))


def _bodies_in(document: Any, name: str) -> list[tuple[str, Any]]:
    if isinstance(document, CtxleftError):
        raise CtxleftError(f"{name}: {document}")
    if document == []:
        raise CtxleftError(f"{name} holds no request")
    if isinstance(document, list):
        return [(f"request {n}", _unwrap(body)) for n, body in enumerate(document, 1)]
    return [(name, _unwrap(document))]


def _is_whole_object(line: bytes) -> bool:
    return line.startswith(b"{") and isinstance(_parse(line), dict)


def _parse(data: bytes) -> Any:
    """Return the value or the error, so that one bad line does not stop the others."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in error.doc else ""
        reason = error.msg.removesuffix(" at")
        return CtxleftError(f"not JSON: {reason} at {line}column {error.colno}")
    except ValueError as error:
        return CtxleftError(f"not JSON: {error}")
    except RecursionError:
        return CtxleftError("the JSON is nested too deeply")


def _unwrap(record: Any) -> Any:
    if isinstance(record, dict) and "input" not in record:
        return next((record[key] for key in _WRAPPERS if key in record), record)
    return record


def _within_limit(data: bytes, name: str) -> bytes:
    if len(data) > _MAX_BYTES:
        raise CtxleftError(f"{name} has a line or document of over {_MAX_BYTES >> 20} MiB")
    return data
