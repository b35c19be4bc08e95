import pytest

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens


@pytest.fixture
def pieces():
    """The pieces that a request is left with after its last item."""

    def pieces(*items, model="gpt-5.5", instructions="", **body):
        counter = RequestCounter(model, count_tokens)
        counted = [counter.framing(), counter.instructions(instructions), *counter.settings(body)]
        for item in items:
            change = counter.add(item)
            counted = [piece for piece in counted if piece not in change.dropped] + change.added
        return counted

    return pieces


@pytest.fixture
def cost(pieces):
    """What items and settings add to an empty request."""

    def cost(*items, **body):
        return sum(piece.tokens for piece in pieces(*items, **body)[1:])

    return cost
