"""Counts an image from the pixel size in its header."""

import binascii
import io
import math
from collections.abc import Callable
from fractions import Fraction

from ctxleft.tokens.models import Patches, Rules, Tiles
from ctxleft.tokens.pieces import Json, Kind, Piece, text_of

Size = tuple[int, int]

_PATCH = 32
_TILE = 512
_ASSUMED_SIZE = (1024, 1024)
_LONGEST_SIDE = 2**32
_BASE64_MARK = ";base64,"
_FIRST_HEADER_CHARACTERS = 4096


def count_image(part: Json, rules: Rules) -> Piece:
    size, detail = read_size(text_of(part.get("image_url"))), text_of(part.get("detail"))
    if isinstance(rules.images, Patches):
        piece = _by_patches(size or _ASSUMED_SIZE, detail, rules.images)
    elif detail == "low":
        return Piece(Kind.IMAGE, rules.images.base)
    else:
        piece = Piece(Kind.IMAGE, _by_tiles(size or _ASSUMED_SIZE, rules.images))
    if size:
        return piece
    caveat = "An image whose size cannot be read is counted as 1024 × 1024 pixels."
    return Piece(Kind.IMAGE, piece.tokens, estimated=True, caveat=caveat)


def read_size(url: str) -> Size | None:
    """Returns an inline image's size, or None for a remote image and for data that is no image."""
    mark = url.find(_BASE64_MARK, 0, 256)
    if not url.startswith("data:") or mark < 0:
        return None
    # The import is late because it loads an XML parser, and most sessions have no image.
    import imagesize  # type: ignore[import-untyped]

    start, length = mark + len(_BASE64_MARK), _FIRST_HEADER_CHARACTERS
    while True:
        header = io.BytesIO(_decode(url[start : start + length]))
        width, height = imagesize.get(header, exif_rotation=False)
        if 1 <= width <= _LONGEST_SIDE and 1 <= height <= _LONGEST_SIDE:
            return int(width), int(height)
        if start + length >= len(url):
            return None
        length *= 8  # A JPEG gives its size after its metadata, which has no limit.


def _decode(base64: str) -> bytes:
    base64 = "".join(base64.split())
    try:
        return binascii.a2b_base64(base64[: len(base64) // 4 * 4])
    except ValueError:
        return b""


def _by_tiles(size: Size, rule: Tiles) -> int:
    size = _shrink(size, Fraction(2048, max(size)), round)
    size = _shrink(size, Fraction(768, min(size)), math.floor)
    return rule.base + rule.per_tile * _squares_to_cover(size, _TILE)


def _by_patches(size: Size, detail: str, rule: Patches) -> Piece:
    cap = {"low": rule.low, "high": rule.high, "original": rule.original}.get(detail, rule.auto)
    size = _shrink(size, Fraction(cap.side, max(size)), round)
    tokens = math.ceil(_patches(size, cap.patches) * rule.tokens_per_hundred / 100) + 1
    if cap.refuses_more and _squares_to_cover(size, _PATCH) > cap.patches:
        caveat = "An image is too large for the server to take. It is counted as if shrunk to fit."
        return Piece(Kind.IMAGE, tokens, estimated=True, caveat=caveat)
    return Piece(Kind.IMAGE, tokens)


def _patches(size: Size, most: int) -> int:
    if (patches := _squares_to_cover(size, _PATCH)) <= most:
        return patches
    # The server shrinks to the cap's area, then a little more, until one side is whole patches.
    width, height = size
    columns = max(1, math.isqrt(most * width // height))
    rows = max(1, math.isqrt(most * height // width))
    scale = min(Fraction(columns, width), Fraction(rows, height)) * _PATCH
    return min(most, _squares_to_cover(_shrink(size, scale, math.floor), _PATCH))


def _shrink(size: Size, scale: Fraction, to_pixels: Callable[[Fraction], int]) -> Size:
    """The scale is exact, since a float that fell just short would be rounded down a pixel."""
    if scale >= 1:
        return size
    return max(1, to_pixels(size[0] * scale)), max(1, to_pixels(size[1] * scale))


def _squares_to_cover(size: Size, side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)
