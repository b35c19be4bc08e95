"""Copies of what passes through are decoded for measuring: zstd, and server-sent events."""

import codecs
import io
import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_DECODED_BYTES = 256 * 2**20
MAX_EVENT_BYTES = 64 * 2**20


def decoded(body: bytes, encoding: str, limit: int = MAX_DECODED_BYTES) -> bytes | None:
    """A body that is damaged, larger than `limit` or in an unknown encoding gives None."""
    encoding = encoding.strip().lower()
    if encoding != "zstd":
        return body if encoding in ("", "identity") else None
    plain = io.BytesIO()
    try:
        with zstd.ZstdFile(io.BytesIO(body)) as file:
            while plain.tell() <= limit and (block := file.read(2**20)):
                plain.write(block)
    except (zstd.ZstdError, EOFError):
        return None
    return plain.getvalue() if plain.tell() <= limit else None


class EventParser:
    """Gives the data of each event, and skips an event that is larger than `limit`."""

    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._at_start = True
        self._after_carriage_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_carriage_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        events: list[bytes] = []
        for piece in chunk.splitlines(keepends=True):
            text = piece.rstrip(b"\r\n")
            self._size += len(text)
            if self._size <= self._limit:
                self._line += text
            elif text:
                self._line[:] = b":"  # A comment is enough to tell this line from a blank one.
            if len(text) < len(piece):
                events += self._end_line()
        return events

    def _end_line(self) -> list[bytes]:
        line, self._line = bytes(self._line), bytearray()
        if self._at_start:
            line, self._at_start = line.removeprefix(codecs.BOM_UTF8), False
        if line:
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            return []
        events = [b"\n".join(self._data)] if self._data and self._size <= self._limit else []
        self._data, self._size = [], 0
        return events
