"""What the commands print is what `ctxleft schema` says they print."""

import json
import subprocess

import pytest
from jsonschema import Draft202012Validator, ValidationError

from ctxleft import ContextBaseline, read_session
from ctxleft.cli.group import COMMANDS, ctxleft
from ctxleft.index.locate import EXAMPLE
from ctxleft.proxy.protocol import usage_additions
from ctxleft.views.schema import DOCUMENTS, document_name

from support.cli import run, run_json
from support.rollouts import Rollout, message, tool
from support.schema import validate
from support.tools import require_tsc

REQUEST = {"model": "gpt-5.5", "tools": [tool("ls")], "input": [message("user", "Hello")]}


def of_sessions(command):
    eventful = Rollout().tools(tool("ls")).turn(30_000).compact_locally(31_000).estimate(5_000)
    rollouts = (eventful, Rollout(), Rollout(window=None).turn(30_000))
    return [run_json(command, "--example"), *(run_json(command, r.save()) for r in rollouts)]


def of_two_sessions(command, *arguments):
    later = Rollout("01a00000-0000-7000-8000-000000000002").turn(40_000)
    paths = Rollout().turn(30_000).save(), later.save()
    return [run_json(command, *(arguments or paths))]


# Real output of each command in DOCUMENTS. That of `probe` and `trim` is checked with real Codex.
OUTPUTS = {
    "show": lambda: of_sessions("show"),
    "explain": lambda: [
        *of_sessions("explain"),
        run_json("explain", "--example", "--part", "reading"),
    ],
    "advise": lambda: [run_json("advise"), run_json("advise", "--example")],
    "timeline": lambda: of_sessions("timeline"),
    "count": lambda: [run_json("count", input=json.dumps(REQUEST))],
    "sessions": lambda: of_two_sessions("sessions", "--all"),
    "usage": lambda: [
        run_json("usage", "--example"),
        *of_two_sessions("usage", "--since", "2026-01-01", "--by", "session"),
    ],
    "limits": lambda: [run_json("limits"), run_json("limits", "--example")],
    "diff": lambda: of_two_sessions("diff"),
    "status": lambda: of_sessions("status"),
}


def protocol_outputs():
    measured = usage_additions(ContextBaseline(1, 2, 3, 4), read_session(EXAMPLE).reading)
    return [json.loads(json.dumps(measured)), usage_additions(None, None)]


def test_every_command_that_prints_json_is_published():
    def takes_json(name):
        return any("--json" in each.opts for each in ctxleft.get_command(None, name).params)

    published = {command.split()[0] for command in DOCUMENTS}
    assert set(filter(takes_json, COMMANDS)) == published == {*OUTPUTS, "probe", "trim"}


@pytest.mark.parametrize("command", OUTPUTS)
def test_documents_match_the_schema(command):
    schema = json.loads(run("schema").stdout)
    Draft202012Validator.check_schema(schema)

    for document in OUTPUTS[command]():
        validate(document, document_name(command))
        assert Draft202012Validator(schema).is_valid(document)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda document: document.pop("schema_version"),
        lambda document: document.update(schema_version=2),
        lambda document: document.pop("context_baseline"),
        lambda document: document["parts"][0].pop("group"),
        lambda document: document["reading"].update(baseline_basis="guessed"),
    ],
)
def test_the_schema_refuses_what_we_would_never_print(spoil):
    document = run_json("show", "--example")
    spoil(document)

    with pytest.raises(ValidationError):
        validate(document, "ShowDocument")


def test_the_protocol_fields_are_nullable_but_not_optional():
    for additions in protocol_outputs():
        validate(additions, "ThreadTokenUsageAdditions")
    with pytest.raises(ValidationError, match="contextBaseline"):
        validate({"contextReading": None}, "ThreadTokenUsageAdditions")


@pytest.mark.starts_program
def test_real_output_compiles_as_its_typescript_type(tmp_path):
    tsc = require_tsc()
    values = {document_name(command): OUTPUTS[command]() for command in OUTPUTS}
    values["ThreadTokenUsageAdditions"] = protocol_outputs()
    lines = [
        'import type * as ctxleft from "./ctxleft";',
        *(f"const all{name}: ctxleft.{name}[] = {json.dumps(v)};" for name, v in values.items()),
        "// @ts-expect-error: it may be null",
        "allThreadTokenUsageAdditions[0].contextBaseline.toolCount;",
        "// @ts-expect-error: it is always there",
        "const lacking: ctxleft.ThreadTokenUsageAdditions = { contextReading: null };",
    ]
    (tmp_path / "ctxleft.ts").write_text(run("schema", "--typescript").stdout, encoding="utf-8")
    (tmp_path / "client.ts").write_text("\n".join(lines), encoding="utf-8")

    result = subprocess.run(
        [tsc, "--strict", "--noEmit", "--lib", "es5", "client.ts"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout + result.stderr
