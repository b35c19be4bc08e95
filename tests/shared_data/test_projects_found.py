"""Homes in which one project could pass for several."""

import pytest

from support.cli import run_json
from support.shared_data import shared_files


def requests_by_project():
    period = "--since", "2026-12-01", "--until", "2026-12-30"
    usage = run_json("usage", *period, "--by", "project")
    return {usage["project_names"][group["key"]]: group["requests"] for group in usage["groups"]}


@pytest.mark.parametrize("folder", shared_files("faults/usage"))
@pytest.mark.parametrize(
    ("homes", "requests"),
    [
        (["worktrees"], {"shop": 3}),
        (["path-case"], {"Shop": 2, "Till": 2}),
        (["two-homes/work", "two-homes/own"], {"shop": 2}),
    ],
)
def test_each_project_is_one_group(folder, homes, requests, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", ",".join(str(folder / home) for home in homes))
    assert requests_by_project() == requests
