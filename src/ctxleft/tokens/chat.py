"""A request is converted as llama.cpp 9222 does, and its texts are found in the prompt.

A template may move, escape, repeat or drop any text, so searching for it is not enough. Instead
the request is rendered a second time, with a mark at each end of every text.
"""

import re
from bisect import bisect_left
from typing import NamedTuple

from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of

INSTRUCTIONS = -1
TOOLS = -2
_MARK = re.compile(rb"ctxleftmark(\d{1,9})([az])")
_REST_OF_CALL = re.compile(rb"[^\n<]*")
_FURTHEST_SKIP = 64
_PASSED_ON = ("model", "tool_choice", "parallel_tool_calls")


class Address(NamedTuple):
    item: int
    """An item is named by its index in the input, or else is `INSTRUCTIONS` or `TOOLS`."""
    slot: int = 0


class Span(NamedTuple):
    """A span's ends are offsets into the bytes of a prompt."""

    start: int
    end: int


class Chat:
    """`body` is the Chat Completions request that llama.cpp makes of a Responses one."""

    def __init__(self, request: Json, items: list[Json], *, marked: bool = False) -> None:
        self._marked = marked
        self._numbers: dict[Address, int] = {}
        self._calls: set[Address] = set()
        self._messages: list[Json] = []
        if "instructions" in request:
            instructions = self._text(text_of(request["instructions"]), Address(INSTRUCTIONS))
            self._messages.append({"role": "system", "content": instructions})
        for number, item in enumerate(items):
            self._add(item, number)
        self.body = {name: request[name] for name in _PASSED_ON if name in request}
        self.body["messages"] = self._messages
        if tools := self._tools(list_of(request.get("tools"))):
            self.body["tools"] = tools

    @property
    def addresses(self) -> list[Address]:
        """Returns the addresses that have a text for the template to show."""
        return list(self._numbers)

    def spans(self, prompt: bytes, marked_prompt: bytes) -> dict[Address, Span]:
        """Returns where each text lies in `prompt`. One that the template dropped is absent."""
        marks: dict[tuple[int, bytes], int] = {}
        removed = 0
        for mark in _MARK.finditer(marked_prompt):
            marks.setdefault((int(mark[1]), mark[2]), mark.start() - removed)
            removed += len(mark[0])
        # What is left differs from the prompt only by the extra tool.
        bare = _MARK.sub(b"", marked_prompt)
        extra = len(bare) - len(prompt)
        tools_end = bisect_left(
            range(len(prompt)), True, key=lambda n: bare[: n + 1] != prompt[: n + 1]
        )
        if extra < 0 or bare[tools_end + extra :] != prompt[tools_end:]:
            raise CtxleftError("has a template whose parts ctxleft cannot tell apart")
        spans = self._tool_spans(marks, tools_end)
        for address, number in self._numbers.items():
            start, end = marks.get((number, b"a")), marks.get((number, b"z"))
            if address.item != TOOLS and start is not None:
                start, end = (n - extra if n > tools_end else n for n in (start, end or start))
                if address in self._calls and (rest := _REST_OF_CALL.match(prompt, end)):
                    end = rest.end()
                spans[address] = Span(start, max(start, end))
        return spans

    def _tool_spans(self, marks: dict[tuple[int, bytes], int], end: int) -> dict[Address, Span]:
        """Each tool opens alike, and the extra one shows how long before its first mark."""
        starts = {
            address: marks[number, b"a"]
            for address, number in self._numbers.items()
            if address.item == TOOLS and (number, b"a") in marks
        }
        opening = marks.get((len(self._numbers), b"a"), end) - end
        edges = [*(start - opening for start in starts.values()), end]
        return {address: Span(*edges[n : n + 2]) for n, address in enumerate(starts)}

    def _add(self, item: Json, number: int) -> None:
        match item.get("type") or "message":
            case "message" if item.get("role") == "assistant":
                self._reply()["content"] += self._parts(item.get("content"), number)
            case "message":
                content = self._parts(item.get("content"), number)
                self._messages.append({"role": item.get("role"), "content": content})
            case "reasoning":
                thought = object_of(next(iter(list_of(item.get("content"))), None)).get("text")
                self._reply()["reasoning_content"] = self._text(text_of(thought), Address(number))
            case "function_call":
                self._reply().setdefault("tool_calls", []).append(self._call(item, number))
            case "function_call_output":
                output = item.get("output")
                result = {"role": "tool", "tool_call_id": item.get("call_id")}
                if isinstance(output, str):
                    self._messages.append(result | {"content": self._text(output, Address(number))})
                else:
                    self._messages.append(result | {"content": self._parts(output, number)})
            case _:
                raise CtxleftError("does not take every kind of item in this request")

    def _reply(self) -> Json:
        """An assistant's reasoning, text and calls join in one message."""
        if not self._messages or self._messages[-1]["role"] != "assistant":
            self._messages.append({"role": "assistant", "content": []})
        return self._messages[-1]

    def _parts(self, content: object, number: int) -> list[Json]:
        parts = [{"text": content}] if isinstance(content, str) else list_of(content)
        texts = [object_of(part).get("text") for part in parts]
        if not all(isinstance(text, str) for text in texts):
            raise CtxleftError("cannot count an image or a file without running the model")
        return [
            {"type": "text", "text": self._text(text_of(text), Address(number, slot))}
            for slot, text in enumerate(texts)
        ]

    def _call(self, item: Json, number: int) -> Json:
        """The arguments must stay JSON, so the closing mark goes inside their last string."""
        opening, closing = self._marks(Address(number))
        self._calls.add(Address(number))
        head, quote, tail = text_of(item.get("arguments")).rpartition('"')
        function = {
            "name": opening + text_of(item.get("name")),
            "arguments": head + closing + quote + tail if quote else tail,
        }
        return {"id": item.get("call_id"), "type": "function", "function": function}

    def _tools(self, tools: list[object]) -> list[Json]:
        """Only functions are kept. Some templates give the description before the name."""
        functions = []
        for slot, tool in enumerate(map(object_of, tools)):
            if tool.get("type") == "function":
                opening, _ = self._marks(Address(TOOLS, slot))
                function = {name: value for name, value in tool.items() if name != "type"}
                function["name"] = opening + text_of(tool.get("name"))
                if description := text_of(tool.get("description")).lstrip():
                    indent = tool["description"].removesuffix(description)
                    function["description"] = indent + opening + description
                functions.append(function | {"strict": tool.get("strict", True)})
        if functions and self._marked:
            name = f"ctxleftmark{len(self._numbers)}alast"
            parameters = {"type": "object", "properties": {}}
            functions.append({"name": name, "description": name, "parameters": parameters})
        return [{"type": "function", "function": function} for function in functions]

    def _text(self, text: str, address: Address) -> str:
        """The marks go inside any white space, which a template may trim."""
        if not (core := text.strip()):
            return text
        opening, closing = self._marks(address)
        return text.replace(core, opening + core + closing, 1)

    def _marks(self, address: Address) -> tuple[str, str]:
        number = self._numbers.setdefault(address, len(self._numbers))
        return (f"ctxleftmark{number}a", f"ctxleftmark{number}z") if self._marked else ("", "")


class TokenizedPrompt:
    """A tokenized prompt knows where each of its tokens starts."""

    def __init__(self, text: bytes, tokens: list[bytes]) -> None:
        self.text = text
        self.tokens = len(tokens)
        self._starts: list[int] = []
        place = 0
        for token in tokens:
            self._starts.append(place)
            # A tokenizer may add a token or a leading space, and skip a byte that it lacks.
            spelled = token if text.startswith(token, place) else token.removeprefix(b" ")
            found = text.find(spelled, place, place + len(spelled) + _FURTHEST_SKIP)
            if found >= 0:
                place = found + len(spelled)
        if len(text) - place > _FURTHEST_SKIP:
            raise CtxleftError("gave tokens that do not spell the prompt")

    def tokens_in(self, span: Span) -> int:
        return bisect_left(self._starts, span.end) - bisect_left(self._starts, span.start)
