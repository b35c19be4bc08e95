import multiprocessing
import os
import random
import shlex
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from pathlib import Path

import msgspec
import pytest

from ctxleft import CtxleftError, read_session
from ctxleft.codex.catalog import read_meta
from ctxleft.index import parallel
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.index.session import Session, read_first_request
from ctxleft.naming.quoting import title_words

from support.cli import error_of, run, run_json
from support.compression import zstd
from support.rollouts import Rollout, message, words
from support.shared_data import shared_files


def thread(number, days_ago=0, **meta):
    """Its first request's fixed cost is its total less 10."""
    rollout = Rollout(f"01a00000-{number:04}-7000-8000-000000000000", **meta)
    stamp = (datetime.now(UTC) - timedelta(days=days_ago, minutes=100 - number)).isoformat()
    save = rollout.save

    def stamped(*arguments, **options):
        rollout.lines = [line | {"timestamp": stamp} for line in rollout.lines]
        return save(*arguments, **options)

    rollout.save = stamped
    return rollout


def listed(*options, field="id"):
    rows = run_json("sessions", *options)["sessions"]
    return [int(row["id"][9:13]) if field == "id" else row[field] for row in rows]


def test_a_row():
    thread(1, model="gpt-5.6").turn(31_210).user().say().report(135_195, 5).save()
    (row,) = run_json("sessions", "--all")["sessions"]
    assert (row["first_fixed_tokens"], row["used_tokens"]) == (31_200, 135_200)
    assert (row["model"], row["window"], row["percent_left"]) == ("gpt-5.6", 258_400, 54)
    screen = run("sessions", "--all").stdout.splitlines()
    assert "fixed cost that a session began with" in screen[0]
    assert screen[2].split()[-6:] == [
        "Hello",
        "gpt-5.6",
        "31,200",
        f"${row['cost_usd']:.2f}",
        "135,200",
        "54%",
    ]


@pytest.mark.parametrize(
    "uncounted",
    [lambda r: r.estimate(21_300), lambda r: r.report(0, 20)],
    ids=["only a total", "only the output"],
)
def test_a_request_without_an_input_count_has_no_price_as_in_usage(uncounted):
    uncounted(thread(1).user(words(20_000)).say()).save()
    (row,) = run_json("sessions", "--all")["sessions"]
    totals = run_json("usage")["totals"]
    for each in row, totals:
        assert (each["cost_usd"], each["unpriced_requests"]) == (None, 1)
    assert "no price" in run("sessions", "--all").stdout
    assert "%" not in run("usage").stdout and "largest share" not in run("usage", "-o", "-").stdout
    assert " 0 in" not in run("usage", "--by", "day").stdout


def test_instructions_that_sessions_share_are_counted_once(monkeypatch):
    counted, shared = [], words(400)
    monkeypatch.setattr("ctxleft.index.session.count_tokens", lambda t: counted.append(t) or 1)
    for number in 1, 2:
        path = thread(number).item(message("developer", shared)).turn(20_000).save()
        assert read_first_request(path)
    assert counted.count(shared) == 1


def test_which_threads_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    here = {"cwd": str(tmp_path)}
    thread(1, days_ago=9, **here).turn(20_000).save(folder="archived_sessions")
    plain = thread(2, **here).turn(20_000).save()
    Path(f"{plain}.zst").write_bytes(zstd.compress(plain.read_bytes()))
    plain.unlink()
    thread(3).turn(20_000).save()
    thread(4, source={"subagent": "review"}, **here).turn(20_000).save()
    assert listed() == [2, 1]
    assert listed(field="used_tokens") == [20_000, 20_000]
    assert listed("--all") == [3, 2, 1]
    assert listed("--subagents") == [4, 2, 1]
    assert listed("--all", "--since", "7d") == [3, 2]
    assert listed("--all", "--limit", 1) == [3]


def test_a_reverted_thread_is_there_once_as_the_revert_left_it():
    first = thread(1).turn(20_000)
    base = {"thread_id": first.id, "end_byte_offset": first.save().stat().st_size}
    first.turn(90_000).save()
    thread(1, history_base=base).save("_01a00000-0009-7000-8000-000000000000")
    assert listed("--all", field="used_tokens") == [20_000]


