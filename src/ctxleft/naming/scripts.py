"""Reads a code-mode script for the tools that it calls, and whose results each `text()` prints.

The script is never run. Its constants, arrays and loops are followed as far as its text settles
them, and any other value remembers only which calls it was made from.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from ctxleft.naming.javascript import (
    Allowance,
    TooIntricateError,
    Unknown,
    children_of,
    key_of,
    known_text,
    parse,
    skips_items,
    source_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

TOOL_LIST = "ALL_TOOLS"
TIMER = "setTimeout"

_MAX_SCRIPT_CHARACTERS = 250_000
_PRINTERS = frozenset({"text", "image"})
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class ToolCall(msgspec.Struct, frozen=True):
    name: str
    argument: object
    """The argument is a string, a number, a list or a dict, as far as the script spells it out."""


class Print(msgspec.Struct, frozen=True):
    """Each `text()` or `image()` makes one part of the script's result."""

    calls: frozenset[int]
    is_conditional: bool


class Script(msgspec.Struct, frozen=True):
    calls: list[ToolCall]
    prints: list[Print] | None
    """`prints` is None where the script's text does not settle their order."""


class _Function(msgspec.Struct, frozen=True):
    node: Node
    scope: _Scope


_Scope = ChainMap[str, object]


def read_script(source: str) -> Script:
    if len(source) > _MAX_SCRIPT_CHARACTERS or (root := parse(source)) is None:
        return Script([], None)
    reader = _Reader(Allowance(len(source)))
    try:
        reader.value(root, ChainMap())
    except TooIntricateError:
        return Script(reader.calls, None)
    return Script(reader.calls, reader.prints if reader.is_ordered and not root.has_error else None)


