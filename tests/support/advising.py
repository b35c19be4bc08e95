"""Sessions that give `advise` something to say, and ways to read its answer."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.accounts import Subscriber
from support.cli import run, run_json
from support.rollouts import Rollout, thread_id
from support.schema import validate


def save_sessions(count=3, *, step=5_000, days_ago=2, first=1, limits=None, **session):
    """Each has 45 turns, and grows by `step` in each."""
    at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    for number in range(first, first + count):
        rollout = Rollout(thread_id(number), **session)
        for turn in range(45):
            size = 10_000 + turn * step
            rollout.turn(size, cached=size - step - 5 if turn else 0)
            rollout.lines[-1]["payload"]["rate_limits"] = limits
        for line in rollout.lines:
            line["timestamp"] = at
        rollout.save()


def at_home(name):
    path = Path(os.environ["CODEX_HOME"], name)
    path.parent.mkdir(exist_ok=True)
    return path


def advised(*arguments):
    document = run_json("advise", *arguments)
    validate(document, "AdviseDocument")
    return {each["name"]: each for each in document["advice"]}


def screen(*arguments):
    return " ".join(run("advise", *arguments).stdout.split())


def verdicts(*arguments):
    document = run_json("advise", *arguments)
    validate(document, "AdviseDocument")
    return {each["name"]: each for each in document["advice"] + document["passed_over"]}


def save_waiting(count=3, *, first=1, start=None, seconds=5, **meta):
    """In each, the model polls a command for 200 seconds."""
    running = "Wall time: 5.0 seconds\nProcess running with session ID 7\nOutput:\n"
    for number in range(first, first + count):
        session = Subscriber(number, start or datetime.now(UTC) - timedelta(days=1), **meta)
        session.user().call("make").report(50_000)
        for poll in range(1, 200 // seconds + 1):
            session.at(poll * seconds / 60).result(running)
            session.call({"session_id": 7}, "write_stdin").report(50_000 + poll, cached=50_000)
        session.at((200 + seconds) / 60).result("Process exited with code 0\nOutput:\n")
        session.say().report(50_100, cached=50_000).save()


def project(path, setting, trust="trusted"):
    (path / ".codex").mkdir(parents=True)
    (path / ".codex" / "config.toml").write_text(setting)
    with at_home("config.toml").open("a") as config:
        config.write(f"[projects.'{path}']\ntrust_level = '{trust}'\n")
    return str(path)
