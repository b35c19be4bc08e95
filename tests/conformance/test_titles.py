"""`sessions` gives a session the title that Codex's own list does."""

import pytest

from support.cli import run_json
from support.replies import say


@pytest.mark.parametrize("model", ["gpt-6.3-astra"])
def test_a_title_before_and_after_a_renaming(user):
    def titles():
        [theirs] = user.call("thread/list")["data"]
        [ours] = run_json("sessions", "--all")["sessions"]
        return theirs["name"] or theirs["preview"], ours["title"]

    user.says("# Open tabs\n- cart.py\n\n## My request for Codex:\nMend the cart", say())
    user.says("And the tax", say())
    assert titles() == ("Mend the cart", "Mend the cart")

    user.asks("thread/name/set", name="Totals")
    assert titles() == ("Totals", "Totals")
