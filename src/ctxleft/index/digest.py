"""A question about many rollouts keeps what it needs of them all in one value of the index.

Asked again, it looks at each file's stamp, and reads the headings of only those that have changed.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import msgspec

from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.index import Index, Question, left_out
from ctxleft.index.record import Depth, Heading
from ctxleft.store.stamps import Stamp, Stamps, are_current

T = TypeVar("T")

# Storing a digest costs more than redoing this share of its rollouts.
TOLERATED_SHARE = 1 / 32


class _Entry(msgspec.Struct, Generic[T], array_like=True, gc=False):
    stamp: Stamp
    parents: Stamps
    value: T


class _Kept(msgspec.Struct, Generic[T], array_like=True):
    key: str = ""
    surroundings: set[tuple[bytes, Stamp]] = set()
    entries: dict[str, _Entry[T]] = {}


class Digest(Generic[T]):
    """A digest holds a value for each rollout, while what its fold read and `key` stay the same."""

    def __init__(
        self, index: Index, paths: Sequence[str], depth: Depth, as_type: type[T], key: str = ""
    ) -> None:
        self._index, self._paths, self._depth = index, paths, depth
        # A question about a week neither loads nor replaces the digest of a year.
        name = f"digest {as_type.__name__} {len(paths).bit_length()} {index.needs_settings}"
        self.kind = index.kind(name, depth.name)
        kept = index.database.load("", self.kind, _Kept[as_type])  # type: ignore[valid-type]
        if not kept or kept.key != key or any(index.stamp(p) != s for p, s in kept.surroundings):
            kept = _Kept(key)
        current = {
            path: entry
            for path in paths
            if (entry := kept.entries.get(path))
            and entry.stamp == index.stamp(path)
            and (not entry.parents or are_current(entry.parents))
        }
        self._kept: _Kept[T] = _Kept(key, kept.surroundings, current)
        self.missing = [path for path in paths if path not in current]

    def read(
        self, make: Callable[[str, Heading], T], ask: Question | None = None
    ) -> tuple[dict[str, T], list[SessionWarning]]:
        """Returns the values in order, and a warning for each rollout that could not be read."""
        index, kept, made, warnings = self._index, self._kept, {}, []
        index.refresh(self.missing, self._depth, ask)
        known = len(kept.entries)
        for path in self.missing:
            try:
                heading = index.heading(path, self._depth)
                made[path] = value = make(path, heading)
            except (CtxleftError, OSError) as error:
                warnings.append(left_out(error))
                continue
            # A name may hold bytes that are no text, and would keep all from being stored.
            if (sources := heading.sources).is_whole and path.isprintable():
                parents = {parent.path: parent.stamp for parent in sources.parents}
                kept.entries[path] = _Entry(sources.rollout, parents, value)
                kept.surroundings.update(sources.stamps.items())
        if len(kept.entries) - known > known * TOLERATED_SHARE:
            index.database.save([("", self.kind, kept)])
        values = made | {path: entry.value for path, entry in kept.entries.items()}
        return {path: values[path] for path in self._paths if path in values}, warnings
