"""Lists what a program can rely on. Run against a release, it gives that release's surface.txt."""

import inspect
import json

import ctxleft
from ctxleft.cli.group import ctxleft as group

from support.cli import run


def public_surface():
    """Each command, JSON type, library name and signature, with the names that it offers."""
    surface = {}
    for name in group.list_commands(None):
        options = [flag for each in group.get_command(None, name).params for flag in each.opts]
        surface[f"command {name}"] = [flag for flag in options if flag.startswith("-")]
    for name, definition in json.loads(run("schema").stdout)["$defs"].items():
        surface[f"json {name}"] = list(definition.get("properties") or definition["enum"])
    for name in ctxleft.__all__:
        value = getattr(ctxleft, name)
        members = _members(value) if inspect.isclass(value) else []
        surface[f"library {name}"] = members
        callables = {f"{name}.{member}": getattr(value, member, None) for member in members}
        for label, each in ({name: value} | callables).items():
            if arguments := _arguments(each):
                surface[f"arguments {label}"] = arguments
    return surface


def _members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("ctxleft")]
    return sorted({name for base in own for name in vars(base) if not name.startswith("_")})


def _arguments(value):
    if not (inspect.isroutine(value) or hasattr(value, "__struct_fields__")):
        return []
    return [name for name in inspect.signature(value).parameters if name != "self"]
