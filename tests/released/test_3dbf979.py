"""What the release 3dbf979 wrote, and the settings that it read, still work.

The samples are never to be made again or edited. `config-before.toml` is the config from which
each command started. Only the paths of the program and of the home directory were changed.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from ctxleft.codex.config import config_path
from ctxleft.setup.applied import record_path
from ctxleft.setup.install import receipt_path
from ctxleft.store.files import data_directory

from support.app_server import AppServerClient, trust_hooks
from support.cli import CTXLEFT, run, run_json
from support.replies import say
from support.rollouts import Rollout, thread_id, words

SAMPLES = Path(__file__).parent / "3dbf979"


def place(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SAMPLES / name, path)


def is_as(name, path):
    return path.read_bytes() == (SAMPLES / name).read_bytes()


@pytest.mark.parametrize("order", [list, reversed])
def test_the_record_of_applied_changes_puts_the_config_back(order):
    place("config-applied.toml", config_path())
    place("applied.json", record_path())
    here = json.dumps(str(config_path().resolve()))
    record = record_path().read_text(encoding="utf-8")
    record_path().write_text(record.replace('"/home/dev/.codex/config.toml"', here), "utf-8")

    changes = [("trim", "web-search"), ("trim", "skill:wordy"), ("advise", "compact-after-turn")]
    for command, name in order(changes):
        run(command, "--undo", name, "--yes")

    assert is_as("config-before.toml", config_path())


def test_hooks_in_the_config_are_uninstalled():
    place("config-with-hooks.toml", config_path())
    place("install.json", receipt_path(config_path()))
    run("uninstall", "--yes")
    assert is_as("config-before.toml", config_path())


def test_hooks_beside_the_users_own_are_uninstalled():
    hooks_json = config_path().with_name("hooks.json")
    place("config-beside-hooks.toml", config_path())
    place("hooks-installed.json", hooks_json)
    place("install.json", receipt_path(config_path()))
    run("uninstall", "--yes")
    assert is_as("config-before.toml", config_path())
    assert is_as("hooks-before.json", hooks_json)


def test_installed_hooks_still_answer_in_codex(codex):
    place("hooks-installed.json", codex.codex_home / "hooks.json")
    installed = tomllib.loads((SAMPLES / "config-beside-hooks.toml").read_text(encoding="utf-8"))
    server = installed["mcp_servers"]["ctxleft"]
    server |= {"command": CTXLEFT[0], "args": [*CTXLEFT[1:], *server["args"]]}
    codex.configure(**installed)
    trust_hooks(codex)

    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.open_thread()
        client.turn(say(total=31_200))
        for _ in range(20):  # On a busy machine the screen is late, and must be asked for again.
            client.turn(text="ctxleft")
            runs = [
                m["params"]["run"] for m in client.messages if m.get("method") == "hook/completed"
            ]
            if "same words again" not in runs[-1]["entries"][0]["text"]:
                break

    assert [run["status"] for run in runs[:4]] == ["completed"] * 3 + ["blocked"]
    assert "of working room" in runs[-1]["entries"][0]["text"]


@pytest.mark.parametrize(
    ("model", "tier", "size", "dollars"),
    [
        ("gpt-5.5", None, 100_000, 0.144),
        ("our-deployment", None, 100_000, 0.144),
        ("gpt-5.5", "priority", 100_000, 0.36),
        ("gpt-5.5", None, 300_000, 1.86),
        ("qwen3", None, 100_000, 0.102),
    ],
)
def test_the_users_rates_give_the_same_cost(model, tier, size, dollars):
    place("rates.toml", data_directory() / "rates.toml")
    rollout = Rollout(model=model, window=400_000)
    rollout.event("thread_settings_applied", thread_settings={"service_tier": tier})
    rollout.user().say().report(size, 1_000, cached=80_000)
    rollout.lines[-1]["payload"]["info"]["last_token_usage"]["cache_write_input_tokens"] = 8_000

    (request,) = run_json("timeline", rollout.save())["requests"]

    assert request["cost_usd"] == pytest.approx(dollars)


def test_the_users_choice_of_notices_holds():
    def notices(number):
        rollout = Rollout(thread_id(number), window=100_000).user().call("cat build.log")
        rollout.report(86_000, 20, cached=86_000).result(words(9_000))
        path = rollout.say().report(95_030, 5, cached=86_000).save()
        return run("notices", path).stdout.splitlines()

    compaction, large_result = notices(1)
    assert "Compaction" in compaction and "build.log" in large_result
    place("notices.toml", data_directory() / "notices.toml")
    assert notices(2) == [compaction]
