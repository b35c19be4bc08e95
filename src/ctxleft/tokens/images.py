"""What an image costs. The sizes follow OpenAI's "Images and vision" guide."""

import binascii
import io
import math

import msgspec

from ctxleft.tokens.models import Model
from ctxleft.tokens.pieces import Json, Kind, Piece, text_of

Size = tuple[int, int]

_BASE64_MARK = ";base64,"
_FIRST_WINDOW = 4096
_LONGEST_SIDE = 2**32


def read_size(url: str) -> Size | None:
    """None for a remote image and for data that is no image."""
    mark = url.find(_BASE64_MARK, 0, 256)
    if not url.startswith("data:") or mark < 0:
        return None
    # Imported late: it loads an XML parser, and most sessions have no image.
    import imagesize  # type: ignore[import-untyped]

    start, window = mark + len(_BASE64_MARK), _FIRST_WINDOW
    while True:
        header = io.BytesIO(_decode(url[start : start + window]))
        width, height = imagesize.get(header, exif_rotation=False)
        if 1 <= width <= _LONGEST_SIDE and 1 <= height <= _LONGEST_SIDE:
            return int(width), int(height)
        if start + window >= len(url):
            return None
        window *= 8  # A JPEG gives its size after its metadata, which has no limit.


def _decode(base64: str) -> bytes:
    base64 = "".join(base64.split())
    try:
        return binascii.a2b_base64(base64[: len(base64) // 4 * 4])
    except ValueError:
        return b""


_PATCH = 32
_TILE = 512
_ASSUMED_SIZE = (1024, 1024)


class Cap(msgspec.Struct, frozen=True):
    """The server shrinks an image to this longest side, then to this many patches."""

    side: int
    patches: int


class Patches(msgspec.Struct, frozen=True):
    """A price by 32-pixel patches, with a cap for each detail level."""

    tokens_per_hundred: int
    low: Cap
    high: Cap
    original: Cap
    auto: Cap

    def tokens(self, size: Size, detail: str) -> int:
        caps = {"low": self.low, "high": self.high, "original": self.original}
        patches = _patches(size, caps.get(detail, self.auto))
        return math.ceil(patches * self.tokens_per_hundred / 100) + 1


class Tiles(msgspec.Struct, frozen=True):
    """A price by 512-pixel tiles."""

    base: int
    per_tile: int

    def tokens(self, size: Size, detail: str) -> int:
        if detail == "low":
            return self.base
        size = _shrink(size, 2048 / max(size))
        size = _shrink(size, 768 / min(size))
        return self.base + self.per_tile * _cover(size, _TILE)


_THUMBNAIL = Cap(512, 256)
_SMALL = Cap(2048, 1536)
_HIGH = Cap(2048, 2500)
_LARGE = Cap(2048, 6144)
_ORIGINAL = Cap(6000, 10_000)
_UNSCALED = Cap(65_535, 30_000)  # The server refuses anything larger.

_BY_NAME: dict[str, Patches | Tiles] = {
    "gpt-4o-mini": Tiles(2833, 5667),
    "gpt-4.1-mini": Patches(162, _LARGE, _LARGE, _LARGE, _LARGE),
    "gpt-4.1-nano": Patches(246, _SMALL, _SMALL, _SMALL, _SMALL),
    "gpt-5-mini": Patches(120, _SMALL, _SMALL, _SMALL, _SMALL),
    "gpt-5-nano": Patches(150, _SMALL, _SMALL, _SMALL, _SMALL),
    "o4-mini": Patches(172, _SMALL, _SMALL, _SMALL, _SMALL),
    "o1": Tiles(75, 150),
    "o3": Tiles(75, 150),
}
_SINCE_VERSION: dict[tuple[int, int], Patches | Tiles] = {
    (6, 0): Patches(120, _THUMBNAIL, Cap(65_535, 2500), _UNSCALED, auto=_UNSCALED),
    (5, 6): Patches(120, _THUMBNAIL, _HIGH, _UNSCALED, auto=_UNSCALED),
    (5, 5): Patches(120, _THUMBNAIL, _HIGH, _ORIGINAL, auto=_ORIGINAL),
    (5, 3): Patches(120, _LARGE, _HIGH, _ORIGINAL, auto=_HIGH),
    (5, 2): Patches(120, _LARGE, _LARGE, _LARGE, _LARGE),
    (5, 0): Tiles(70, 140),
    (0, 0): Tiles(85, 170),
}


def price_image(part: Json, model: Model) -> Piece:
    price, detail = _price_list(model), text_of(part.get("detail"))
    size = read_size(text_of(part.get("image_url")))
    tokens = price.tokens(size or _ASSUMED_SIZE, detail)
    if size or (isinstance(price, Tiles) and detail == "low"):
        return Piece(Kind.IMAGE, tokens)
    caveat = "An image whose size cannot be read is priced as 1024 × 1024 pixels."
    return Piece(Kind.IMAGE, tokens, estimated=True, caveat=caveat)


def _price_list(model: Model) -> Patches | Tiles:
    for prefix, price in _BY_NAME.items():
        if model.name.startswith(prefix):
            return price
    return next(price for since, price in _SINCE_VERSION.items() if model.version >= since)


def _patches(size: Size, cap: Cap) -> int:
    width, height = size = _shrink(size, cap.side / max(size))
    if _cover(size, _PATCH) <= cap.patches:
        return _cover(size, _PATCH)
    # Shrink to the budget's area, then a little more, until one side is whole patches.
    columns = max(1, math.isqrt(cap.patches * width // height))
    rows = max(1, math.isqrt(cap.patches * height // width))
    scale = min(columns / width, rows / height) * _PATCH
    return min(cap.patches, _cover(_shrink(size, scale), _PATCH))


def _shrink(size: Size, scale: float) -> Size:
    if scale >= 1:
        return size
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _cover(size: Size, square: int) -> int:
    return math.ceil(size[0] / square) * math.ceil(size[1] / square)
