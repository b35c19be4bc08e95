"""Reads the requests in a file, which holds one JSON body, an array of them, or JSON Lines."""

import codecs
import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, BinaryIO

from ctxleft.errors import CtxleftError

# JSON Lines are read a line at a time, so there this is the limit for each line.
_MAX_BYTES = 256 * 1024 * 1024
# Batch files and recorders keep the body under one of these keys.
_WRAPPERS = ("body", "request")


def read_requests(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each body with its place in the file. A line that is not JSON yields its error."""
    lines = iter(lambda: _within_limit(file.readline(_MAX_BYTES + 1), name), b"")
    first_line = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    first = _parse(first_line) if first_line.lstrip().startswith(b"{") else None
    if not isinstance(first, dict):
        data = first_line + file.read(_MAX_BYTES + 1 - len(first_line))
        yield from _read_document(_within_limit(data, name), name)
    elif first.keys() >= {"type", "payload"}:
        raise CtxleftError(f"{name} is a rollout, not a request: `ctxleft show` reads those")
    else:
        yield "line 1", _unwrap(first)
        yield from _read_lines(lines, start=2)


def _read_document(data: bytes, name: str) -> Iterable[tuple[str, Any]]:
    if not data.strip():
        raise CtxleftError(f"{name} is empty")
    match _parse(data):
        case []:
            raise CtxleftError(f"{name} holds no request")
        case list(bodies):
            return ((f"request {n}", _unwrap(body)) for n, body in enumerate(bodies, 1))
        case CtxleftError() if any(map(_is_whole_object, BytesIO(data))):
            # These are JSON Lines whose first line is blank or bad.
            return _read_lines(BytesIO(data), start=1)
        case CtxleftError() as error:
            raise CtxleftError(f"{name}: {error}")
        case body:
            return [(name, _unwrap(body))]


def _read_lines(lines: Iterable[bytes], start: int) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, start):
        if line := line.rstrip():
            yield f"line {number}", _unwrap(_parse(line))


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
