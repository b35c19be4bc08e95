"""The requests in a file: one JSON body, an array of them, or JSON Lines."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, BinaryIO

from ctxleft.errors import CtxleftError

# JSON Lines are read a line at a time, so there this is the limit for each line.
MAX_DOCUMENT_BYTES = 256 * 1024 * 1024

# Batch files and recorders keep the body under one of these.
_WRAPPERS = ("body", "request")
_OBJECT_ON_A_LINE = re.compile(rb"(?<![^\n])\{.+")


def read_requests(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Each body with its place in the file. A line that is not JSON gives its error instead."""
    lines = iter(lambda: _bounded(file.readline(MAX_DOCUMENT_BYTES + 1), name), b"")
    first = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    opening = _parsed(first)
    if not isinstance(opening, dict):
        rest = file.read(MAX_DOCUMENT_BYTES + 1 - len(first))
        data = _bounded(first + rest, name)
        yield from _in_document(data, _parsed(data) if rest else opening, name)
    elif opening.keys() >= {"type", "payload"}:
        raise CtxleftError(f"{name} is a rollout, not a request: `ctxleft show` reads those")
    else:
        yield "line 1", _unwrapped(opening)
        yield from _on_lines(lines, start=2)


def _bounded(data: bytes, name: str) -> bytes:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise CtxleftError(f"{name} has a line or document of over {MAX_DOCUMENT_BYTES >> 20} MiB")
    return data


def _in_document(data: bytes, whole: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not data.strip():
        raise CtxleftError(f"{name} is empty")
    if isinstance(whole, list):
        if not whole:
            raise CtxleftError(f"{name} holds no request")
        yield from ((f"request {n}", _unwrapped(body)) for n, body in enumerate(whole, 1))
    elif not isinstance(whole, CtxleftError):
        yield name, _unwrapped(whole)
    else:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not any(isinstance(_parsed(line[0]), dict) for line in _OBJECT_ON_A_LINE.finditer(data)):
            raise CtxleftError(f"{name}: {whole}")
        yield from _on_lines(BytesIO(data), start=1)  # JSON Lines, of which the first is bad


def _on_lines(lines: Iterable[bytes], start: int) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, start):
        if line := line.rstrip():
            yield f"line {number}", _unwrapped(_parsed(line, placed=False))


def _parsed(data: bytes, *, placed: bool = True) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if placed else f"column {error.colno}"
        return CtxleftError(f"not JSON: {error.msg.removesuffix(' at')} at {place}")
    except ValueError as error:
        return CtxleftError(f"not JSON: {error}")
    except RecursionError:
        return CtxleftError("the JSON is nested too deeply")


def _unwrapped(record: Any) -> Any:
    if isinstance(record, dict) and "input" not in record:
        return next((record[key] for key in _WRAPPERS if key in record), record)
    return record
