"""The rule for holds, and its replay on rollouts small enough to work out by hand."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxleft.advice.holds import LONGEST_HOLD_SECONDS, Wait, hold_seconds
from ctxleft.advice.replay import Scenario, replay
from ctxleft.advice.work import work_of
from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth

from support.rollouts import Rollout

START = datetime(2026, 1, 5, 10, tzinfo=UTC)
WAYS = ["classic", "json", "bare", "cell"]
SECONDS = st.floats(0, 10_000)


class Session(Rollout):
    """The model takes `thinking` seconds to respond, and polls in one way."""

    def __init__(self, way="classic", thinking=0, *, reports_first=True):
        self.now, self.tokens, self.job = 0, 50_000, 100
        self.way, self.thinking, self.reports_first = way, thinking, reports_first
        super().__init__()
        self.user()

    def line(self, type, payload, **more):
        stamp = (START + timedelta(seconds=self.now)).isoformat()
        return super().line(type, payload, timestamp=stamp, **more)

    def starts(self):
        self.job += 1
        self.now += self.thinking
        if self.way == "classic":
            self.call("make")
        else:
            self.script('text(await tools.exec_command({cmd: "make"}))')
        return self._answer(0, runs=True, way="json" if self.way == "bare" else self.way)

    def polls(self, times, seconds=5, *, runs=True):
        arguments = {"session_id": self.job, "chars": ""}
        for _ in range(times):
            self.now += self.thinking
            if self.way == "classic":
                self.call(arguments, "write_stdin")
            elif self.way == "cell":
                self.call({"cell_id": str(self.job)}, "wait")
            else:
                self.script(f"text(await tools.write_stdin({json.dumps(arguments)}))")
            self._answer(seconds, runs=runs, way=self.way)
        return self

    def sees_end(self, seconds):
        return self.polls(1, seconds, runs=False)

    def reads(self):
        self.now += self.thinking
        return self.call("cat notes.md")._answer(0, runs=False, way="classic")

    def replayed(self, **scenario):
        self.now += self.thinking
        path = self.say()._pay().save()
        work = work_of(Index().record(str(path), Depth.ITEMS), 0)
        return [replay(work, Scenario(holds=on, **scenario), Rates.load()) for on in (0, 1)]

    def _pay(self):
        self.tokens += 100
        return self.report(self.tokens, cached=self.tokens - 100)

    def _answer(self, seconds, *, runs, way):
        if self.reports_first:
            self._pay()
        self.now += seconds
        if way == "classic":
            status = f"running with session ID {self.job}" if runs else "exited with code 0"
            self.result(f"Process {status}\nOutput:\ncompiling")
        elif way == "cell" and runs:
            self.result(f"Script running with cell ID {self.job}\nOutput:\n")
        elif way == "bare":
            self.printed("compiling")
        else:
            self.printed(json.dumps({"session_id": self.job} if runs else {"exit_code": 0}))
        return self if self.reports_first else self._pay()


@given(SECONDS, SECONDS)
def test_a_hold_is_bounded_and_never_outlasts_the_cache(earlier, last):
    held = hold_seconds(Wait(since_first_poll=earlier + last, since_last_poll=last))

    assert 0 <= held <= LONGEST_HOLD_SECONDS
    assert held == 0 or last + held < 300


def test_a_hold_grows_with_the_time_spent_polling():
    waits = [Wait(since_first_poll=seconds, since_last_poll=1) for seconds in (1, 5, 20, 600)]

    assert list(map(hold_seconds, waits)) == [2, 10, 30, 30]


@pytest.mark.parametrize("reports_first", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_a_job_of_52_seconds_takes_five_requests_and_no_longer(way, reports_first):
    session = Session(way, reports_first=reports_first).starts().polls(10).sees_end(2)

    before, after = session.replayed()

    assert (before.requests, after.requests) == (13, 5)
    assert (after.holds, after.held_seconds) == (2, 10 + 30)
    assert (after.added_seconds, after.working_seconds) == (0, 52)


def test_the_output_of_dropped_polls_is_still_paid_for():
    before, after = Session().starts().polls(3).sees_end(2).replayed()

    # The third and fourth requests go. What they added is still sent once, uncached.
    assert after.dropped_polls == 2
    assert before.cost - after.cost == pytest.approx((50_300 + 50_400) * 0.5e-6)


def test_a_hold_that_ends_with_its_job_costs_the_time_of_one_response():
    _, after = Session(thinking=2).starts().polls(1).sees_end(3).replayed()

    assert (after.held_seconds, after.added_seconds) == (5, 2)


@pytest.mark.parametrize("way", WAYS)
def test_the_rest_of_a_hold_is_lost_where_the_model_left_a_running_job(way):
    _, after = Session(way).starts().polls(2).reads().replayed()

    assert (after.dropped_polls, after.held_seconds, after.added_seconds) == (1, 10, 5)


def test_a_last_poll_before_leaving_is_held_too():
    _, after = Session().starts().polls(2).reads().replayed(polls_before_leaving=True)

    assert (after.dropped_polls, after.holds, after.added_seconds) == (0, 2, 10 + 30)


def test_lost_time_comes_back_where_the_model_returns_to_wait_for_the_end():
    _, after = Session().starts().polls(1).reads().polls(8).sees_end(2).replayed()

    assert after.holds
    assert after.added_seconds == 0


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_held_after_a_start_or_an_end_even_of_the_same_command(way):
    before, after = Session(way).starts().reads().starts().sees_end(3).replayed()

    assert (after.holds, after.cost) == (0, before.cost)


def test_polls_of_two_runs_of_one_command_are_not_one_wait():
    session = Session().starts().starts().polls(1)
    session.job -= 1

    _, after = session.polls(1).replayed()

    assert (after.dropped_polls, after.held_seconds) == (0, 10 + 10)


def test_a_script_that_was_left_running_is_still_collected():
    session = Session("json").starts()
    session.script(f"text(await tools.write_stdin({{session_id: {session.job}}}))")
    session._answer(10, runs=True, way="cell")
    session.call({"cell_id": str(session.job)}, "wait")._answer(5, runs=True, way="json")

    _, after = session.polls(1).sees_end(1).replayed()

    assert after.dropped_polls == 1