class _Reader:
    def __init__(self, allowance: Allowance) -> None:
        self.calls: list[ToolCall] = []
        self.prints: list[Print] = []
        self.is_ordered = True
        self._conditions = 0
        self._allowance = allowance

    def value(self, node: Node | None, scope: _Scope) -> object:
        if node is None:
            return Unknown()
        self._allowance.enter(node)
        value = _RULES.get(node.type, _Reader._mixture)(self, node, scope)
        self._allowance.leave()
        return value

    def _field(self, node: Node, name: str, scope: _Scope) -> object:
        return self.value(node.child_by_field_name(name), scope)

    def _made_from(self, values: Iterable[object]) -> Unknown:
        calls: set[int] = set()
        pending = list(values)
        while pending:
            self._allowance.step()
            match pending.pop():
                case Unknown(calls=more):
                    self._allowance.spend(items=len(more))
                    calls |= more
                case list(items):
                    pending += items
                case dict(fields):
                    pending += fields.values()
        return Unknown(frozenset(calls))

    def _joined(self, values: list[object]) -> object:
        texts = [known_text(value) for value in values]
        self._allowance.spend(characters=sum(map(len, texts)), items=len(texts))
        if all(isinstance(value, str | int) for value in values):
            return "".join(texts)
        return Unknown(self._made_from(values).calls, "".join(texts))

    # Values.

    def _mixture(self, node: Node, scope: _Scope) -> object:
        return self._made_from([self.value(child, scope) for child in children_of(node)])

    def _inner(self, node: Node, scope: _Scope) -> object:
        return self.value(next(iter(children_of(node)), None), scope)

    def _number(self, node: Node, scope: _Scope) -> object:
        digits = source_of(node)
        return int(digits) if digits.isdecimal() and len(digits) < 20 else Unknown()

    def _string(self, node: Node, scope: _Scope) -> object:
        if node.type == "string":
            with suppress(msgspec.DecodeError):  # Most are JSON too, which is quick to read.
                return msgspec.json.decode(source_of(node), type=str)
        stretches: list[object] = [""]
        for child in children_of(node):
            if child.type == "template_substitution":
                stretches += [self._inner(child, scope), ""]
            else:
                text = source_of(child)
                text = _ESCAPES.get(text[1:], text[1:]) if child.type == "escape_sequence" else text
                stretches.append(text)
        return self._joined(stretches)

    def _array(self, node: Node, scope: _Scope) -> object:
        children = children_of(node)
        items = [self.value(child, scope) for child in children]
        spreads = any(child.type == "spread_element" for child in children)
        return self._made_from(items) if spreads else items

    def _object(self, node: Node, scope: _Scope) -> object:
        fields: dict[str, object] = {}
        for child in children_of(node):
            if child.type == "pair":
                fields[key_of(child)] = self._field(child, "value", scope)
            elif child.type == "spread_element":
                spread = self._inner(child, scope)
                fields |= spread if isinstance(spread, dict) else {source_of(child): spread}
                self._allowance.spend(items=len(fields))
            else:
                fields[source_of(child)] = self.value(child, scope)
        return fields

    def _name(self, node: Node, scope: _Scope) -> object:
        name = source_of(node)
        return self._record(name, None) if name == TOOL_LIST else scope.get(name, Unknown())

    def _member(self, node: Node, scope: _Scope) -> object:
        owner = self._field(node, "object", scope)
        if node.type == "subscript_expression":
            return self._item(owner, self._field(node, "index", scope))
        return self._item(owner, source_of(node.child_by_field_name("property")))

    def _item(self, owner: object, key: object) -> object:
        if isinstance(owner, dict) and isinstance(key, str) and key in owner:
            return owner[key]
        if isinstance(owner, list) and isinstance(key, int) and key < len(owner):
            return owner[key]
        return self._made_from([owner])

    def _binary(self, node: Node, scope: _Scope) -> object:
        left, operator = self._field(node, "left", scope), node.child_by_field_name("operator")
        if source_of(operator) != "+":
            return self._made_from([left, self._perhaps(node.child_by_field_name("right"), scope)])
        right = self._field(node, "right", scope)
        if isinstance(left, int) and isinstance(right, int):
            return left + right
        return self._joined([left, right])

    def _function(self, node: Node, scope: _Scope) -> object:
        function = _Function(node, scope)
        if name := node.child_by_field_name("name"):
            scope[source_of(name)] = function
        return function

    # Statements.

    def _block(self, node: Node, scope: _Scope) -> object:
        """A block's value is whatever it may return."""
        inner, returned = scope.new_child(), []
        for statement in children_of(node):
            value = self.value(statement, inner)
            if statement.type == "return_statement":
                returned.append(value)
            elif statement.type not in ("expression_statement", "lexical_declaration"):
                returned.append(self._made_from([value]))
        return returned[0] if len(returned) == 1 else self._made_from(returned)

    def _jump(self, node: Node, scope: _Scope) -> object:
        self.is_ordered &= node.type == "return_statement" and not self._conditions
        return self._inner(node, scope)

    def _declaration(self, node: Node, scope: _Scope) -> object:
        self._bind(node.child_by_field_name("name"), self._field(node, "value", scope), scope)
        return Unknown()

    def _assignment(self, node: Node, scope: _Scope) -> object:
        value = self._field(node, "right", scope)
        target = node.child_by_field_name("left") or node.child_by_field_name("argument")
        while target and (owner := target.child_by_field_name("object")):
            self._allowance.step()
            target = owner
        name = source_of(target)
        holder = next((names for names in scope.maps if name in names), scope)
        holder[name] = self._made_from([holder.get(name), value])
        if target and target.type.endswith("_pattern"):
            self.is_ordered = False
        return value

    def _bind(self, pattern: Node | None, value: object, scope: _Scope) -> None:
        if pattern is None:
            return
        self._allowance.enter(pattern)
        if pattern.named_child_count:
            self._unpack(pattern, value, scope)
        else:
            scope[source_of(pattern)] = value
        self._allowance.leave()

    def _unpack(self, pattern: Node, value: object, scope: _Scope) -> None:
        has_holes = pattern.type == "array_pattern" and skips_items(pattern)
        for position, child in enumerate(children_of(pattern)):
            if child.type == "pair_pattern":
                self._bind(
                    child.child_by_field_name("value"), self._item(value, key_of(child)), scope
                )
            elif has_holes or child.type == "rest_pattern" or pattern.type not in _PATTERNS:
                self._bind(child, self._made_from([value]), scope)
            else:
                key = source_of(child) if pattern.type == "object_pattern" else position
                self._bind(child, self._item(value, key), scope)

    def _choice(self, node: Node, scope: _Scope) -> object:
        self._field(node, "condition", scope)
        branches = map(node.child_by_field_name, ("consequence", "alternative"))
        return self._made_from([self._perhaps(branch, scope) for branch in branches])

    def _perhaps(self, node: Node | None, scope: _Scope) -> object:
        self._conditions += 1
        value = self.value(node, scope)
        self._conditions -= 1
        return value

    def _unordered(self, node: Node, scope: _Scope) -> object:
        """What prints here may do so any number of times."""
        before = len(self.prints)
        value = self._mixture(node, scope)
        self.is_ordered &= len(self.prints) == before
        return value

    def _for_each(self, node: Node, scope: _Scope) -> object:
        def run(item: object, position: object) -> object:
            self._allowance.spend(items=node.child_count)
            inner = scope.new_child()
            self._bind(node.child_by_field_name("left"), item, inner)
            return self._field(node, "body", inner)

        items = self._field(node, "right", scope)
        over_keys = source_of(node.child_by_field_name("operator")) == "in"
        return self._each(self._made_from([items]) if over_keys else items, run)

    def _each(self, items: object, run: Callable[[object, object], object]) -> object:
        if isinstance(items, list):
            return [run(item, position) for position, item in enumerate(list(items))]
        before = len(self.prints)
        value = run(self._made_from([items]), Unknown())
        self.is_ordered &= len(self.prints) == before
        return self._made_from([items, value])

    # Calls.

    def _record(self, tool: str, argument: object) -> Unknown:
        self.calls.append(ToolCall(tool, self._allowance.copy(argument)))
        return Unknown(frozenset({len(self.calls) - 1}))

    def _call(self, node: Node, scope: _Scope) -> object:
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        owner = callee.child_by_field_name("object") if callee else None
        subject = self.value(owner or callee, scope)
        given = self._field(node, "arguments", scope)
        arguments = given if isinstance(given, list) else [given]
        first = arguments[0] if arguments else None
        if callee is None or owner is None:
            return self._call_function(source_of(callee), subject, arguments)
        method = source_of(callee.child_by_field_name("property")) or known_text(
            self._field(callee, "index", scope)
        )
        match source_of(owner), method, subject:
            case "tools", _, _:
                return self._record(method, first)
            case ("Promise", "all" | "allSettled", _) | ("String", "raw", _):
                return first
            case _, "map" | "forEach", _:
                return self._each(subject, lambda *each: self._apply(first, list(each)))
            case _, "entries", list(items):
                self._allowance.spend(items=len(items))
                return [[position, item] for position, item in enumerate(items)]
            case _, "join", list(items):
                between = "," if first is None else first
                return self._joined([each for item in items for each in (between, item)][1:])
            case _, "push", list(items) if not self._conditions and self.is_ordered:
                self._allowance.spend(items=len(arguments))
                items += arguments
                return Unknown()
        self.is_ordered &= method not in ("push", "sort", "reverse", "shift", "pop", "splice")
        return self._call_unknown([subject, *arguments])

    def _call_function(self, name: str, function: object, arguments: list[object]) -> object:
        if isinstance(function, _Function):
            return self._apply(function, arguments)
        if name in _PRINTERS:
            self.prints.append(Print(self._made_from(arguments).calls, bool(self._conditions)))
            return Unknown()
        if name == TIMER:
            self._record(name, None)
        return self._call_unknown(arguments)

    def _call_unknown(self, arguments: list[object]) -> object:
        """A function that is handed to an unknown one may run at any time, on any of the rest."""
        given = self._made_from(arguments)
        returned = [
            self._each(given, lambda *each, function=function: self._apply(function, list(each)))
            for function in arguments
            if isinstance(function, _Function)
        ]
        return self._made_from([given, *returned])

    def _apply(self, function: object, arguments: list[object]) -> object:
        if not isinstance(function, _Function):
            self.is_ordered = False
            return self._made_from(arguments)
        node, scope = function.node, function.scope.new_child()
        self._allowance.spend(items=node.child_count)
        self._bind(node.child_by_field_name("parameter"), self._item(arguments, 0), scope)
        self._bind(node.child_by_field_name("parameters"), arguments, scope)
        before = len(self.prints), len(self.calls)
        value = self._field(node, "body", scope)
        # Functions that wait for a tool print in the order that their tools finish.
        self.is_ordered &= len(self.prints) == before[0] or len(self.calls) == before[1]
        return value


_PATTERNS = frozenset({"array_pattern", "object_pattern", "formal_parameters"})
_RULES: dict[str, Callable[[_Reader, Node, _Scope], object]] = {
    node_type: rule
    for node_types, rule in {
        "await_expression parenthesized_expression": _Reader._inner,
        "number": _Reader._number,
        "string template_string": _Reader._string,
        "array arguments": _Reader._array,
        "object": _Reader._object,
        "identifier shorthand_property_identifier": _Reader._name,
        "member_expression subscript_expression": _Reader._member,
        "binary_expression": _Reader._binary,
        "arrow_function function_expression function_declaration": _Reader._function,
        "statement_block": _Reader._block,
        "return_statement break_statement continue_statement": _Reader._jump,
        "variable_declarator": _Reader._declaration,
        "assignment_expression augmented_assignment_expression": _Reader._assignment,
        "update_expression": _Reader._assignment,
        "if_statement ternary_expression": _Reader._choice,
        "for_statement while_statement do_statement": _Reader._unordered,
        "switch_statement try_statement": _Reader._unordered,
        "for_in_statement": _Reader._for_each,
        "call_expression new_expression": _Reader._call,
    }.items()
    for node_type in node_types.split()
}
