"""Whatever a config looks like, taking a change back restores it to the byte.

If the user has edited the file in between, every other value and every comment stays.
"""

import json
import random
import re

import pytest
import tomli

from ctxleft.cli.changes import apply_named, undo_named
from ctxleft.codex.config import config_path
from ctxleft.setup.change import ConfigFile
from ctxleft.setup.toml_edit import same_value, value_at

from support.cli import run

SEEDS = range(100)
RULES = ("skills", "config")
# The user's later edit rewrites this word, in values and comments alike.
MINE = "mine"
COMMENT = re.compile(rb"# (?:mine|changed|New)[^\r\n]*")
GROUP = {"hooks": [{"type": "command", "command": MINE}]}
STRINGS = [
    f'"{MINE} # \\" ] é"',
    f"'{MINE}, }} \\'",
    f'"""\n[tui]\n{MINE} = "\\"""\\\n""""',
    f"'''\n[[hooks.Stop]] # {MINE}\n'''''",
]


class Writer:
    """Writes the same settings in one of the many ways that TOML has."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def some(self, **table):
        names = self.random.sample(list(table), self.random.randint(0, len(table)))
        return {name: table[name] for name in names}

    def settings(self):
        some, pick = self.some, self.pick
        groups = [[], [GROUP], [GROUP, {"hooks": []}]]
        return some(
            model=MINE,
            model_auto_compact_token_limit=200_000,
            features=some(
                apps=True,
                tui_extensions_statusline=pick([True, False]),
                code_mode=pick([True, some(enabled=True)]),
                other=some(note=MINE),
            ),
            tui=some(theme=MINE, status_line=[MINE, MINE], keymap=some(quit=MINE)),
            mcp_servers=some(docs={"command": MINE, **some(args=[MINE], env=some(KEY=MINE))}),
            hooks=some(Stop=pick(groups), PostToolUse=pick(groups), state=some(k={"hash": MINE})),
            skills=some(config=pick([[], [{"name": "a", "note": MINE}]])),
        )

    def document(self):
        text = self.pick(["", "", "\n", f"# {MINE}\n\n"]) + self.section((), self.settings())
        text += self.pick(["", "", "\n", f"# {MINE}\n", "  \n"])
        text = text.replace("\n", self.pick(["\n", "\n", "\r\n"]))
        text = self.pick([text, text, text.removesuffix("\n").removesuffix("\r")])
        return self.pick(["", "", "\ufeff"]) + text

    def section(self, key, table, header=""):
        lines, inner = "", ""
        for name, value in table.items():
            path = ".".join((*key, name))
            is_tables = value and isinstance(value, list) and isinstance(value[0], dict)
            if isinstance(value, dict) and self.random.random() < 0.6:
                inner += self.section((*key, name), value, self.header(f"[{path}]"))
            elif is_tables and self.random.random() < 0.5:
                for each in value:
                    inner += self.section((*key, name), each, self.header(f"[[{path}]]"))
            else:
                lines += "".join(pair + self.line_end() for pair in self.pairs(name, value))
        if lines or not inner or "[[" in header:
            return header + lines + inner
        return self.pick([header + inner, inner, inner + header])

    def header(self, text):
        return self.pick(["", "\n", "\n", "\n\n", f"\n# {MINE}\n"]) + text + self.line_end()

    def line_end(self):
        return self.pick(["\n", "\n", "  \n", f" # {MINE} \"'[\n"])

    def pairs(self, name, value):
        name = self.pick([name, name, f'"{name}"'])
        if value and isinstance(value, dict) and self.random.random() < 0.4:
            return [f"{name}.{pair}" for each in value.items() for pair in self.pairs(*each)]
        return [name + self.pick([" = ", "=", "\t=  "]) + self.value(value)]

    def value(self, value):
        if isinstance(value, dict):
            return (
                "{" + self.members([p for each in value.items() for p in self.pairs(*each)]) + "}"
            )
        if isinstance(value, list):
            return "[" + self.members([self.value(each) for each in value]) + "]"
        if value == MINE:
            return self.pick(STRINGS)
        return "200_000" if value == 200_000 else json.dumps(value)

    def members(self, members):
        gap = self.pick(["", " ", "\n  ", f" # {MINE} ]}}\n\t"])
        comma = self.pick([",", ",", " ,", "\n,"])
        trailing = self.pick(["", comma]) if members else ""
        ending = self.pick([gap, "", "\n"])
        return gap + (comma + gap).join(members) + trailing + ending

    def later_edit(self):
        """The user rewrites their own words, and may add to the top and the end of the file."""
        top, end = self.pick(["", "# New"]), self.pick(["", "[new]"])

        def edit(text):
            mark = "\ufeff" if text.startswith("\ufeff") else ""
            newline = "\r\n" if "\r\n" in text else "\n"
            text = text.removeprefix(mark).replace(MINE, "changed")
            if end:
                text += end + newline if text.endswith("\n") else newline + end
            return mark + (top and top + newline) + text

        return edit


@pytest.fixture(autouse=True)
def recent_codex(monkeypatch):
    monkeypatch.setattr("ctxleft.codex.process.find_codex", lambda given: given)
    monkeypatch.setattr("ctxleft.codex.process.codex_version", lambda binary: "0.177.3")
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    config_path().parent.mkdir()


def there_and_back(path, original, writer, make, take_back):
    # An empty file has no layout for a later edit to keep to.
    for edit in (str, writer.later_edit()) if original.lstrip("\ufeff") else (str,):
        path.write_bytes(original.encode())
        make()
        changed = path.read_bytes().decode()
        assert changed != original
        path.write_bytes(edit(changed).encode())
        take_back()
        now, wanted = path.read_bytes(), edit(original).encode()
        assert edit is not str or now == wanted
        assert same_value(ConfigFile.read(path).table, ConfigFile.of(path, wanted).table)
        assert COMMENT.findall(now) == COMMENT.findall(wanted)


@pytest.mark.parametrize("seed", SEEDS)
def test_install_and_uninstall(seed):
    writer = Writer(seed)
    options = writer.pick([[[]], [["--hooks"]], [[], ["--hooks"]]])

    def install():
        for each in options:
            run("install", "--yes", *each)
        assert "ctxleft" in ConfigFile.read().table["mcp_servers"]

    there_and_back(
        config_path(), writer.document(), writer, install, lambda: run("uninstall", "--yes")
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_apply_and_undo_in_any_order(seed):
    writer = Writer(seed)

    def edits_of(name, table):
        if name.startswith("skill"):
            return {RULES: [*(value_at(table, RULES) or []), {"name": name, "enabled": False}]}
        if name == "wait" and value_at(table, ("features", "code_mode")) is True:
            return {("features", "code_mode"): {"enabled": True, "wait_ms": 5}}
        return {
            "wait": {("features", "code_mode", "wait_ms"): 5},
            "limit": {("model_auto_compact_token_limit",): 5},
            "apps": {("features", "apps"): False},
            "goals": {("features", "goals"): False},
            "server": {("mcp_servers", "docs", "enabled"): False},
        }[name]

    every = ["skill:b", "skill:c", "wait", "limit", "apps", "goals", "server"]
    names = writer.random.sample(every, writer.random.randint(1, 4))

    def apply():
        for name in names:
            edits = edits_of(name, ConfigFile.read().table)
            assert apply_named("trim", {name: edits}, yes=True, dry_run=False)

    def undo():
        for name in writer.random.sample(names, len(names)):
            undo_named(name, yes=True, dry_run=False)

    there_and_back(config_path(), writer.document(), writer, apply, undo)


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_hooks_json(seed):
    writer = Writer(seed)
    path = config_path().with_name("hooks.json")

    def spelled(value):
        if not isinstance(value, dict | list):
            return json.dumps(value + ' é / "]', ensure_ascii=writer.pick([True, False]))
        gap = writer.pick(["", " ", "\n", "\n    ", "\r\n\t"])
        if isinstance(value, list):
            return f"[{gap}{f',{gap}'.join(map(spelled, value))}{writer.pick([gap, ''])}]"
        pairs = (f'"{name}"{writer.pick([":", " : "])}{spelled(v)}' for name, v in value.items())
        return f"{{{gap}{f',{gap}'.join(pairs)}{writer.pick([gap, ''])}}}"

    events = {"SessionEnd": [GROUP], **writer.some(Stop=[GROUP], PostToolUse=[])}
    text = spelled({"hooks": events, **writer.some(description=MINE)})
    writer.later_edit = lambda: lambda text: text.replace(MINE, "changed")

    def install():
        run("install", "--hooks", "--yes")
        assert "hooks" not in tomli.loads(config_path().read_text())

    text = writer.pick(["", "\ufeff", "\n"]) + text + writer.pick(["", "\n"])
    there_and_back(path, text, writer, install, lambda: run("uninstall", "--yes"))
