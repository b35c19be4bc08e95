"""The parts of a message or of a tool's result."""

import re

from msgspec.structs import replace

from ctxleft.pricing.fields import object_of, text_of
from ctxleft.pricing.images import price_image
from ctxleft.pricing.models import Model
from ctxleft.pricing.piece import Json, Kind, Piece, TokenCounter
from ctxleft.pricing.reasoning import sealed_tokens

_IMAGE_TYPES = ("input_image", "computer_screenshot")
_FILE_GUESS = 1000  # about a page of a PDF, which is sent as text and as an image

# No token spans a letter or digit and the space after it, so what follows the last such
# space is all that the next part can merge with.
_OPEN_END = re.compile(r".*[^\W_](?= )", re.DOTALL)
_LONGEST_OPEN_END = 200


def price_content(
    content: object, framing: Piece, model: Model, count: TokenCounter
) -> list[Piece]:
    """A piece for each part. Text takes the kind of `framing`, whose tokens go to the first."""
    pieces = []
    open_end = ""
    for part in _parts(content):
        text = _text(part)
        if text is None:
            pieces.append(_opaque(part, framing.kind, model))
            open_end = ""
        else:
            # The server joins adjacent text with nothing between.
            pieces.append(Piece(framing.kind, count(open_end + text) - count(open_end)))
            open_end = _open_end(open_end + text)
    return [
        replace(
            piece,
            tokens=piece.tokens + (0 if slot else framing.tokens),
            slot=slot,
            name=framing.name,
            namespace=framing.namespace,
        )
        for slot, piece in enumerate(pieces)
    ]


def _parts(content: object) -> list[Json]:
    parts = content if isinstance(content, list) and content else [content or ""]
    return [{"text": part} if isinstance(part, str) else object_of(part) for part in parts]


def _text(part: Json) -> str | None:
    text = part.get("text", part.get("refusal"))
    return text if isinstance(text, str) else None


def _open_end(text: str) -> str:
    tail = text[-_LONGEST_OPEN_END:]
    closed = _OPEN_END.match(tail)
    return tail[closed.end() :] if closed else tail


def _opaque(part: Json, text_kind: Kind, model: Model) -> Piece:
    part_type = text_of(part.get("type"))
    if part_type in _IMAGE_TYPES:
        return price_image(part, model)
    if part_type == "encrypted_content":
        caveat = "Encrypted text is estimated from its length."
        return Piece(text_kind, sealed_tokens(part), estimated=True, caveat=caveat)
    caveat = f"The tokens of {part_type or 'untyped'} content cannot be seen in a request."
    is_file = part_type in ("input_file", "input_audio")
    return Piece(Kind.FILE, _FILE_GUESS if is_file else 0, estimated=True, caveat=caveat)
