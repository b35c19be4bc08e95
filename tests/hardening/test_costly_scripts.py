"""A code-mode script costs little time and memory, whatever it holds."""

import json
import random
import subprocess
import sys

import pytest

from ctxleft.naming import javascript

from support.rollouts import Rollout

pytestmark = [
    pytest.mark.starts_program,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits"),
]

# The kernel ends the process at the first script that passes a second of processor time, or at
# 200 MB. Each script is named and written out, as `show` and `explain --part` do it.
_CAPPED_READER = """
import json, resource, signal, sys
from ctxleft.naming.written import as_written
resource.setrlimit(resource.RLIMIT_DATA, (200_000_000,) * 2)
for line in sys.stdin:
    print(line[:200], flush=True)
    call = {"type": "custom_tool_call", "name": "exec", "input": json.loads(line)}
    signal.setitimer(signal.ITIMER_PROF, 1)
    as_written([call], [], "/shop")
"""


def chain(first, step, times, last=""):
    """Each constant is made from the one before, which `step` and `last` call `$$`."""
    steps = (f"const v{n + 1}={step.replace('$$', f'v{n}')};" for n in range(times))
    return f"const v0={first};{''.join(steps)}{last.replace('$$', f'v{times}')}"


def looped(body, before="", rounds=900):
    return f"{before};for(const i of [{'1,' * rounds}]){{{body}}}"


LONG_TEXT = chain('"\U0001f600"', "$$+$$", 18, "const s=$$")
COSTLY = {
    "unclosed patterns": "/[" * 50_000,
    "fewer unclosed patterns": "/[" * 14_999,
    "doubled strings": LONG_TEXT + "".join(f";const c{n}=s+{n}" for n in range(1_500)),
    "errors that are slow to recover from": "=>;!}" * 800,
    "unclosed lists": "[a," * 83_000,
    "fewer unclosed lists": "[a," * 14_999,
    "doubled lists": chain("[1]", "[$$,$$]", 60, "tools.f($$)"),
    "nested lists": chain("[1]", "[$$]", 1_100, "tools.f($$)"),
    "a list in itself": "const a=[];a.push(a);tools.f(a)",
    "a list filled after its call": "const a=[];tools.f(a);a.push(a)",
    "copied lists": looped("k.push(a.entries())", f"const k=[],a=[{'1,' * 1_500}]", 300),
    "a long string in a loop": looped(f'k.push("\U0001f600{"x" * 200_000}")', "const k=[]"),
    "comments in a loop": looped("/**/" * 7_000),
    "escapes in a loop": looped("`" + "\\n" * 25_000 + "`"),
    "long commands": chain('"ls a;"', "$$+$$", 11, "const s=$$;")
    + "".join(f"tools.exec_command({{cmd:{n}+s}});" for n in range(400)),
}
SCRAPS = [
    *"/[](){}<>`'\"\\,;:?.*+=!#@\n a1é",
    *("${", "=>", "/*", "*/", "//", "<a ", "</", "...", "async ", "class ", "if(a)", "let ", "f("),
]
STEPS = [
    *("$$+$$", "`${$$}${$$}`", "[$$,$$]", "{a:$$,b:$$}", "{...$$,$$}", "[$$,$$].join($$)"),
    *("$$.entries()", "$$.map(x=>$$)", "$$.push($$)", "tools.f($$)", "x=>$$($$(x))", "$$($$)"),
    *("tools.exec_command({cmd:$$})", "text($$)"),
]


def random_script(seed):
    pick = random.Random(seed)
    if seed % 2:
        size = pick.choice([500, 5_000, 15_000, 120_000])
        units = ("".join(pick.choices(SCRAPS, k=pick.randint(1, 4))) for _ in range(2))
        return "".join(unit * min(size // len(unit), pick.choice([9_999, size])) for unit in units)
    step = pick.choice(STEPS).replace("$$", f"({pick.choice(STEPS)})", pick.randint(0, 1))
    first = pick.choice(['"ls a;"', '"\U0001f600"', "1", "[1,2]", "x=>x"])
    script = chain(first, step, pick.choice([12, 18, 40, 600]), pick.choice(STEPS))
    return looped(script, rounds=200) if pick.random() < 0.3 else script


def assert_cheap(scripts):
    lines = "".join(json.dumps(script) + "\n" for script in scripts)
    command = [sys.executable, "-c", _CAPPED_READER]
    result = subprocess.run(command, input=lines, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout[-200:], result.stderr[-500:])


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_script_is_given_up(name):
    assert_cheap([COSTLY[name]])


def test_random_scripts_are_cheap():
    assert_cheap(map(random_script, range(60)))


def test_the_steps_may_run_out_in_the_middle_of_a_character(monkeypatch):
    for steps in range(1, 600, 40):
        monkeypatch.setattr(javascript, "_MAX_PARSER_STEPS", steps)
        assert javascript.parse("語" * 5_000) is None


def test_a_long_script_with_one_syntax_error_is_still_parsed():
    assert javascript.parse("f(1);" * 500 + "g(;").has_error


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (COSTLY["unclosed patterns"], "exec"),
        (COSTLY["doubled strings"], "exec"),
        ("const a=" + json.dumps("A line of the text\n" * 10_000), "git status"),
    ],
    ids=["unclosed patterns", "doubled strings", "merely long"],
)
def test_only_a_costly_script_is_left_unnamed(script, name):
    source = script + ';text(await tools.exec_command({cmd:"git status"}))'
    call = {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": source}
    parts = Rollout().turn(20_000).item(call).report(20_010, 150_000).read().parts
    assert {part.name for part in parts if part.category == "tool_calls"} == {name}
