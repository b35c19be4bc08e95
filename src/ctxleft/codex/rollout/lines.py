"""A rollout file is read in lines, whether plain or compressed, finished or still growing."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ctxleft.codex.rollout.records import (
    UNDECODABLE,
    Line,
    decode_bare_header,
    decode_line,
    is_irrelevant,
)
from ctxleft.errors import CtxleftError

if TYPE_CHECKING:
    from io import BufferedIOBase

MAX_LINE_BYTES = 128 * 1024 * 1024
MAX_UNREADABLE_RUN = 10_000
# Real rollouts compress about tenfold. A file is refused once it passes both of these.
MAX_EXPANSION = 1_000
MAX_FREE_EXPANSION_BYTES = 256 * 1024 * 1024

_BUFFER_BYTES = 64 * 1024
_UNCHECKED_BYTES = 1024 * 1024  # Most callers want only the first lines.


class LineReader:
    """Each pass over it continues where the last one stopped."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        self.line_offset = offset
        """The line that was last given begins here."""
        self.damaged = 0
        self._unreadable_run = 0
        self._is_cut_short = False

    def __iter__(self) -> Iterator[tuple[Line, bytes]]:
        try:
            if self.path.suffix == ".zst":
                yield from self._compressed_lines()
            else:
                with self.path.open("rb", buffering=_BUFFER_BYTES) as file:
                    yield from self._lines(file)
        except OSError as error:
            raise CtxleftError(f"cannot read {self.path}: {error.strerror or error}") from error

    def _compressed_lines(self) -> Iterator[tuple[Line, bytes]]:
        zstd = _zstd()

        def refuse_endless_expansion() -> None:
            """Decompressing ahead is far quicker than reading as far as the limit."""
            limit = max(MAX_FREE_EXPANSION_BYTES, MAX_EXPANSION * self.path.stat().st_size)
            with zstd.ZstdFile(self.path) as ahead, suppress(zstd.ZstdError, EOFError):
                if ahead.seek(limit + 1) > limit:
                    raise CtxleftError(
                        f"{self.path} expands to over {MAX_EXPANSION:,} times its size"
                    )

        checked = False
        try:
            with zstd.ZstdFile(self.path) as file:
                for line in self._lines(file):
                    yield line
                    if not checked and self.offset > _UNCHECKED_BYTES:
                        refuse_endless_expansion()
                        checked = True
        except (zstd.ZstdError, EOFError) as error:
            if not self.offset:
                raise CtxleftError(f"cannot decompress {self.path}: {error}") from error
            self.damaged += not self._is_cut_short
            self._is_cut_short = True

    def _lines(self, file: "BinaryIO | BufferedIOBase") -> Iterator[tuple[Line, bytes]]:
        if self.offset:
            file.seek(self.offset)
        while stored := file.readline(MAX_LINE_BYTES + 1):
            if len(stored) > MAX_LINE_BYTES:
                raise CtxleftError(f"{self.path} has a line of over {MAX_LINE_BYTES >> 20} MiB")
            text = stored if self.offset else stored.removeprefix(codecs.BOM_UTF8)
            try:
                line = decode_line(text)
            except UNDECODABLE:
                if not stored.endswith(b"\n"):
                    return  # Codex is still writing it
                self.offset += len(stored)
                self._pass_over(text)
            else:
                self.line_offset, self.offset = self.offset, self.offset + len(stored)
                self._unreadable_run = 0
                yield line, text

    def _pass_over(self, text: bytes) -> None:
        self.damaged += not (text.isspace() or is_irrelevant(text))
        self._unreadable_run += 1
        if self._unreadable_run > MAX_UNREADABLE_RUN:
            raise CtxleftError(
                f"{self.path} is not a Codex rollout: "
                f"{MAX_UNREADABLE_RUN:,} lines in a row are not its records"
            )


def lines_at(path: str, offsets: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    """Reads the lines at `offsets` in one pass, since a compressed file only goes forward."""
    opener = _zstd().ZstdFile if path.endswith(".zst") else open
    try:
        with opener(path, "rb") as file:
            for offset in sorted(offsets):
                file.seek(offset)
                yield offset, file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise CtxleftError(f"cannot read {path}: {error.strerror or error}") from error


def lacks_envelopes(path: Path) -> bool:
    """The earliest versions wrote a bare header, and then bare items with no counts."""
    ((_, first),) = lines_at(str(path), [0])
    try:
        decode_bare_header(first)
    except UNDECODABLE:
        return False
    return True


def _zstd() -> Any:
    """The module is loaded late, since few rollouts are compressed."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd
