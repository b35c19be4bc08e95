import pytest

from ctxleft.tokens.schemas import TypeWriter, comment

STRING = {"type": "string"}
COUNT = {"type": "integer", "minimum": 0}


def holding(member, **fields):
    return {"type": "object", "properties": {"x": member}, "required": ["x"], **fields}


@pytest.mark.parametrize(
    ("member", "text"),
    [
        (STRING, "string"),
        ({}, "any"),
        (False, "never"),
        ({"type": ["integer", "null"]}, "integer | null"),
        ({"type": "string", "nullable": True}, "string | null"),
        ({"enum": ["a", 1, None]}, '"a" | 1 | null'),
        ({"const": "é"}, '"é"'),
        ({"anyOf": [STRING, {"type": "null"}]}, "string | null"),
        ({"type": "array"}, "any[]"),
        ({"type": "array", "items": holding(STRING)}, "{ x: string }[]"),
        ({"type": "array", "prefixItems": [STRING], "items": False}, "[item0?: string]"),
        ({"type": "object"}, "object"),
        ({"type": "object", "properties": {"y": STRING}}, "{ y?: string }"),
        ({"type": "object", "additionalProperties": STRING}, "{ [key: string]: string }"),
    ],
)
def test_an_object_without_comments_is_one_line(member, text):
    assert TypeWriter(holding(member)).write() == f"{{ x: {text} }}"


@pytest.mark.parametrize(
    ("member", "lines"),
    [
        (STRING | {"title": "X", "description": "A name"}, "// X\n//\n// A name\nx: string,"),
        (STRING | {"examples": ["a", "b"]}, '// Examples:\n// - "a"\n// - "b"\nx: string,'),
        (STRING | {"pattern": "^a$", "default": "a"}, 'x: string, // default: "a", pattern: /^a$/'),
        ({"type": "number", "maximum": 9}, "x: number, // maximum: 9.0"),
        ({"type": "array", "items": COUNT}, "x: Array<\ninteger // minimum: 0\n>,"),
        (
            {"anyOf": [COUNT, {"type": "null"}], "default": None},
            "// default: null\nx:\n | integer // minimum: 0\n | null\n,",
        ),
    ],
)
def test_any_comment_gives_each_property_its_own_line(member, lines):
    assert TypeWriter(holding(member)).write() == f"{{\n{lines}\n}}"


def test_comments_lose_their_indentation():
    assert comment("\n  One\n\n      two  \r\n") == "// One\n//\n// two\n"


def test_a_reference_is_inlined():
    schema = holding({"$ref": "#/$defs/a~1b"}, **{"$defs": {"a/b": STRING}})
    assert TypeWriter(schema).write() == "{ x: string }"


def test_a_recursive_reference_is_inlined_once():
    node = {"$ref": "#/$defs/node"}
    writer = TypeWriter(holding(node, **{"$defs": {"node": holding(node)}}))
    assert writer.write() == '{\nx: {\nx: any, // $ref: "#/$defs/node"\n},\n}'
    assert not writer.abridged


def test_references_that_multiply_are_cut_short(pieces):
    levels = {
        str(n): {"properties": {name: {"$ref": f"#/$defs/{n + 1}"} for name in "abcdefgh"}}
        for n in range(15)
    }
    schema = holding({"$ref": "#/$defs/0"}, **{"$defs": levels})
    piece = pieces(tools=[{"type": "function", "name": "f", "parameters": schema}])[-1]
    assert piece.estimated
    assert "too large" in piece.caveat


def test_a_very_deep_schema_is_cut_short():
    schema = STRING
    for _ in range(5000):
        schema = holding(schema) | {"type": ["object", None]}
    writer = TypeWriter(schema)
    assert len(writer.write()) < 1000
    assert writer.abridged
