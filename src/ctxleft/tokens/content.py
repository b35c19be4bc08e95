"""Counts what items hold: the parts of a message or result, reasoning, and opaque items."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ctxleft.tokens.images import count_image
from ctxleft.tokens.models import Rules
from ctxleft.tokens.pieces import (
    Counted,
    Json,
    Kind,
    Piece,
    TokenCounter,
    compact_json,
    object_of,
    text_of,
)

_IMAGE_TYPES = ("input_image", "computer_screenshot")


# No token spans a letter or digit and the space after it, so what follows the last such
# space is all that the next part can merge with.
_OPEN_END = re.compile(r".*[^\W_](?= )", re.DOTALL)
_LONGEST_OPEN_END = 200

_SUMMARIES = ("compaction", "compaction_summary", "context_compaction")
# The server runs these calls itself, and keeps results that the item lacks.
_SERVER_SEARCHES = ("web_search_call", "file_search_call")
_NO_TEXT = {
    "item_reference": "Only the server holds a referenced item: it is not counted.",
    "compaction_trigger": "The server's instructions for a compaction are not counted.",
    "image_generation_call": "A generated image is not counted.",
    "computer_call_output": "A screenshot of computer use is not counted.",
}
# The model reads none of these, nor a field whose name ends in `_id`.
_BOOKKEEPING = frozenset(
    {"type", "id", "status", "caller", "fingerprint", "internal_chat_message_metadata_passthrough"}
)
# The pattern matches a whole string of compact JSON that holds a file inline.
_INLINE_FILE = re.compile(r'(?<!\\)"(data:[\w.+/=;-]*;base64,[\w+/=-]*)"')


class Reasoning:
    """Remembers the reasoning that is still counted, and how far the turn has got."""

    def __init__(self) -> None:
        self._answered: list[Piece] = []
        self._unanswered: list[Piece] = []
        self._after_commentary = False
        self._after_user_message = False
        self._response_has_begun = False

    def add(
        self, item: Json, reported_tokens: int | None, rules: Rules, count: TokenCounter
    ) -> Piece:
        if reported_tokens is None and (text := plain_reasoning(item)):
            caveat = "Reasoning in plain text is counted, though a server may leave it out."
            tokens = count(text) + rules.reasoning
            piece = Piece(Kind.REASONING, tokens, estimated=True, caveat=caveat)
        elif reported_tokens is None:
            piece = _estimate_reasoning(item, rules)
        else:
            # The reported total holds the framing, unless the reasoning opens the response.
            framing = 0 if self._response_has_begun else rules.reasoning
            piece = Piece(Kind.REASONING, reported_tokens + framing)
        self._unanswered.append(piece)
        self._response_has_begun, self._after_user_message = True, False
        return piece

    def note_result(self) -> None:
        self._response_has_begun = self._after_user_message = False

    def note_assistant_message(self, is_final: bool) -> None:
        self._after_commentary, self._after_user_message = not is_final, False
        self._response_has_begun = True
        if is_final:
            self._answered += self._unanswered
            self._unanswered, self._response_has_begun = [], False

    def note_user_message(self, rules: Rules, is_kept: bool) -> Counted:
        """After commentary, one message may join the turn in progress. A second one ends it."""
        joins = self._after_commentary and not self._after_user_message
        joins = self._after_commentary = joins and not rules.drops_reasoning_mid_turn
        self._response_has_begun, self._after_user_message = False, True
        if is_kept:
            return Counted([])
        finished, self._answered = self._answered, []
        unfinished = list(self._unanswered)
        return Counted([], finished if joins else finished + unfinished, unfinished)


def plain_reasoning(item: Json) -> str:
    """Local servers give reasoning as text. Some put a copy of it where the ciphertext goes."""
    content, summary = (
        "".join(_text(part) or "" for part in _parts(item.get(key)))
        for key in ("content", "summary")
    )
    encrypted = text_of(item.get("encrypted_content"))
    return (encrypted if encrypted in (content, summary) else "") if encrypted else content


def count_content(
    content: object, framing: Piece, rules: Rules, count: TokenCounter
) -> list[Piece]:
    """Make a piece of each part. Text takes the kind of `framing`, whose tokens go to the first."""
    pieces = []
    open_end = ""
    for part in _parts(content):
        text = _text(part)
        if text is None:
            pieces.append(_opaque_part(part, framing.kind, rules))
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


def counted_texts(content: object) -> Iterator[str]:
    """Yields the long texts that `count_content` will ask about."""
    open_end = ""
    for text in filter(None, map(_text, _parts(content))):
        yield open_end + text
        open_end = _open_end(open_end + text)


def count_opaque_item(item_type: str, item: Json, rules: Rules, count: TokenCounter) -> Piece:
    """Estimate an item whose layout on the server is hidden or unknown."""
    if item_type in _SUMMARIES:
        caveat = "An encrypted summary is estimated from its length."
        return Piece(Kind.SUMMARY, _encrypted_tokens(item, rules), estimated=True, caveat=caveat)
    if item_type in _NO_TEXT:
        return Piece(Kind.FILE, 0, estimated=True, name=item_type, caveat=_NO_TEXT[item_type])
    tokens = rules.call + _payload_tokens(item, rules, count)
    name = item_type.removesuffix("_output").removesuffix("_call")
    if item_type in _SERVER_SEARCHES:
        caveat = "Only the server holds the results of a search: they are not counted."
        return Piece(Kind.SEARCH, tokens, estimated=True, name=name, caveat=caveat)
    caveat = f"An item of type {item_type} is estimated from its JSON."
    return Piece(_kind(item_type), tokens, estimated=True, name=name, caveat=caveat)


def is_held_by_server(item_type: str, item: Json) -> bool:
    """Whether the item only names what the model will read."""
    if item_type == "reasoning":
        return bool(item.get("id")) and not (item.get("encrypted_content") or plain_reasoning(item))
    if item_type == "image_generation_call":
        return not item.get("result")
    if item_type in _SERVER_SEARCHES:
        return not item.get("results")
    return item_type == "item_reference"


def _payload_tokens(item: Json, rules: Rules, count: TokenCounter) -> int:
    """Ciphertext and inline files are sized by their own rules, since as text they look huge."""
    payload = {
        key: value
        for key, value in item.items()
        if not (key in _BOOKKEEPING or key.endswith("_id") or key == "encrypted_content")
    }
    stretches = _INLINE_FILE.split(compact_json(payload))
    tokens = count("".join(stretches[::2])) + _encrypted_tokens(item, rules)
    for url in stretches[1::2]:
        is_image = url.startswith("data:image/")
        tokens += count_image({"image_url": url}, rules).tokens if is_image else rules.file
    return tokens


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


def _opaque_part(part: Json, text_kind: Kind, rules: Rules) -> Piece:
    part_type = text_of(part.get("type"))
    if part_type in _IMAGE_TYPES:
        return count_image(part, rules)
    if part_type == "encrypted_content":
        caveat = "Encrypted text is estimated from its length."
        return Piece(text_kind, _encrypted_tokens(part, rules), estimated=True, caveat=caveat)
    caveat = f"The tokens of {part_type or 'untyped'} content cannot be seen in a request."
    is_file = part_type in ("input_file", "input_audio")
    return Piece(Kind.FILE, rules.file if is_file else 0, estimated=True, caveat=caveat)


def _encrypted_tokens(item: Json, rules: Rules) -> int:
    """Estimate the tokens inside `encrypted_content`, from its length."""
    characters = len(text_of(item.get("encrypted_content"))) - rules.encrypted_overhead_characters
    return max(0, round(characters / rules.encrypted_characters_per_token))


def _estimate_reasoning(item: Json, rules: Rules) -> Piece:
    if item.get("encrypted_content"):
        caveat = "Encrypted reasoning is estimated from its length."
    else:
        caveat = "Reasoning that only the server holds is not counted."
    tokens = _encrypted_tokens(item, rules) + rules.reasoning
    return Piece(Kind.REASONING, tokens, estimated=True, caveat=caveat)


def _kind(item_type: str) -> Kind:
    if item_type.endswith("_output"):
        return Kind.RESULT
    return Kind.CALL if item_type.endswith("_call") else Kind.FILE
