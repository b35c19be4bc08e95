"""A page is passed on, so it holds no words of a message. The terminal is the user's own."""

import json
from datetime import UTC, datetime

import pytest

from ctxleft.codex.home import codex_home

from support.cli import error_of, run, run_json
from support.rollouts import THREAD, Rollout, message, thread_id, words

SECRET = "my login for staging is okapi sunrise and it expires soon"


@pytest.fixture(params=["report", "usage"])
def page_of(request):
    def page(rollout, *options):
        path = rollout.save()
        which = [path] if request.param == "report" else ["--since", "2026-01-01"]
        return run(request.param, *which, "-o", "-", *options).stdout

    return page


def name_it(name, id=THREAD):
    naming = {"id": id, "thread_name": name, "updated_at": "2026-01-05T10:00:01.123456789Z"}
    codex_home().mkdir(parents=True, exist_ok=True)
    (codex_home() / "session_index.jsonl").write_text(json.dumps(naming) + "\n")


def test_messages_are_quoted_only_on_request(page_of):
    rollout = Rollout().turn(20_000, SECRET).turn(29_000, f"okapi {words(9_000)}")
    rollout.turn(29_100, "An okapi, rolled back").roll_back().user("okapi again")
    rollout.compact_remotely(message("user", SECRET)).turn(21_000).user("A waiting okapi")
    assert "okapi" not in page_of(rollout)
    assert "staging is okapi" in page_of(rollout, "--messages")


def test_a_session_goes_by_its_project_branch_time_and_name(page_of):
    name_it("Rotate the logins")
    page = page_of(Rollout(git={"branch": "fix/<tax>"}).turn(20_000, SECRET))
    start = datetime(2026, 1, 5, 10, tzinfo=UTC).astimezone()
    for fact in ("shop", "branch fix/", f"{start:%Y-%m-%d %H:%M}", "Rotate the logins"):
        assert fact in page
    assert "<tax>" not in page and ("&lt;tax&gt;" in page or r"\u003ctax>" in page)


def test_an_anonymous_page_has_no_branch_or_name(page_of):
    name_it("Feed the zebra")
    assert "zebra" not in page_of(Rollout(git={"branch": "zebra"}).turn(20_000), "--anonymous")


@pytest.mark.parametrize(
    "name", [SECRET, SECRET[:36], "My login for  staging is okapi…", f"{SECRET} (2)", SECRET[9:]]
)
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_name_that_copies_a_message_is_left_out(page_of, name, earlier):
    name_it(name)
    rollout = Rollout().turn(19_000) if earlier else Rollout()
    assert "okapi" not in page_of(rollout.turn(20_000, SECRET))


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("[see](https://a.example/b) okapi", "see okapi"),
        ("see <https://a.example/b> okapi is the word for it", "see okapi is the word for it now"),
    ],
)
def test_a_name_that_lacks_part_of_its_message_is_left_out(page_of, typed, name):
    name_it(name)
    assert "okapi" not in page_of(Rollout().turn(20_000, typed))


def test_a_name_that_copies_a_request_for_a_review_is_left_out(page_of):
    name_it("log in with okapi")
    rollout, review = (
        Rollout(),
        {"type": "EnteredReviewMode", "user_facing_hint": "log in with okapi"},
    )
    rollout.event("item_completed", item=review)
    assert "okapi" not in page_of(rollout.turn(20_000, "carry on"))


def test_a_fork_s_name_may_copy_its_parent_s_message(page_of):
    parent = Rollout().turn(20_000, SECRET)
    parent.save()
    name_it(SECRET[:36], thread_id(2))
    assert "okapi" not in page_of(parent.continued(thread_id(2)).turn(21_000))


def test_a_narrow_list_keeps_the_end_of_a_link():
    Rollout().turn(20_000, "investigate https://example.com/acme/web-shop/discussions/10482").save()
    assert "/10482" in run("sessions", "--all").stdout


def test_options_that_make_no_sense():
    for command in ("report", "usage"):
        assert "not both" in error_of(command, "--example", "-o", "-", "--messages", "--anonymous")
    assert "--messages is only for the page" in error_of("usage", "--messages")


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        (
            "investigate https://example.com/acme/web-shop/discussions/10482#top",
            "investigate example.com/acme/web-shop/discussions/10482",
        ),
        ("see (https://me:pw@example.com/a?key=b).", "see example.com/a"),
        ("post https://example.com/hooks/x9Kq2LmZ7pRt4Vb8 now", "post example.com/hooks/… now"),
        ("password: https://example.com/a", "password: …"),
    ],
)
def test_a_title_in_the_terminal_keeps_a_link_s_host_and_path(typed, title):
    Rollout().turn(20_000, typed).save()
    assert run_json("sessions", "--all")["sessions"][0]["title"] == title
