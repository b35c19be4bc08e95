"""Each request knows its time and its turn, and each turn knows what began it."""

from ctxleft import read_timeline
from ctxleft.index.session import Session

from support.rollouts import Rollout, agents_md, message


def test_turns_are_counted_through_compactions_and_rollbacks():
    rollout = Rollout().turn(20_000, "First").call("ls").report(21_000, 9).result("a")
    rollout.compact_remotely(message("user", "First")).turn(22_000, "Second").roll_back()
    rollout.user("Never answered").turn(23_000, "Fourth")
    rollout.lines[-1]["timestamp"] = "2026-01-05T11:30:00.000Z"

    timeline = read_timeline(rollout.save())
    skipping = Session(rollout.save())
    skipping.catch_up()

    assert [step.turn for step in timeline.requests] == [1, 1, 2, 4]
    assert timeline.requests[-1].at == "2026-01-05T11:30:00.000Z"
    assert (skipping.window.request.turn, skipping.window.request.at[11:16]) == (4, "11:30")
    words = [turn.opening_words for turn in timeline.turns]
    assert words == ["First", "Second", "Never answered", "Fourth"]


def test_a_turn_that_no_user_began_says_what_did():
    rollout = Rollout().event("task_started").inject(agents_md("Be kind."), role="user")
    rollout.item(message("user", "Mend the cart")).say().report(20_000, 5)
    rollout.event("task_started").inject("<goal_context>Go on</goal_context>", role="user")
    rollout.say().report(21_000, 5).item(message("user", "Mind the tax")).compact_locally(22_000)

    turns = read_timeline(rollout.save()).turns

    assert [(turn.opened_by, turn.opening_words) for turn in turns] == [
        ("user", "Mend the cart"),
        ("goal", None),
        ("nothing", None),
    ]


def test_in_old_files_the_message_comes_before_the_turn():
    rollout = Rollout()
    for number, text in enumerate(["One", "Two"]):
        rollout.item(message("user", text)).event("user_message").say().report(20_000 + number, 5)

    timeline = read_timeline(rollout.save())

    assert [turn.opening_words for turn in timeline.turns] == ["One", "Two"]
    assert [step.turn for step in timeline.requests] == [1, 2]
