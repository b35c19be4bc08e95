"""The notices that real Codex's rollouts call for."""

from ctxleft.live.notices import new_notices

from support.mcp_servers import server_with_tools
from support.replies import say


def notices(user):
    [path] = user.codex.rollouts()
    return new_notices(path)


def test_a_large_result_in_a_small_window(user):
    user.codex.configure(model_context_window=60_000)
    (user.codex.project / "build.log").write_text("the linker failed again\n" * 1_200)
    user.says("Hello", say())
    assert notices(user) == []

    user.says("Read the log", user.command("cat build.log"), say())

    [line] = notices(user)
    assert line.startswith("One result, read build.log, took 1")
    assert notices(user) == []


def test_a_server_that_joins_a_resumed_session(user):
    user.says("Hello", say())
    assert notices(user) == []
    user.quits()
    server = server_with_tools(150) | {"required": True, "omit_tools_from": ["deferred"]}
    user.codex.configure(mcp_servers={"tracker": server})

    user.says("Go on", say())

    [line] = notices(user)
    print(line)
    assert ("MCP server tracker" if user.in_code_mode else "likely new tools") in line
