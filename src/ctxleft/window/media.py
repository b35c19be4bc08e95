"""Images and audio stay in a history, but go only to the models that take them.

For any other model Codex sends a short notice in their place. So a change of model can resize
items that were counted long before.
"""

from collections.abc import Collection

import msgspec

from ctxleft.tokens.pieces import Json, list_of, object_of
from ctxleft.window.itemiser import Itemiser
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis, Category

_MODALITIES = ("image", "audio")


class _Attachment(msgspec.Struct):
    entry: Entry
    modality: str
    other_size: int
    """The notice's size while the media is sent, and the media's size while it is not."""
    is_sent: bool = True


class Media:
    def __init__(self, ledger: Ledger, itemiser: Itemiser) -> None:
        self._ledger = ledger
        self._itemiser = itemiser
        self._accepted: Collection[str] = _MODALITIES
        self._attachments: list[_Attachment] = []

    def accept_only(self, modalities: Collection[str]) -> None:
        self._accepted = modalities
        for attachment in self._attachments:
            self._resize(attachment)

    def add(self, item: Json, entries: list[Entry]) -> None:
        """Size the entries of a new item for the present model, and remember them for the next."""
        for entry in entries:
            if entry.basis is not Basis.ESTIMATED:  # Media is always an estimate.
                continue
            modality = "image" if entry.source.category is Category.IMAGES else "audio"
            if noticed := _with_notices(item, modality):
                saving = self._itemiser.guess(item) - self._itemiser.guess(noticed)
                self._attachments.append(_Attachment(entry, modality, entry.tokens - saving))
                self._resize(self._attachments[-1])

    def _resize(self, attachment: _Attachment) -> None:
        if attachment.is_sent == (attachment.modality in self._accepted):
            return
        entry, tokens = attachment.entry, attachment.other_size
        attachment.is_sent, attachment.other_size = not attachment.is_sent, entry.tokens
        if entry in self._ledger:
            self._ledger.revise(entry, tokens, entry.basis)
        else:
            entry.tokens = tokens


def _with_notices(item: Json, modality: str) -> Json | None:
    """Returns the item as a model without `modality` gets it, or None if that is no different."""
    field = "output" if "output" in item else "content"
    text = f"{modality} content omitted because you do not support {modality} input"
    stored = list_of(item.get(field))
    sent = [
        {"type": "input_text", "text": text}
        if object_of(part).get("type") == f"input_{modality}"
        else part
        for part in stored
    ]
    return None if sent == stored else item | {field: sent}
