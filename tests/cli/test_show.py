import re
import subprocess
import sys

import msgspec
import pytest
from rich.cells import cell_len

from ctxleft import percent_of_context_window_remaining, read_session

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, agents_md, tool, words


def crowded():
    rollout = Rollout(cwd="/very/long" * 20).tools(*(tool(f"t{n}", words(300)) for n in range(9)))
    for marker in ("skills_instructions", "plugins_instructions", "permissions instructions"):
        rollout.inject(f"<{marker}> {words(900)}")
    rollout.inject(agents_md(words(900)), role="user").turn(30_000).compact_remotely()
    for n in range(12):
        rollout.user("長い質問" * 40).think().call(f"cat {'deep/' * 20}file{n}.py")
        rollout.report(32_000 + 1_500 * n, 400, 300).result(words(1_000))
    return rollout.say().report(60_000, 5).user()


@pytest.mark.parametrize("basis", ["complete", "subtotal", "constant"])
@pytest.mark.parametrize(
    ("total", "window"), [(14_900, 38_000), (31_200, 272_000), (135_200, 258_400), (99_000, 64_000)]
)
def test_the_library_the_json_and_the_screen_agree(total, window, basis):
    rollout = Rollout(window=window).tools(tool("read", words(11_000))).turn(14_000).turn(total)
    path = rollout.save()
    snapshot = read_session(path, baseline=basis)
    baseline = snapshot.reading.baseline_tokens
    percent = percent_of_context_window_remaining(total, window, baseline)
    document = run_json(path, "--baseline", basis)
    assert document == {"schema_version": 1, **msgspec.to_builtins(snapshot)}
    assert document["reading"]["percent_left"] == percent
    screen = run(path, "--baseline", basis).stdout
    free = max(0, window - max(total, baseline))
    assert re.search(rf"^{percent}% left +{free:,} of {window - baseline:,} ", screen, re.MULTILINE)
    assert f"Codex shows {percent_of_context_window_remaining(total, window, 12_000)}%" in screen


@pytest.mark.parametrize(
    "ending", [lambda r: r, Rollout.overflow, Rollout.compact], ids=["reported", "full", "estimate"]
)
@pytest.mark.parametrize("basis", ["complete", "constant"])
def test_a_crowded_session_fits_the_screen(ending, basis):
    ending(crowded()).save()
    lines = run("--baseline", basis).stdout.splitlines()
    assert len(lines) < 30
    assert max(map(cell_len, lines)) <= 80


def test_all_unfolds_every_row():
    path = crowded().save()
    assert len(set(re.findall(r"file\d+\.py", run(path).stdout))) < 12
    assert len(set(re.findall(r"file\d+\.py", run(path, "--all").stdout))) == 12


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [({}, False), ({"FORCE_COLOR": "1"}, True), ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False)],
    ids=["pipe", "terminal", "NO_COLOR"],
)
def test_colour_is_for_terminals_that_want_it(environment, coloured):
    plain = {"FORCE_COLOR": None, "NO_COLOR": None, "TTY_COMPATIBLE": None, "TERM": "xterm"}
    screen = run("--example", env=plain | environment).stdout
    assert bool(re.search(r"\x1b\[(\d+;)*3\d", screen)) == coloured
    assert environment or "\x1b" not in screen


@pytest.mark.parametrize("options", [[], ["--all"], ["--json"]])
def test_escape_codes_and_markup_in_a_session_stay_text(options):
    text = "[/b]:x:\x1b[2J\x9b\x07\u202e"
    rollout = Rollout(model=text, cwd=text, history_base={"thread_id": text}).tools(tool(text))
    result = run(rollout.turn(20_000, f"{text} {words(5_000)}").save(), *options, color=True)
    assert result.stdout.count("[/b]:x:") >= 2  # A message's odd words are masked.
    assert not set(result.stdout + result.stderr) & set("\x1b\x9b\x07\u202e")


def test_no_usage_yet_is_not_shown_as_a_percentage():
    path = Rollout().user().save()
    assert run_json(path)["reading"] is None
    assert "%" not in run(path).stdout


def test_request_n_is_the_reading_as_it_left_it():
    path = Rollout().turn(20_000).turn(30_000).turn(40_000).save()
    assert run_json(path, "--request", 2)["reading"]["used_tokens"] == 30_000


@pytest.mark.parametrize("number", [0, -1, 3])
def test_a_request_out_of_range_is_refused(number):
    assert "1 to 2" in error_of(Rollout().turn(20_000).turn(30_000).save(), "--request", number)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", None, "no such file"),
        ("", None, "folder"),
        ("a.jsonl", b"", "empty"),
        ("a.jsonl", b"Dear diary\n", "not a Codex rollout"),
        ("a.jsonl", b'{"type": "user", "payload": {}}\n', "not a Codex rollout"),
        ("a.png", bytes(range(256)), "not a Codex rollout"),
        ("a.jsonl.zst", b"not compressed", "decompress"),
    ],
    ids=["missing", "folder", "empty", "prose", "another tool's", "binary", "bad zstd"],
)
def test_a_bad_path_gets_one_line_naming_the_cause(tmp_path, name, content, cause):
    path = tmp_path / name
    if content is not None:
        path.write_bytes(content)
    assert cause in error_of(path).replace(str(path), "")


def test_warnings_go_to_stderr_and_into_the_json():
    path = Rollout().turn(20_000).line("novelty", {}).save()
    (warning,) = run_json(path)["warnings"]
    result = run(path)
    assert warning in result.stderr
    assert warning not in result.stdout


@pytest.mark.parametrize(
    "arguments",
    [["-c", "import ctxleft"], ["-m", "ctxleft", "--help"], ["-m", "ctxleft", "show", "-h"]],
)
def test_importing_and_asking_for_help_load_no_tokenizer(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "ctxleft" in imports
    assert "splintr" not in imports


@pytest.mark.parametrize(("fixed", "is_explained"), [(15_000, False), (25_000, True)])
def test_a_gap_of_one_point_to_codexs_percentage_is_explained_only_with_all(fixed, is_explained):
    path = Rollout().turn(fixed).turn(fixed + 20).save()
    assert ("assumes a fixed cost" in run("show", path).stdout) == is_explained
    assert "assumes a fixed cost" in run("show", path, "--all").stdout
