"""The record of applied changes, and undoing them by name."""

import json
import shutil
from itertools import permutations
from pathlib import Path

import pytest
import tomli

from ctxleft.cli.changes import apply_named, undo_named
from ctxleft.codex.config import config_path
from ctxleft.errors import CtxleftError
from ctxleft.setup.applied import applied_changes, record_path
from ctxleft.setup.change import ConfigChange, ConfigFile
from ctxleft.setup.toml_edit import value_at

from support.cli import error_of, run

LIMIT, RULES = ("model_auto_compact_token_limit",), ("skills", "config")
CONFIGS = {
    "none": None,
    "empty": "",
    "spelled": "model_auto_compact_token_limit = 200_000 # mine\n\n[features]\napps = true",
    "Windows": '\ufeff# Mine\r\nmodel = "gpt-5.5"\r\n\r\n[features]\r\n',
    "rules": "[[skills.config]] # mine\nname = 'a'\nenabled = false\n\n[tui]\ntheme = 'x'\n",
    "inline": "features = {apps = true}\n[skills]\nconfig = [\n  {name = 'z'}, # why\n]\n",
}


def write(text):
    config_path().parent.mkdir(exist_ok=True)
    if text is not None:
        config_path().write_bytes(text.encode())


def read():
    return config_path().read_bytes().decode() if config_path().exists() else None


def apply(name, edits):
    return apply_named("advise", {name: edits}, yes=True, dry_run=False)


def undo(*names):
    undo_named(*names, yes=True, dry_run=False)


def without_skill(name):
    rules = value_at(ConfigFile.read().table, RULES) or []
    return {RULES: [*rules, {"name": name, "enabled": False}]}


@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("order", ["".join(each) for each in permutations("abc")])
def test_changes_to_the_same_key_table_and_array_are_undone_in_any_order(text, order):
    write(text)
    own_rules = value_at(ConfigFile.read().table, RULES) or []
    limits = {"a": 1, "b": 2, "c": 1}
    for name, limit in limits.items():
        apply(name, {LIMIT: limit, ("features", name): False, **without_skill(name)})
    for name in order[:-1]:
        undo(name)
        del limits[name]
        table = ConfigFile.read().table
        assert value_at(table, LIMIT) == list(limits.values())[-1]
        assert value_at(table, RULES) == own_rules + [{"name": n, "enabled": False} for n in limits]
    undo(order[-1])
    assert read() == text and not applied_changes()


def test_changes_made_together_all_take_effect_and_are_undone_apart():
    apply_named("trim", {n: without_skill(n) for n in "ab"}, yes=True, dry_run=False)
    assert [rule["name"] for rule in tomli.loads(read())["skills"]["config"]] == ["a", "b"]
    undo("a")
    assert read().strip() == '[[skills.config]]\nname = "b"\nenabled = false'


def test_a_removed_line_returns_to_its_place():
    text = "a = 1\nb = 2 # why\nc = 3\n"
    write(text)
    apply("drop", {("b",): None})
    undo("drop")
    assert read() == text


def test_a_backup_is_not_restored_over_a_comment_that_the_user_added():
    write(CONFIGS["spelled"])
    apply("early", {LIMIT: 5})
    write("# Note\n" + read())
    apply("later", {("features", "apps"): False})
    undo("early", "later")
    assert read() == "# Note\n" + CONFIGS["spelled"]


def test_a_change_is_undone_without_its_backup():
    write(CONFIGS["spelled"])
    apply("early", {LIMIT: 5, **without_skill("a")})
    shutil.rmtree(record_path().with_name("backups"))
    undo("early")
    assert read() == CONFIGS["spelled"]


def test_what_the_user_changed_since_is_kept_and_named(capsys):
    apply("early", {LIMIT: 5, ("web_search",): "disabled", **without_skill("a")})
    write("# Note\n" + read().replace("= 5", "= 7").replace("false", "true"))
    assert not applied_changes()[0].is_in_force()
    undo("early")
    assert tomli.loads(read()) == {
        LIMIT[0]: 7,
        "skills": {"config": [{"name": "a", "enabled": True}]},
    }
    assert "# Note" in read()
    said = capsys.readouterr().err
    assert f"You have changed {LIMIT[0]}" in said and "You have changed skills.config" in said


@pytest.mark.parametrize("is_repeated", [False, True])
@pytest.mark.parametrize("target", ["change.ConfigChange.apply", "undo.save_record"])
def test_a_kill_between_the_two_files_loses_nothing(monkeypatch, target, is_repeated):
    def kill(*_):
        raise SystemExit

    write(CONFIGS["rules"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(f"ctxleft.setup.{target}", kill)
        apply("early", {LIMIT: 5, **without_skill("a")})
        undo("early")
    if is_repeated:
        apply("early", {LIMIT: 5, **without_skill("a")})
    undo("early")
    assert read() == CONFIGS["rules"] and not applied_changes()


def test_a_change_that_could_not_be_written_is_not_recorded(monkeypatch):
    def refuse(_):
        raise CtxleftError("read-only")

    monkeypatch.setattr(ConfigChange, "apply", refuse)
    with pytest.raises(CtxleftError):
        apply("early", {LIMIT: 5})
    assert not applied_changes()


@pytest.mark.parametrize(
    ("record", "reason"), [('{"format_version": 2}', "a newer ctxleft"), ("{", "cannot read")]
)
def test_a_record_that_is_newer_or_damaged_is_left_untouched(record, reason):
    record_path().parent.mkdir()
    record_path().write_text(record)
    for action in (lambda: apply("early", {LIMIT: 5}), lambda: undo("early")):
        with pytest.raises(CtxleftError, match=reason):
            action()
    assert record_path().read_text() == record and read() is None


def test_an_unknown_name_lists_what_this_codex_home_can_undo(monkeypatch, tmp_path):
    apply("early", {LIMIT: 5})
    with pytest.raises(CtxleftError, match=r"you can undo early$"):
        undo("late")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    with pytest.raises(CtxleftError, match=r"there is nothing to undo$"):
        undo("early")


def test_a_dry_run_writes_nothing():
    assert not apply_named("advise", {"early": {LIMIT: 5}}, yes=False, dry_run=True)
    assert read() is None and not record_path().exists()


def test_a_record_of_format_1_is_undone():
    record = json.loads(Path(__file__).with_name("applied-1.json").read_text())
    for change in record["changes"]:
        change["config_path"] = str(config_path().resolve())
    record_path().parent.mkdir()
    record_path().write_text(json.dumps(record))
    write(f'{LIMIT[0]} = 150000\n\n[[skills.config]]\nname = "wordy"\nenabled = false\n')
    assert [change.name for change in applied_changes("trim")] == ["skill:wordy"]
    undo("compact-earlier", "skill:wordy")
    assert read() == f"{LIMIT[0]} = 200_000\n"


def test_trim_undoes_without_codex(monkeypatch):
    monkeypatch.setenv("PATH", "")
    apply("early", {LIMIT: 5})
    assert error_of("trim", "--undo", "late").endswith("you can undo early")
    run("trim", "--undo", "early", "--yes")
    assert read() is None
