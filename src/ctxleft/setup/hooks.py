"""The edits that add ctxleft's hooks to Codex, and those that remove them, are planned here.

Codex files the user's trust under a hook's position. So ours go last, no hook of the user's is
ever moved to another group, and no trust is ever written.
"""

import json
import re
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ctxleft.codex.config import Table, runs_hooks
from ctxleft.codex.hooks import FIRST_VERSION, TRUST, Position, calls_servers
from ctxleft.codex.statusline import SERVER_NAME
from ctxleft.codex.toml_text import is_within, statements_of
from ctxleft.errors import CtxleftError
from ctxleft.setup.change import ConfigChange, ConfigFile, content_of
from ctxleft.setup.toml_edit import Key, newline_of, value_at
from ctxleft.tokens.pieces import list_of, object_of

# Codex fails a hook that names a field which its event lacks. A change here ends the user's trust.
_FIELDS = ("hook_event_name", "session_id", "transcript_path")
_EVENTS = {
    "UserPromptSubmit": (*_FIELDS, "cwd", "prompt", "turn_id"),
    "PostToolUse": _FIELDS,
    "Stop": _FIELDS,
    "PreModelRequest": (*_FIELDS, "thread_id", "kind", "attempt_number"),
}
NOTIFYING = ("UserPromptSubmit", "PostToolUse", "Stop")
HOLDING = ("PreModelRequest",)
_OPTIONS: dict[str, Table] = {event: {"timeout": 5} for event in NOTIFYING} | {
    "PreModelRequest": {"timeout": 60, "statusMessage": "ctxleft: waiting for the command to end"}
}
_CALL = {"type": "mcp_tool", "server": SERVER_NAME, "tool": "hook"}
_EMPTY_GROUP: Table = {"hooks": []}


@dataclass(frozen=True)
class HooksPlan:
    config: ConfigChange
    hooks_json: ConfigChange
    moves_users_hook: bool = False
    """A hook of the user's stood behind ours in the same group, so Codex asks about it again."""


def require_hook_support(codex_version: str) -> None:
    if not calls_servers(codex_version):
        raise CtxleftError(
            f"the hooks need Codex {FIRST_VERSION} or later, and this is {codex_version}: "
            "upgrade Codex, or leave out --hooks"
        )


def require_hooks_on(config: ConfigFile) -> None:
    if not runs_hooks(config.table):
        raise CtxleftError(
            f"Codex would run no hook, since features.hooks is false in {config.path}"
        )


def read_hooks_json(config: ConfigFile, *, only_if_ours: bool = False) -> ConfigFile:
    """With `only_if_ours`, a file that does not name ctxleft counts as absent, broken or not."""
    path = config.path.with_name("hooks.json")
    content = content_of(path)
    is_ignored = only_if_ours and SERVER_NAME.encode() not in (content or b"")
    return ConfigFile.of(path, None if is_ignored else content)


def our_positions(*files: ConfigFile, events: Container[str] | None = None) -> list[Position]:
    return [
        Position(file.path, event, number, index)
        for file in files
        for event, groups in _events_of(file, events)
        for number, group in enumerate(groups)
        for index, handler in enumerate(_handlers_of(group))
        if _is_ours(handler)
    ]


def plan_adding(config: ConfigFile, hooks_json: ConfigFile, events: Collection[str]) -> HooksPlan:
    """Codex warns where both files have hooks, so ours join those that are there."""
    uses_json = any(groups for _, groups in _events_of(hooks_json))
    file = hooks_json if uses_json else config
    for each in (config, hooks_json):
        _require_lists_of_groups(each, events)
    present = {position.event for position in our_positions(config, hooks_json)}
    edits: dict[Key, Any] = {}
    for event in events:
        if event not in present:
            inputs = {name: f"${{{name}}}" for name in _EVENTS[event]}
            group = {"hooks": [{**_CALL, **_OPTIONS[event], "input": inputs}]}
            edits["hooks", event] = [*list_of(value_at(file.table, ("hooks", event))), group]
    if not uses_json:
        return HooksPlan(config.change(edits), _json_change(hooks_json, {}))
    lines = [f"+ {event}: {json.dumps(groups[-1])}" for (_, event), groups in edits.items()]
    return HooksPlan(config.change({}), replace(_json_change(hooks_json, edits), summary=lines))


def empty_places(*files: ConfigFile) -> dict[str, list[Key]]:
    """Notes what stands empty before our hooks and their trust fill it, so that it stays after."""
    keys: list[Key] = [TRUST, *(("hooks", event) for event in _EVENTS)]
    return {
        file.path.name: [key for key in keys if value_at(file.table, key) in ([], {})]
        for file in files
    }


