"""One tool as the model reads it: a comment and a TypeScript-like signature."""

import msgspec

from ctxleft.pricing.fields import object_of, text_of
from ctxleft.pricing.piece import Json
from ctxleft.pricing.typescript import TypeWriter, comment

# The server's own additions to the description of a custom tool.
_GRAMMAR_NOTICE = (
    "\nIMPORTANT: This tool only accepts string inputs that obey the {syntax} grammar {definition}."
    " You must reason carefully about the input and make sure it obeys the grammar."
)
_CUSTOM_NOTICE = "\nIMPORTANT: Do NOT call this tool in parallel with other tools."

TERMINATOR = ";\n\n"


class Declaration(msgspec.Struct, frozen=True):
    text: str
    """Without its `TERMINATOR`, which shares a token with the start of the next declaration."""
    abridged: bool = False


def declare(tool: Json) -> Declaration:
    name, description = text_of(tool.get("name")), text_of(tool.get("description"))
    if tool.get("type") == "custom":
        description += _grammar_notice(object_of(tool.get("format"))) + _CUSTOM_NOTICE
        return Declaration(f"{comment(description)}type {name} = (FREEFORM) => any")
    writer = TypeWriter(object_of(tool.get("parameters")))
    arguments = f"_: {writer.write()}" if _has_arguments(tool) else ""
    return Declaration(f"{comment(description)}type {name} = ({arguments}) => any", writer.abridged)


def _has_arguments(tool: Json) -> bool:
    schema = object_of(tool.get("parameters"))
    return any(schema.get(key) for key in ("properties", "$ref", "anyOf", "oneOf", "allOf"))


def _grammar_notice(input_format: Json) -> str:
    if input_format.get("type") != "grammar":
        return ""
    syntax, definition = (text_of(input_format.get(key)) for key in ("syntax", "definition"))
    return _GRAMMAR_NOTICE.format(syntax=syntax, definition=definition)
