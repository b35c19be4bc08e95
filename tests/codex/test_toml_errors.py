"""A fault in any TOML file is reported with the file and the line."""

import json

import pytest

from ctxleft.codex.config import config_path, load_config, read_settings
from ctxleft.costs.rates import Rates, user_rates_path
from ctxleft.errors import CtxleftError
from ctxleft.live.notices import new_notices
from ctxleft.setup.change import ConfigFile
from ctxleft.store.files import data_directory

OPENING = b'\xef\xbb\xbfa = """\r\n[b\r\n"""\r\n'
FAULTS = {
    "no value": b"b =\nc = 1\n",
    "no value at the end": b"b = ",
    "a key twice": b"a = 1\nc = 1\n",
    "a key twice at the end": b"a = 1",
    "open string": b'b = """x\nc = 1\n\n',
    "open literal": b"b = 'x\nc = 1\n",
    "open array": b"b = [\n  1,\n",
    "Latin-1": b'b = "\xe9"\nc = 1\n',
    "deep": b"b = " + b"[" * 5_000 + b"]" * 5_000 + b"\nc = 1\n",
    "long number": b"b = " + b"1" * 5_000 + b"\nc = 1\n",
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def refusal(action):
    with pytest.raises(CtxleftError) as raised:
        action()
    return str(raised.value)


@pytest.fixture
def project_config(tmp_path):
    trust = f'[projects.{json.dumps(str(tmp_path))}]\ntrust_level = "trusted"\n'
    write(config_path(), trust.encode())
    return tmp_path / ".codex" / "config.toml"


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_every_file_that_does_not_parse(fault, project_config, tmp_path):
    readers = {
        project_config: lambda: read_settings(str(tmp_path))[1][0].message,
        config_path("work"): lambda: refusal(lambda: load_config(None, "work")),
        config_path(): lambda: refusal(ConfigFile.read),
        user_rates_path(): lambda: refusal(Rates.load),
        data_directory() / "notices.toml": lambda: new_notices(tmp_path / "none.jsonl")[0],
    }
    for path, message in readers.items():
        write(path, OPENING + fault)
        assert f"{path}, line 4," in message()


def test_a_setting_of_the_wrong_kind_is_found_in_the_layer_that_sets_it(project_config, tmp_path):
    write(config_path(), b"model_context_window = 5\n" + config_path().read_bytes())
    write(project_config, OPENING + b'model_context_window = "large"\n')
    assert f"{project_config}, line 4:" in read_settings(str(tmp_path))[1][0].message
    write(config_path(), b'profile = "p"\n[profiles.p]\nmodel_context_window = 1.5\n')
    assert f"{config_path()}, line 3:" in read_settings(None)[1][0].message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('[a]\ninput = 1\noutput = "2"\n', 3),
        ("[a]\ninput = 1\noutput = 2\ncahced = 1\n", 4),
        ("\n[a]\ninput = 1\n", 2),
        ("[a]\ninput = 1\noutput = 2\n[a.long_context]\nabove = -1\n", 5),
        ("\n\n[gpt-5.5]\ninput = 1\n", 3),
    ],
)
def test_a_rate_that_cannot_be_used(text, line):
    path = write(user_rates_path(), text.encode())
    assert f"{path}, line {line}:" in refusal(Rates.load)


def test_a_key_that_is_in_an_edits_way():
    path = write(config_path(), OPENING + b"tui = 3\n")
    assert f"{path}, line 4:" in refusal(lambda: ConfigFile.read().change({("tui", "x"): 1}))
