"""Undoes a request's Content-Encoding, for measuring only."""

import io
import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_DECODED_BYTES = 256 * 2**20


def decoded(body: bytes, encoding: str, limit: int = MAX_DECODED_BYTES) -> bytes | None:
    """None for a body that is damaged, larger than `limit`, or in an unknown encoding."""
    match encoding.strip().lower():
        case "" | "identity":
            return body
        case "zstd":
            return _decompressed(body, limit)
        case _:
            return None


def _decompressed(body: bytes, limit: int) -> bytes | None:
    plain = io.BytesIO()
    try:
        with zstd.ZstdFile(io.BytesIO(body)) as file:
            while plain.tell() <= limit and (block := file.read(2**20)):
                plain.write(block)
    except (zstd.ZstdError, EOFError):
        return None
    return plain.getvalue() if plain.tell() <= limit else None
