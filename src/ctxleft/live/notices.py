"""A hook shows these notices to the user, less the kinds that the user has turned off."""

import os
from contextlib import suppress
from pathlib import Path

from ctxleft.codex.catalog import Catalog
from ctxleft.codex.config import read_table
from ctxleft.errors import CtxleftError
from ctxleft.index.index import Index
from ctxleft.queries.limit_notices import LimitNotice, take_limit_notice
from ctxleft.queries.notices import NoticeKind, take_notices
from ctxleft.store.files import data_directory
from ctxleft.views.notices import limit_notice_line, notice_line
from ctxleft.views.text import plain


def new_notices(rollout_path: str | os.PathLike[str]) -> list[str]:
    """Returns the lines that have not been given before. An unreadable rollout has none.

    A notice of a limit follows an empty line, since no compaction outdates it.
    """
    index, path, lines = Index(), Path(rollout_path), []
    try:
        wanted = _wanted_kinds(data_directory() / "notices.toml")
    except CtxleftError as error:
        wanted = list(NoticeKind)
        if index.database.claim(str(path.absolute()), str(error)):
            lines.append(plain(f"Every notice stays on: {error}."))
    with suppress(CtxleftError, OSError, ValueError):
        lines += map(notice_line, take_notices(index, path, wanted) if wanted else [])
        if notice := take_limit_notice(index, str(path.absolute()), wanted):
            lines += ["", limit_notice_line(notice, _session_name(notice))]
    return lines


def _session_name(notice: LimitNotice) -> str:
    if notice.is_this_session or not notice.session_id:
        return "this session" if notice.session_id else ""
    from ctxleft.index.titles import Titles
    from ctxleft.views.terminal.sessions import shortener

    catalog = Catalog.at_home()
    short_id = shortener(list(catalog.by_thread))(notice.session_id)
    title = Titles(catalog).of_id(notice.session_id)
    return f"session {short_id} ({title})" if title else f"session {short_id}"


def _wanted_kinds(path: Path) -> list[NoticeKind]:
    settings = read_table(path)
    for key, value in settings.items():
        if key not in list(NoticeKind) or not isinstance(value, bool):
            raise CtxleftError(
                f"cannot use {key!r} in {path}: set one of {', '.join(NoticeKind)} to true or false"
            )
    return [kind for kind in NoticeKind if settings.get(kind, True)]