def plan_removing(
    config: ConfigFile,
    hooks_json: ConfigFile,
    were_empty: Mapping[str, list[Key]],
    events: Container[str] | None = None,
) -> HooksPlan:
    """Without `events`, all our hooks go."""
    positions = our_positions(config, hooks_json, events=events)
    stay, stay_in_json = (were_empty.get(file.path.name, []) for file in (config, hooks_json))
    decisions = object_of(value_at(config.table, TRUST))
    ours = [key for key in decisions if any(position.has_key(key) for position in positions)]
    is_all_ours = ours and len(ours) == len(decisions) and TRUST not in stay
    keys = [TRUST] if is_all_ours else [(*TRUST, key) for key in ours]
    edits = _removals(config, events, stay)
    in_config = replace(_emptied(config, edits).change(edits), before=config, edits=edits)
    in_config = replace(in_config, summary=_describe_removals(config, events))
    in_json = _json_change(hooks_json, _removals(hooks_json, events, stay_in_json))
    return HooksPlan(
        in_config.then(in_config.after().change(dict.fromkeys(keys))),
        replace(in_json, summary=_describe_removals(hooks_json, events)),
        any(_has_hook_behind_ours(file, events) for file in (config, hooks_json)),
    )


def _events_of(
    file: ConfigFile, only: Container[str] | None = None
) -> Iterator[tuple[str, list[Any]]]:
    for event, groups in object_of(file.table.get("hooks")).items():
        if only is None or event in only:
            yield event, list_of(groups)


def _handlers_of(group: object) -> list[Any]:
    return list_of(object_of(group).get("hooks"))


def _is_ours(handler: object) -> bool:
    return all(object_of(handler).get(name) == value for name, value in _CALL.items())


def _require_lists_of_groups(file: ConfigFile, needed: Collection[str]) -> None:
    events = file.table.get("hooks", {})
    if not isinstance(events, dict):
        place = file.place_of(("hooks",))
        raise CtxleftError(f"cannot edit {place}: hooks does not name events")
    for event in needed:
        groups = events.get(event, [])
        if not (isinstance(groups, list) and all(isinstance(each, dict) for each in groups)):
            place = file.place_of(("hooks", event))
            raise CtxleftError(f"cannot edit {place}: hooks.{event} is not a list of groups")


def _removals(
    file: ConfigFile, events: Container[str] | None, stay_empty: Container[Key] = ()
) -> dict[Key, Any]:
    """A group of ours stays, empty, where it holds the place of later ones."""
    edits: dict[Key, Any] = {}
    for event, groups in _events_of(file, events):
        kept = [_without_ours(group) for group in groups]
        if kept != groups:
            while kept and not _handlers_of(kept[-1]) and kept[-1] != groups[len(kept) - 1]:
                kept.pop()
            edits["hooks", event] = kept if kept or ("hooks", event) in stay_empty else None
    return edits


def _without_ours(group: Any) -> Any:
    others = [handler for handler in _handlers_of(group) if not _is_ours(handler)]
    return group if others == _handlers_of(group) else {**group, "hooks": others}


def _has_hook_behind_ours(file: ConfigFile, events: Container[str] | None) -> bool:
    groups = (group for _, groups in _events_of(file, events) for group in groups)
    flags = ([_is_ours(handler) for handler in _handlers_of(group)] for group in groups)
    return any(each != sorted(each) for each in flags)


def _describe_removals(file: ConfigFile, events: Container[str] | None) -> list[str]:
    """The user's own hooks are not quoted, since a command may hold a secret."""
    lines = []
    edits = _removals(file, events)
    for position in our_positions(file, events=events):
        stays = list_of(edits["hooks", position.event])[position.group :][:1] == [_EMPTY_GROUP]
        note = "  (an empty group stays, so that your later hooks stay trusted)" if stays else ""
        lines.append(f"- ctxleft's {position.event} hook{note}")
    return lines


def _emptied(config: ConfigFile, edits: dict[Key, Any]) -> ConfigFile:
    """Empties our groups in place. An edit of the whole list would lay the user's out afresh."""
    statements = list(statements_of(config.text))
    texts = [statement.text for statement in statements]
    newline = newline_of(config.text)
    for key, kept in edits.items():
        groups, number = value_at(config.table, key), -1
        emptied = [n for n, new in enumerate(kept or []) if new == _EMPTY_GROUP != groups[n]]
        for place, statement in enumerate(statements):
            if statement.is_header and statement.key == key:
                number += 1
                if number in emptied:
                    texts[place] += f"hooks = []{newline}"
            elif number in emptied and is_within(statement.key, key):
                texts[place] = ""
    return ConfigFile.of(config.path, config.encoded("".join(texts)))


def _json_change(file: ConfigFile, edits: dict[Key, Any]) -> ConfigChange:
    """Writes the file afresh, with the indentation and the line ends that it has."""
    if not edits:
        return ConfigChange(file, {}, file.content)
    events = file.table["hooks"] | {event: groups for (_, event), groups in edits.items()}
    hooks = {event: groups for event, groups in events.items() if groups is not None}
    found = re.search(r"\n([ \t]+)\S", file.text)
    indent = found[1] if found else None
    text = json.dumps(file.table | {"hooks": hooks}, indent=indent, ensure_ascii=False)
    text = text.replace("\n", newline_of(file.text)) + file.text[len(file.text.rstrip()) :]
    return ConfigChange(file, edits, file.encoded(text))
