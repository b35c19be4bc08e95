"""Writes JSON Schemas for the model: a tool's as TypeScript-like text, a reply's as JSON."""

import json
from urllib.parse import unquote

from ctxleft.tokens.pieces import Json, compact_json, list_of, object_of, text_of

# The noted keywords follow a type as a comment, in the server's order.
_NOTED = (
    "default",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
)
_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_COMBINATORS = {"oneOf": "|", "anyOf": "|", "allOf": "&"}

# The server leaves these keywords out of a response format.
_UNSHOWN = {*_NOTED, "$schema", "additionalProperties", "required"} - {"default"}
_MAPS_OF_SCHEMAS = frozenset({"properties", "$defs", "definitions"})
_SUBSCHEMAS = frozenset({"items", "prefixItems", "anyOf", "oneOf", "allOf"})

# References can multiply without end. Past either limit a type is written as `any`.
_MAX_DEPTH = 40
_MAX_INLINED_CHARACTERS = 500_000


def comment(text: str) -> str:
    """Write `text` as `//` lines. The server trims each line, so indentation is free."""
    lines = text.strip().split("\n") if text.strip() else []
    return "".join(f"// {line.strip()}".rstrip() + "\n" for line in lines)


class TypeWriter:
    """Writes one schema. Afterwards `abridged` says whether it was too large to write out."""

    def __init__(self, root: Json) -> None:
        self.abridged = False
        self._root = root
        self._open_references: list[str] = []
        self._depth = 0
        self._inlined_characters = 0

    def write(self) -> str:
        return self._element(self._root).strip("\n")

    def _element(self, schema: object) -> str:
        above, body, note = self._annotated(schema)
        return f"{above}{body}{note}"

    def _annotated(self, schema: object) -> tuple[str, str, str]:
        """Returns the comment lines above a type, the type, and the comment after it."""
        if not isinstance(schema, dict):
            return "", "never" if schema is False else "any", ""
        if self._depth >= _MAX_DEPTH:
            self.abridged = True
            return "", "any", ""
        self._depth += 1
        if "$ref" in schema:
            annotated = self._inline(schema)
        else:
            annotated = _heading(schema), self._type(schema), _note(schema)
        self._depth -= 1
        return annotated

    def _inline(self, schema: Json) -> tuple[str, str, str]:
        reference = text_of(schema["$ref"])
        self.abridged |= self._inlined_characters > _MAX_INLINED_CHARACTERS
        if self.abridged or reference in self._open_references:
            return _heading(schema), "any", f" // $ref: {_literal(reference)}"
        siblings = {key: value for key, value in schema.items() if key != "$ref"}
        self._open_references.append(reference)
        annotated = self._annotated(self._resolve(reference) | siblings)
        self._open_references.pop()
        self._inlined_characters += sum(map(len, annotated))
        return annotated

    def _resolve(self, reference: str) -> Json:
        target = self._root if reference.startswith("#") else {}
        for step in unquote(reference).split("/")[1:]:
            target = object_of(target.get(step.replace("~1", "/").replace("~0", "~")))
        return target

    def _type(self, schema: Json) -> str:
        if "const" in schema:
            return _literal(schema["const"])
        if values := list_of(schema.get("enum")):
            return " | ".join(map(_literal, values))
        for keyword, sign in _COMBINATORS.items():
            if variants := list_of(schema.get(keyword)):
                return self._combination(variants, sign)
        listed = [name for name in map(text_of, list_of(schema.get("type"))) if name]
        names = listed or [text_of(schema.get("type"))]
        if schema.get("nullable") is True:
            names.append("null")
        return " | ".join(self._named(name, schema) for name in dict.fromkeys(names))

    def _named(self, name: str, schema: Json) -> str:
        if name == "object" or (not name and "properties" in schema):
            return self._object(schema)
        if name == "array":
            return self._array(schema)
        return name or "any"

    def _combination(self, variants: list[object], sign: str) -> str:
        written = [self._annotated(variant) for variant in variants]
        if not any(above or note or "\n" in body for above, body, note in written):
            return f" {sign} ".join(body for _, body, _ in written)
        return "\n" + "".join(f"{above} {sign} {body}{note}\n" for above, body, note in written)

    def _array(self, schema: Json) -> str:
        if positions := list_of(schema.get("prefixItems")):
            members = [f"item{n}?: {self._element(item)}" for n, item in enumerate(positions)]
            if schema.get("items") is not False:
                members.append(f"...items: {self._element(schema.get('items'))}[]")
            return f"[{', '.join(members)}]"
        above, body, note = self._annotated(schema.get("items"))
        if above or note or "\n" in body:
            return f"Array<\n{above}{body}{note}\n>"
        return f"({body})[]" if " | " in body and not body.endswith("}") else f"{body}[]"

    def _object(self, schema: Json) -> str:
        required = {text_of(name) for name in list_of(schema.get("required"))}
        members = [
            (name if name in required else f"{name}?", *self._annotated(member))
            for name, member in object_of(schema.get("properties")).items()
        ]
        if schema.get("additionalProperties", False) is not False:
            members.append(("[key: string]", *self._annotated(schema["additionalProperties"])))
        if not members:
            return "object"
        if not any(above or note or "\n" in body for _, above, body, note in members):
            return "{ " + ", ".join(f"{name}: {body}" for name, _, body, _ in members) + " }"
        return "{\n" + "".join(_property(*member) for member in members) + "}"


def _property(name: str, above: str, body: str, note: str) -> str:
    if body.startswith("\n"):  # A union with a line for each variant takes its note above.
        return f"{above}{comment(note.removeprefix(' // '))}{name}:{body},\n"
    return f"{above}{name}: {body},{note}\n"


def _heading(schema: Json) -> str:
    title, description = (comment(text_of(schema.get(key))) for key in ("title", "description"))
    heading = f"{title}//\n{description}" if title and description else title + description
    examples = [_literal(example) for example in list_of(schema.get("examples"))]
    if len(examples) == 1:
        return f"{heading}// Example: {examples[0]}\n"
    if examples:
        return f"{heading}// Examples:\n" + "".join(f"// - {example}\n" for example in examples)
    return heading


def _note(schema: Json) -> str:
    notes = [f"{keyword}: {_noted(keyword, schema)}" for keyword in _NOTED if keyword in schema]
    return f" // {', '.join(notes)}" if notes else ""


def _noted(keyword: str, schema: Json) -> str:
    value = schema[keyword]
    if keyword == "pattern":
        return f"/{value}/"
    if keyword in _BOUNDS and schema.get("type") == "number" and isinstance(value, int):
        return f"{value}.0"
    return _literal(value)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def response_format_texts(response_format: Json) -> list[str]:
    """Returns the name, description and schema of a `json_schema` format."""
    return [
        text_of(response_format.get("name")),
        comment(text_of(response_format.get("description"))),
        compact_json(_shown(response_format.get("schema"))),
    ]


def _shown(schema: object) -> object:
    if isinstance(schema, list):
        return [_shown(variant) for variant in schema]
    if not isinstance(schema, dict):
        return schema
    shown: Json = {}
    for keyword, value in schema.items():
        if keyword in _MAPS_OF_SCHEMAS:
            shown[keyword] = {name: _shown(member) for name, member in object_of(value).items()}
        elif keyword in _SUBSCHEMAS:
            shown[keyword] = _shown(value)
        elif keyword not in _UNSHOWN:
            shown[keyword] = value
    return shown
