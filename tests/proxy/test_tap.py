import itertools
import threading

import pytest

from ctxleft.proxy.decoding import decoded, zstd
from ctxleft.proxy.tap import Backlog, Tap

from support.proxy import Notes, completed

CREATE = b'{"model": "m", "type": "response.create"}'
DONE = completed().encode()


def observe(*frames, notes=None):
    """Every frame but CREATE comes from the server."""
    notes = Notes() if notes is None else notes
    backlog = Backlog()
    tap = Tap(notes, backlog, itertools.count(1))
    for frame in frames:
        (tap.framed if frame is CREATE else tap.answered)(frame)
    tap.close()
    backlog.drain()
    return notes.outline


@pytest.mark.parametrize(
    "ending",
    [
        b'{"type": "response.failed"}',
        b'{"type": "response.incomplete", "response": {}}',
        b'{"type": "error"}',
        b'{"type": "response.completed", "response": 3}',
    ],
)
def test_a_failure_ends_only_its_own_exchange(ending):
    expected = [("sent", 1), ("failed", 1), ("sent", 2), ("completed", 2)]
    assert observe(CREATE, ending, CREATE, DONE) == expected


def test_an_event_that_only_mentions_an_ending_ends_nothing():
    mention = b'{"type": "response.output_text.delta", "delta": "response.completed"}'
    assert observe(CREATE, mention, b'"error"{', DONE, DONE) == [("sent", 1), ("completed", 1)]


def test_overlapping_requests_get_no_usage():
    assert observe(CREATE, CREATE, DONE, DONE, CREATE, DONE) == [
        *[("sent", 1), ("failed", 1), ("sent", 2), ("failed", 2)],
        *[("sent", 3), ("completed", 3)],
    ]


def test_an_observer_that_raises_is_still_told_the_rest():
    class Raising(Notes):
        def append(self, note):
            super().append(note)
            raise RuntimeError

    expected = [("sent", 1), ("completed", 1), ("sent", 2), ("failed", 2)]
    assert observe(CREATE, DONE, CREATE, notes=Raising()) == expected


def test_a_full_backlog_drops_measurements_and_mispairs_none():
    notes, backlog, release = Notes(), Backlog(limit=5_000), threading.Event()
    backlog.insist(release.wait)
    tap = Tap(notes, backlog, itertools.count(1))
    tap.framed(CREATE)
    tap.answered(DONE + b" " * 5_000)
    tap.framed(CREATE + b" " * 5_000)
    tap.answered(DONE)
    release.set()
    backlog.drain()
    assert notes.outline == [("sent", 1), ("failed", 1)]
    assert notes.causes_of_misses == ["measuring fell too far behind"]


def test_decoding_is_bounded_and_forgiving():
    packed = zstd.compress(b"x" * 100)
    assert decoded(packed + packed, "zstd") == b"x" * 200
    assert decoded(packed, "zstd", limit=99) is None
    assert decoded(packed[:-3], "zstd") is None
    assert decoded(b"junk", "zstd") is None
    assert decoded(packed, "br") is None
