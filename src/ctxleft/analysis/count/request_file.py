"""The requests in a file: one JSON body, an array of them, or JSON Lines."""

import codecs
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from ctxleft.errors import CtxleftError

MAX_FILE_BYTES = 1024**3

# Batch files and recorders keep the body under one of these.
_WRAPPERS = ("body", "request")


def read_requests(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Each body with its place in the file. A line that is not JSON gives its error instead."""
    data = b"".join(_chunks(file, name)).removeprefix(codecs.BOM_UTF8)
    if not data.strip():
        raise CtxleftError(f"{name} is empty")
    whole = _parsed(data)
    if isinstance(whole, list):
        if not whole:
            raise CtxleftError(f"{name} holds no request")
        yield from ((f"request {n}", _unwrapped(body)) for n, body in enumerate(whole, 1))
    elif not isinstance(whole, CtxleftError):
        yield name, _unwrapped(whole)
    elif not _is_json_lines(lines := data.splitlines()):
        raise CtxleftError(f"{name}: {whole}")
    else:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield f"line {number}", _unwrapped(_parsed(line, placed=False))


def _chunks(file: BinaryIO, name: str) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(1024 * 1024):
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise CtxleftError(f"{name} is over {MAX_FILE_BYTES >> 30} GiB; count it in pieces")
        yield chunk


def _is_json_lines(lines: list[bytes]) -> bool:
    return any(line.startswith(b"{") and isinstance(_parsed(line), dict) for line in lines)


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
