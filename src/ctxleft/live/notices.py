"""A hook shows these notices to the user, less the kinds that the user has turned off."""

import os
from pathlib import Path

from ctxleft.codex.config import read_table
from ctxleft.errors import CtxleftError
from ctxleft.index.index import Index
from ctxleft.queries.notices import NoticeKind, take_notices
from ctxleft.store.files import data_directory
from ctxleft.views.notices import notice_line
from ctxleft.views.text import plain


def new_notices(rollout_path: str | os.PathLike[str]) -> list[str]:
    """Returns the lines that have not been given before. An unreadable rollout has none."""
    index, path, lines = Index(), Path(rollout_path), []
    try:
        wanted = _wanted_kinds(data_directory() / "notices.toml")
    except CtxleftError as error:
        wanted = list(NoticeKind)
        if index.database.claim(str(path.absolute()), str(error)):
            lines.append(plain(f"Every notice stays on: {error}."))
    try:
        notices = take_notices(index, path, wanted) if wanted else []
    except (CtxleftError, OSError, ValueError):
        notices = []
    return lines + [notice_line(notice) for notice in notices]


def _wanted_kinds(path: Path) -> list[NoticeKind]:
    settings = read_table(path)
    for key, value in settings.items():
        if key not in list(NoticeKind) or not isinstance(value, bool):
            raise CtxleftError(
                f"cannot use {key!r} in {path}: set one of {', '.join(NoticeKind)} to true or false"
            )
    return [kind for kind in NoticeKind if settings.get(kind, True)]
