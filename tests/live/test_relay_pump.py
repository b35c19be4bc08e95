"""Lines keep their own arrival times while an earlier one is held up."""

import os
import time

from ctxleft.proxy.relay import Pump


def test_waits_do_not_add_up(tmp_path):
    reading_end, writing_end = os.pipe()
    os.write(writing_end, b"first\nsec")
    ages = []

    def hold_up_the_first(line, arrived):
        ages.append(time.monotonic() - arrived)
        if line == b"first\n":
            os.write(writing_end, b"ond\n")
            os.close(writing_end)
            time.sleep(0.3)
        return line.upper()

    with (tmp_path / "output").open("wb") as output:
        Pump(reading_end, has_exited=lambda: False).copy_to(output.fileno(), hold_up_the_first)

    assert (tmp_path / "output").read_bytes() == b"FIRST\nSECOND\n"
    assert ages[1] > 0.05
