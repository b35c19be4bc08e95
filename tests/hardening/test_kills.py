"""A kill at any moment damages nothing. The proxy's test is in cli/test_run.py."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from itertools import count

import pytest
import tomli

from ctxleft.codex.config import config_path
from ctxleft.live.mcp_server import URI

from support.cli import CTXLEFT, run
from support.rollouts import THREAD, Rollout

pytestmark = [
    pytest.mark.starts_program,
    pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL and a #! line"),
]

CONFIG = b'# Mine\nmodel = "gpt-5.5"\n\n[features]\ntui_extensions_statusline = false\n'
# Timed kills would seldom land within a write, so this dies at the Nth step that touches a file.
DIE_AT_STEP = """
import os, signal, sys
from ctxleft.cli import main

steps_left = int(sys.argv.pop(1))

def step(event, arguments):
    global steps_left
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write or event in ("os.rename", "os.chmod", "os.remove"):
        steps_left -= 1
        if not steps_left:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(step)
main()
"""


def test_install_killed_at_each_step_leaves_a_whole_config_that_uninstall_restores(tmp_path):
    codex = tmp_path / "codex"
    codex.write_text("#!/bin/sh\necho codex-cli 0.177.3")
    codex.chmod(0o700)
    config_path().parent.mkdir()
    config_path().write_bytes(CONFIG)
    left_by_kills = set()
    for step in count(1):
        command = [sys.executable, "-B", "-c", DIE_AT_STEP, str(step), "install", "--yes"]
        status = subprocess.run([*command, "--codex", codex], capture_output=True).returncode
        content = config_path().read_bytes()
        run("uninstall", "--yes")
        assert config_path().read_bytes() == CONFIG
        if status != -signal.SIGKILL:
            break
        left_by_kills.add(content)
    assert status == 0
    assert left_by_kills == {CONFIG, content} and content != CONFIG


# Writing in place raises no audit event, but each of its steps ends in a sync.
DIE_AT_SYNC = """
import os, signal, sys
from pathlib import Path
from ctxleft.setup.rewrite import rewrite_file

syncs = iter(range(int(sys.argv[1]), -1, -1))
os.fsync = lambda _: next(syncs) or os.kill(os.getpid(), signal.SIGKILL)
rewrite_file(Path(sys.argv[2]), sys.argv[3].encode())
"""


@pytest.mark.parametrize("new", ["x = 1", CONFIG.decode() + "\n[tui]\nx = 1\n"])
def test_a_config_with_a_hard_link_says_the_old_or_the_new_after_each_step(tmp_path, new):
    path = tmp_path / "config.toml"
    path.touch()
    (tmp_path / "link").hardlink_to(path)
    left = []
    for step in count():
        path.write_bytes(CONFIG)
        status = subprocess.run(
            [sys.executable, "-c", DIE_AT_SYNC, str(step), path, new]
        ).returncode
        left.append(tomli.loads(path.read_text()))
        if status != -signal.SIGKILL:
            break
    assert left == [tomli.loads(CONFIG.decode()), *[tomli.loads(new)] * 3]
    assert path.read_text() == new


def test_the_footer_killed_while_it_reads_has_written_only_to_the_cache(scratch_home):
    Rollout().turn(31_200).save()
    config_path().write_bytes(CONFIG)
    state = {"com.openai/codex-statusline-state": {"thread": {"id": THREAD}}}
    poll = {"id": 1, "method": "resources/read", "params": {"uri": URI, "_meta": state}}

    def files():
        outside = (path for path in scratch_home.rglob("*") if "cache" not in path.parts)
        return {path: path.read_bytes() for path in outside if path.is_file()}

    before, moments = files(), random.Random(0)
    for replies_first in (0, 0, 1, 2):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([*CTXLEFT, "statusline"], **pipes) as footer:
            footer.stdin.write((json.dumps(poll) + "\n").encode() * 100)
            for _ in range(replies_first):
                assert b"contents" in footer.stdout.readline()
            time.sleep(moments.uniform(0, 0.4))
            footer.kill()
    assert files() == before
