"""Replayed reasoning: its size, and when the server stops counting it."""

from ctxleft.pricing.fields import text_of
from ctxleft.pricing.piece import Json, Kind, Piece

_FRAMING = 2
# Seen on gpt-5.4 to gpt-5.6. Earlier models scatter more widely around the same line.
_SEALED_OVERHEAD = 930
_SEALED_CHARACTERS_PER_TOKEN = 6.6


def sealed_tokens(item: Json) -> int:
    """An estimate of the tokens inside `encrypted_content`, from its length."""
    characters = len(text_of(item.get("encrypted_content"))) - _SEALED_OVERHEAD
    return max(0, round(characters / _SEALED_CHARACTERS_PER_TOKEN))


class Reasoning:
    """The reasoning that is still counted, and how far the turn has got."""

    def __init__(self) -> None:
        self._answered: list[Piece] = []
        self._unanswered: list[Piece] = []
        self._after_commentary = False
        self._after_user_message = False
        self._response_has_reasoning = False

    def add(self, item: Json, reported_tokens: int | None) -> Piece:
        if reported_tokens is None:
            piece = _estimate(item)
        else:
            # A response's reported total already holds the framing between its reasoning items.
            framing = 0 if self._response_has_reasoning else _FRAMING
            piece = Piece(Kind.REASONING, reported_tokens + framing)
        self._unanswered.append(piece)
        self._response_has_reasoning, self._after_user_message = True, False
        return piece

    def note_result(self) -> None:
        self._response_has_reasoning = self._after_user_message = False

    def note_assistant_message(self, is_final: bool) -> None:
        self._after_commentary, self._after_user_message = not is_final, False
        if is_final:
            self._end_turn()

    def note_user_message(self) -> None:
        """After commentary, one message joins the turn in progress. A second in a row ends it."""
        if self._after_user_message or not self._after_commentary:
            self._end_turn()
        self._response_has_reasoning, self._after_user_message = False, True

    def take_finished_turns(self) -> list[Piece]:
        finished, self._answered = self._answered, []
        return finished

    def _end_turn(self) -> None:
        self._answered += self._unanswered
        self._unanswered = []
        self._after_commentary = self._response_has_reasoning = False


def _estimate(item: Json) -> Piece:
    if item.get("encrypted_content"):
        caveat = "Encrypted reasoning is estimated from its length."
    else:
        caveat = "Reasoning that only the server holds is not counted."
    return Piece(Kind.REASONING, sealed_tokens(item) + _FRAMING, estimated=True, caveat=caveat)
