from ctxleft.store import holds
from ctxleft.store.files import data_directory
from ctxleft.store.holds import Ending, Hold, note_hold, read_holds


def test_holds_are_read_back_past_a_damaged_line():
    first, second = Hold(10.0, 2.5, Ending.TIME_UP, "a"), Hold(20.0, 1.0, Ending.MESSAGE, "b")
    assert read_holds() == []
    note_hold(first)
    with (data_directory() / "holds.jsonl").open("ab") as file:
        file.write(b'{"began": "soon"}\n\xff\n[]\n')
    note_hold(second)
    assert read_holds() == [first, second]
    assert read_holds(since=15) == [second]


def test_the_oldest_holds_give_way(monkeypatch):
    monkeypatch.setattr(holds, "MAX_FILE_BYTES", 1_000)
    for number in range(100):
        note_hold(Hold(number, 1.0, Ending.JOB_ENDED, "a"))
    kept = [hold.began for hold in read_holds()]
    assert 10 < len(kept) < 30 and kept == list(range(100 - len(kept), 100))
