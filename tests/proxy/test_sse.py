from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxleft.proxy.decoding import EventParser

FRAGMENTS = [b"data: ", b"data", b"event: x", b":", b"\n", b"\n\n", b"\r", b"\r\n", b"\xef\xbb\xbf"]


def events_of(chunks, **options):
    parser = EventParser(**options)
    return [event for chunk in chunks for event in parser.feed(chunk)]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_gives_the_data_of_whole_events(end):
    lines = [b"\xef\xbb\xbfdata:a", b"data:  b", b"", b": ping", b"", b"event: x", b"data: c", b""]
    assert events_of([end.join([*lines, b"data: unfinished", b""])]) == [b"a\n b", b"c"]


def test_skips_only_the_event_that_is_too_large():
    stream = b"data: " + b"x" * 30 + b"\ndata: tail\n\ndata: small\n\n"
    assert events_of([stream], limit=20) == [b"small"]


@settings(max_examples=300)
@given(
    stream=st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), min_size=8).map(b"".join),
    cuts=st.lists(st.integers(0, 80)),
    limit=st.sampled_from([12, 1000]),
)
def test_events_do_not_depend_on_where_the_bytes_are_cut(stream, cuts, limit):
    stream = b"data: " + stream + b"\n\ndata: last\r\n\r\n"
    whole = events_of([stream], limit=limit)
    assert whole[-1] == b"last"
    for places in ([0, *sorted(cuts), None], range(len(stream) + 1)):
        assert events_of([stream[a:b] for a, b in pairwise(places)], limit=limit) == whole
