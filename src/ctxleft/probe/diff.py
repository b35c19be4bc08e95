"""A diff says how the fixed cost differs between two probes or sessions."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.index.locate import locate
from ctxleft.index.session import read_first_request
from ctxleft.index.snapshot import SessionInfo
from ctxleft.store.released import up_to_date
from ctxleft.window.parts import HIDDEN, Basis, Category, Part, names_tools, total

_MAX_DOCUMENT_BYTES = 16 * 1024 * 1024
_OPENING_BYTES = 200


class Side(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    kind: Literal["probe", "session"]
    request: int | None
    """A session's side stands for this request."""
    model: str | None
    codex_version: str | None
    fixed_tokens: int


class Change(msgspec.Struct, frozen=True, kw_only=True):
    category: Category
    label: str
    group: str | None
    before: int | None
    after: int | None
    """The side that lacks the part has None."""
    tokens: int
    basis: Basis


class Diff(msgspec.Struct, frozen=True, kw_only=True):
    before: Side
    after: Side
    tokens: int
    changes: list[Change]
    """The changes add up to `tokens`; the largest come first."""
    warnings: list[str]
    warning_codes: list[str] = []


class _Setup(msgspec.Struct):
    model: str | None = None
    codex_version: str | None = None
    requests: int | None = None


class _Saved(_Setup, kw_only=True):
    """Every release has written this much of `probe --json` or `show --json`."""

    schema_version: int
    parts: list[Part]
    session: _Setup | None = None


def diff(first: str, second: str) -> Diff:
    """Each is a saved probe or a session. A session stands for its first clean request."""
    one, other = locate(first), locate(second)
    (before, old), (after, new) = _load(first, one.path), _load(second, other.path)
    warnings = list(dict.fromkeys(one.warnings + other.warnings))
    if names_tools(old) != names_tools(new):
        old, new = _tools_as_one(old), _tools_as_one(new)
        message = "Only one side has a count for each tool, so the tools are compared as a whole."
        warnings.append(SessionWarning("tools_not_named", message))
    if before.kind != after.kind:
        message = "A session also holds what hooks and the provider add, which a probe cannot see."
        warnings.append(SessionWarning("probe_against_session", message))
    return Diff(
        before=before,
        after=after,
        tokens=after.fixed_tokens - before.fixed_tokens,
        changes=changes_between(old, new),
        **warning_fields(warnings),
    )


def changes_between(old: list[Part], new: list[Part]) -> list[Change]:
    before, after = _by_identity(old), _by_identity(new)
    changes = []
    for key in before | after:
        was, now = before.get(key, []), after.get(key, [])
        latest = (now or was)[0]
        if total(was) != total(now):
            changes.append(
                Change(
                    category=latest.category,
                    label=latest.label,
                    group=latest.group,
                    before=total(was) if was else None,
                    after=total(now) if now else None,
                    tokens=total(now) - total(was),
                    basis=max((part.basis for part in was + now), key=list(Basis).index),
                )
            )
    return sorted(changes, key=lambda change: -abs(change.tokens))


def _by_identity(parts: Iterable[Part]) -> dict[tuple[Category, str, bool], list[Part]]:
    grouped: dict[tuple[Category, str, bool], list[Part]] = {}
    for part in parts:
        name = HIDDEN.name if part.category is Category.HIDDEN else part.name
        grouped.setdefault((part.category, name, part.deferred), []).append(part)
    return grouped


def _tools_as_one(parts: list[Part]) -> list[Part]:
    return [
        Part(HIDDEN.category, HIDDEN.name, part.tokens, True, part.basis)
        if part.category in (Category.TOOLS, Category.HIDDEN) and not part.deferred
        else part
        for part in parts
    ]


def _load(source: str, path: Path) -> tuple[Side, list[Part]]:
    kind: Literal["probe", "session"]
    setup: _Setup | SessionInfo
    if _is_rollout(path):
        first, kind = read_first_request(path), "session"
        setup, parts = (first.session, first.parts) if first else (_Setup(), [])
    else:
        saved = _saved(path)
        setup, parts = saved.session or saved, saved.parts
        kind = "session" if saved.session else "probe"
    fixed = [up_to_date(part) for part in parts if part.fixed]
    if not fixed:
        raise CtxleftError(f"{source} has no request whose fixed cost is known")
    side = Side(
        source=source,
        kind=kind,
        request=setup.requests,
        model=setup.model,
        codex_version=setup.codex_version,
        fixed_tokens=total(fixed),
    )
    return side, fixed


def _is_rollout(path: Path) -> bool:
    """Codex's own names tell. Under any other, a rollout's first line gives it away."""
    if path.suffix in (".jsonl", ".zst") or not path.is_file():
        return True
    with path.open("rb") as file:
        return b'"payload":' in file.readline(_OPENING_BYTES)


def _saved(path: Path) -> _Saved:
    try:
        with path.open("rb") as file:
            return msgspec.convert(json.loads(file.read(_MAX_DOCUMENT_BYTES)), _Saved)
    except msgspec.ValidationError as error:
        raise CtxleftError(f"{path} is from neither `probe --json` nor `show --json`") from error
    except (ValueError, RecursionError) as error:
        raise CtxleftError(f"{path} is not JSON: {error}") from error