def test_an_estimate_and_an_overflow_read_as_such():
    thread(1).turn(30_010).compact(message("user", "Hello")).estimate(110_560).save()
    thread(2).turn(30_010).turn(250_000).overflow().save()
    assert listed("--all", field="percent_left") == [0, 100]
    assert "~100%" in run("sessions", "--all").stdout


def test_a_step_in_the_fixed_cost_comes_with_the_diff_that_explains_it():
    thread(1, cli_version="0.130.0").turn(14_010).save()
    thread(2, cli_version="0.130.0").turn(14_100).save()
    thread(3, instructions=words(2_996), model="gpt-5.6").turn(20_100).save()
    thread(4, cwd="/another/project").turn(40_000).save()
    screen = run("sessions", "--all").stdout
    *_, step, sides, command = screen.splitlines()
    assert step.split()[:2] == ["+6,000", "shop,"]
    assert sides.strip() == "Codex 0.130.0 → 0.177.3, gpt-5.5 → gpt-5.6"
    assert "grew by 6,000" in run(*shlex.split(command)[1:]).stdout


def test_a_step_that_names_no_change_is_kept_for_all_and_json(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    thread(1, cwd=str(tmp_path)).turn(14_010).save()
    thread(2, cwd=str(tmp_path)).turn(20_010).save()
    assert "+6,000" not in run("sessions").stdout
    assert "same Codex and model" in run("sessions", "--all").stdout
    assert [step["tokens"] for step in run_json("sessions")["steps"]] == [6_000]


def test_one_bad_file_costs_one_warning():
    thread(1).turn(20_000).save()
    thread(2).save().write_text("not a rollout\n")
    for _ in ("read", "remembered"):
        result = run_json("sessions", "--all")
        assert (len(result["sessions"]), result["warning_codes"]) == (1, ["rollout_unreadable"])


def test_the_conversation_is_not_counted(monkeypatch):
    rollout, counted = thread(1).turn(20_000), []
    for total in range(21_000, 31_000, 1_000):
        rollout.call("ls").report(total, 9).result("a long listing")
    rollout.say().report(119_995, 5).save()
    monkeypatch.setattr("ctxleft.index.session.count_tokens", lambda t: counted.append(t) or 1)
    assert listed("--all", field="used_tokens") == [120_000]
    assert "Hello" in counted and "a long listing" not in counted


def test_with_nothing_to_list_it_says_where_it_looked():
    assert os.environ["CODEX_HOME"] in run("sessions").stderr
    assert "--all" not in run("sessions").stderr
    thread(1, cwd="/elsewhere").user("Hi").say().report(20_000).save()
    assert "--all lists every one" in run("sessions").stderr
    assert "not a span" in error_of("sessions", "--since", "lately")


def assert_agrees_with_show(path):
    row = Index().fold(str(path), Depth.FIXED_COST).record.heading
    whole, first = read_session(path), read_first_request(path)
    assert row.session == whole.session
    is_known = first and first.reading.baseline_basis == "complete"
    fixed = row.first_request and row.first_request.fixed_tokens
    assert fixed == (first.reading.baseline_tokens if is_known else None)
    for field in ("used_tokens", "used_basis", "window", "baseline_tokens", "percent_left"):
        assert getattr(row.reading, field, None) == getattr(whole.reading, field, None)


@pytest.mark.parametrize("path", shared_files("**/rollout-*"))
def test_a_row_agrees_with_show_wherever_the_file_is_cut(path, tmp_path):
    if "before-the-envelope" in path.parts or not path.stat().st_size:
        with pytest.raises(CtxleftError, match=r"too old|empty"):
            read_session(path)
        return
    assert_agrees_with_show(path)
    if path.suffix == ".zst" or read_meta(path).history_base:
        return
    lines = path.read_bytes().splitlines(keepends=True)
    cuts = int(os.environ.get("CTXLEFT_TEST_CUTS", "2"))
    for cut in random.Random(0).sample(range(1, len(lines)), min(cuts, len(lines) - 1)):
        (tmp_path / path.name).write_bytes(b"".join(lines[:cut]))
        assert_agrees_with_show(tmp_path / path.name)


def test_a_row_agrees_with_show_at_every_line_of_an_eventful_session():
    rollout = thread(1).turn(30_010)
    for total in range(40_000, 100_000, 10_000):
        rollout.turn(total)
    rollout.compact(message("user", "Hello")).estimate(9_000).turn(33_000).turn(34_000)
    rollout.user(model="gpt-5.6").say().report(60_000, 5).turn(250_000).overflow()
    path = rollout.save()
    lines = [msgspec.json.encode(line) + b"\n" for line in rollout.lines]
    for cut in range(1, len(lines) + 1):
        path.write_bytes(b"".join(lines[:cut]))
        assert_agrees_with_show(path)


def test_each_file_in_a_chain_of_forks_is_read_a_few_times(monkeypatch):
    base = None
    for number in range(40):
        rollout = thread(number, history_base=base).turn(20_000 + number)
        base = {"thread_id": rollout.id, "end_byte_offset": rollout.save().stat().st_size}
    opened, open_file = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *a, **k: opened.append(1) or open_file(*a, **k))
    assert listed("--all", field="used_tokens") == list(range(20_039, 19_999, -1))
    assert len(opened) < 40 * 9


