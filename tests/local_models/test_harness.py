"""The counts and refusals that these tests see are the real server's."""

import pytest

from support.model_servers import count_text
from support.replies import call_tool, say


def test_a_scripted_call_is_run_and_the_server_counts_its_result(codex, backend):
    codex.exec("Count.", call_tool("exec_command", {"cmd": "seq 200"}), say())

    (_, before), (second, after) = backend.counted
    result = count_text(backend.server_origin, second.body["input"][-1]["output"])
    assert 600 < result < after - before < result + 60


@pytest.mark.parametrize("window", [2_048])
def test_the_server_refuses_what_does_not_fit(codex, backend):
    assert codex.exec("Hello.", check=False).returncode

    assert backend.refusals[0]["n_ctx"] == 2_048
