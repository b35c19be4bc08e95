"""A llama.cpp server counts a request, and each of its tokens is given to a part."""

import json
from collections.abc import Iterator

import msgspec

from ctxleft.codex.request import Body
from ctxleft.codex.tools import tool_source
from ctxleft.errors import CtxleftError
from ctxleft.local.server import LocalServer, UnansweredError
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.tokens.chat import INSTRUCTIONS, TOOLS, Address, Chat, Span, TokenizedPrompt
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import Json, text_of
from ctxleft.window.itemiser import Label
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import (
    BASE_INSTRUCTIONS,
    FIXED_CATEGORIES,
    Basis,
    Category,
    Part,
    Place,
    Source,
    parts_of,
)
from ctxleft.window.server_sizes import TEMPLATE_BETWEEN_MESSAGES

FIXED_TEMPLATE = Source(Category.HIDDEN, "Chat template")


class ServerCount(msgspec.Struct, frozen=True, kw_only=True):
    input_tokens: int
    parts: list[Part]
    """The parts add up to `input_tokens`. Each is its own text; the template's words are apart."""
    dropped: list[Part]
    """The model never sees these, so they have no tokens."""
    entries: dict[Address, list[Entry]]
    """The entries give the parts text by text, without the template's."""


def count_on_server(server: LocalServer, body: Json) -> ServerCount:
    """`server` must be llama.cpp. Raises `UnansweredError` where it gives no count."""
    request = Body.of(body)
    items = request.items()
    try:
        marked = Chat(body, items, marked=True)
        with server.free_if_brisk():
            text = server.render(Chat(body, items).body)
            prompt = TokenizedPrompt(text.encode(), server.tokenize(text))
            spans = marked.spans(prompt.text, server.render(marked.body).encode())
    except CtxleftError as error:
        raise UnansweredError(str(error)) from error

    labeller = CodexLabeller()
    labels = dict(_labels(request, labeller))
    entries = {a: _entries(labels[a], span, prompt) for a, span in spans.items() if a in labels}
    shown, dropped = Ledger(), Ledger()
    shown.add(entry for listed in entries.values() for entry in listed)
    between = _between_messages(prompt, {spans[a]: labels[a].source for a in entries})
    template = {
        FIXED_TEMPLATE: prompt.tokens - shown.total - between,
        TEMPLATE_BETWEEN_MESSAGES: between,
    }
    shown.add(Entry(source, tokens, Basis.COUNTED) for source, tokens in template.items() if tokens)
    sent = set(marked.addresses)
    dropped.add(
        Entry(label.source, 0, Basis.COUNTED)
        for address, label in labels.items()
        if address not in spans and (address in sent or address.item == TOOLS)
    )
    return ServerCount(
        input_tokens=prompt.tokens,
        parts=parts_of(shown.balances, labeller.opening_words),
        dropped=parts_of(dropped.balances, labeller.opening_words),
        entries=entries,
    )


def tool_name(tool: Json) -> str:
    return text_of(tool.get("name")) or text_of(tool.get("type"))


def _labels(request: Body, labeller: CodexLabeller) -> Iterator[tuple[Address, Label]]:
    yield Address(INSTRUCTIONS), Label(BASE_INSTRUCTIONS)
    for slot, tool in enumerate(request.tools or ()):
        yield Address(TOOLS, slot), Label(tool_source(Category.TOOLS, tool_name(tool)))
    # The counter only cuts each item into pieces here, so it needs no tokenizer.
    counter = RequestCounter(request.model or "", len)
    for number, item in enumerate(request.items()):
        pieces = counter.add(item).added
        labels = labeller.label(item, pieces, Place("", 0, number))
        for piece, label in zip(pieces, labels, strict=True):
            yield Address(number, piece.slot), label


def _entries(label: Label, span: Span, prompt: TokenizedPrompt) -> list[Entry]:
    """A section that is not in the prompt as one stretch stays with the text around it."""
    sections, place = [], span.start
    for source, text in label.sections:
        for spelling in (text.strip(), json.dumps(text.strip(), ensure_ascii=False)[1:-1]):
            if (start := prompt.text.find(spelling.encode(), place, span.end)) >= 0:
                place = start + len(spelling.encode())
                sections.append(Entry(source, prompt.tokens_in(Span(start, place)), Basis.COUNTED))
                break
    rest = prompt.tokens_in(span) - sum(section.tokens for section in sections)
    return [Entry(label.source, rest, Basis.COUNTED), *sections]


def _between_messages(prompt: TokenizedPrompt, sources: dict[Span, Source]) -> int:
    """The template's words grow with the conversation, from its first message to its last."""
    talk = [span for span, source in sources.items() if source.category not in FIXED_CATEGORIES]
    if not talk:
        return 0
    whole = Span(min(talk).start, max(talk).end)
    within = (span for span in sources if whole.start <= span.start < whole.end)
    return prompt.tokens_in(whole) - sum(map(prompt.tokens_in, within))