def test_a_fork_started_when_it_was_forked():
    parent = thread(1, days_ago=3).turn(20_000)
    base = {"thread_id": parent.id, "end_byte_offset": parent.save().stat().st_size}
    fork = thread(2, history_base=base, forked_from_id=parent.id).turn(25_000)
    fork.save()
    started = [each.lines[0]["timestamp"] for each in (fork, parent)]
    assert listed("--all", field="started_at") == started
    assert listed("--all", field="first_fixed_tokens") == [19_990, 19_990]
    parent.save().unlink()
    assert listed("--all", field="first_fixed_tokens") == [None]


@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
@pytest.mark.parametrize(
    "arguments",
    [["sessions", "--all"], ["usage", "--since", "2020-01-01", "--until", "2100-01-01"]],
    ids=lambda arguments: arguments[0],
)
def test_many_files_are_read_by_several_processes_to_the_same_result(
    arguments, start_method, monkeypatch, tmp_path
):
    """macOS, Windows and Python 3.14 do not fork, so there the work has to pickle."""
    for number in range(6):
        thread(number).turn(20_000 + number).save()
    thread(7).save().write_text("not a rollout\n")
    alone = run_json(*arguments)
    monkeypatch.setenv("CTXLEFT_HOME", str(tmp_path))
    if start_method == "forkserver":  # One from an earlier test would have that test's home.
        import_module("multiprocessing.forkserver")._forkserver._stop()
    pool = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context(start_method))
    monkeypatch.setattr(parallel, "ProcessPoolExecutor", pool)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_BATCH_BYTES", 1)
    here, write = os.getpid(), Session.write_record
    # A worker that crashed would leave its rollouts to this process.
    monkeypatch.setattr(
        Session, "write_record", lambda *a: write(*a) if os.getpid() != here else 1 / 0
    )

    assert run_json(*arguments) == alone


@pytest.mark.parametrize(
    "arguments", [["sessions", "--all"], ["usage", "--by", "session", "--since", "2020-01-01"]]
)
def test_ids_of_one_millisecond_are_only_as_long_as_tells_them_apart(arguments):
    for ending in ("7a00", "7b00"):
        rollout = Rollout(f"01a00000-0001-{ending}-8000-000000000000")
        rollout.user("Mend the garden gate").say().report(20_000).save()

    screen = run(*arguments, env={"COLUMNS": "80"}).stdout

    for short in ("01a00000-0001-7a", "01a00000-0001-7b"):
        (row,) = (line for line in screen.splitlines() if line.startswith(f"{short} "))
        assert "Mend the garden gate" in row
        assert run_json("show", short)["session"]["id"].startswith(short)


@pytest.mark.parametrize("address", ["a.org", "a.org/issues/7"])
@pytest.mark.parametrize("text", ["https://{}", "this"])
def test_a_markdown_link_in_a_title_is_its_address_once(text, address):
    assert title_words(f"[{text.format(address)}](https://{address}) fails") == f"{address} fails"
