"""The pixel size of an image in a data URL, read without decoding the image."""

import binascii
import io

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
