"""Prices a request one item at a time."""

import json

from ctxleft.pricing.fields import compact_json, list_of, object_of, text_of
from ctxleft.pricing.piece import Json, Kind, Piece, Priced, TokenCounter


class Pricer:
    """Follows one request, or one growing history. It keeps counts, never text."""

    def __init__(self, model: str, count: TokenCounter) -> None:
        self._count = count
        self._names: dict[str, str] = {}
        self._reasoning: list[Piece] = []
        self.switch_model(model)

    def switch_model(self, model: str) -> None:
        self._keeps = model >= "gpt-5.6"

    def framing(self) -> Piece:
        return Piece(Kind.FRAMING, 2)

    def instructions(self, text: str) -> Piece:
        return Piece(Kind.TEXT, self._count(text) + 4 if text else 0)

    def settings(self, body: Json) -> list[Piece]:
        pieces = self._tools(body.get("tools"), 15)
        form = object_of(object_of(body.get("text")).get("format"))
        if "schema" in form:
            pieces.append(Piece(Kind.SCHEMA, self._count(compact_json(form["schema"])) + 6))
        return pieces

    def description_tokens(self, text: str) -> int:
        return self._count("".join(f"// {line}\n" for line in text.splitlines()))

    def add(self, item: Json, reasoning_tokens: int | None = None) -> Priced:
        kind = text_of(item.get("type")) or "message"
        name = text_of(item.get("name"))
        if kind in ("message", "agent_message"):
            role = item.get("role")
            extra = (3 if item.get("phase") == "commentary" else 2) if role == "assistant" else 0
            dropped: list[Piece] = []
            if role == "user" and not self._keeps:
                dropped, self._reasoning = self._reasoning, []
            return Priced(self._content(item.get("content"), Kind.TEXT, 4 + extra, ""), dropped)
        if kind in ("function_call", "custom_tool_call"):
            self._names[text_of(item.get("call_id"))] = name
            text = text_of(item.get("arguments") or item.get("input"))
            tokens = self._count(f"functions.{name}") + self._count(text)
            tokens += 11 if kind == "function_call" else 9
            return Priced([Piece(Kind.CALL, tokens, name=name)])
        if kind in ("function_call_output", "custom_tool_call_output"):
            name = self._names.get(text_of(item.get("call_id")), "")
            framing = self._count(f"functions.{name}") + 7
            return Priced(self._content(item.get("output"), Kind.RESULT, framing, name))
        if kind == "reasoning":
            guess = max(0, round((len(text_of(item.get("encrypted_content"))) - 890) / 6.7))
            size = guess if reasoning_tokens is None else reasoning_tokens
            self._reasoning.append(Piece(Kind.REASONING, size + 2, reasoning_tokens is None))
            return Priced(self._reasoning[-1:])
        if kind in ("additional_tools", "tool_search_output"):
            return Priced(self._tools(item.get("tools"), 97))
        other = {"compaction": Kind.SUMMARY, "web_search_call": Kind.SEARCH}.get(kind, Kind.FILE)
        return Priced([Piece(other, 0, estimated=True)])

    def _content(self, content: object, kind: Kind, framing: int, name: str) -> list[Piece]:
        parts = [{"text": content}] if isinstance(content, str) else list_of(content)
        pieces = []
        for slot, part in enumerate(map(object_of, parts)):
            extra = 0 if slot else framing
            if part.get("type") == "input_image":
                pieces.append(Piece(Kind.IMAGE, 1000 + extra, True, slot, name))
            else:
                tokens = self._count(text_of(part.get("text"))) + extra
                pieces.append(Piece(kind, tokens, False, slot, name))
        return pieces

    def _tools(self, tools: object, wrapper: int) -> list[Piece]:
        pieces = []
        for tool in map(object_of, list_of(tools)):
            nested = tool.get("type") == "namespace"
            for leaf in map(object_of, list_of(tool.get("tools"))) if nested else [tool]:
                tokens = self.description_tokens(text_of(leaf.get("description")))
                tokens += self._count(json.dumps(leaf.get("parameters"))) // 2 + 8
                name = text_of(leaf.get("name") or leaf.get("type"))
                namespace = text_of(tool.get("name")) if nested else ""
                pieces.append(Piece(Kind.TOOL, tokens, name=name, namespace=namespace))
        return [*pieces, Piece(Kind.TOOL, wrapper)] if pieces else []
