"""MCP servers for Codex's config: `codex.configure(mcp_servers=real_servers(codex))`."""

import sys
from pathlib import Path

from support.tools import NODE_MODULES, require_from_npm, require_program

SCRIPTED_SERVER = Path(__file__).with_name("scripted_mcp_server.py")


def real_servers(codex):
    return {"memory": memory_server(codex), "filesystem": filesystem_server(codex)}


def memory_server(codex):
    return _from_npm("memory") | {"env": {"MEMORY_FILE_PATH": str(codex.home / "memory.jsonl")}}


def filesystem_server(codex):
    return _from_npm("filesystem", str(codex.project))


def server_with_tools(count):
    """Small tools named tool_0, tool_1 and so on. It starts far sooner than a real one."""
    return {"command": sys.executable, "args": ["-I", "-S", str(SCRIPTED_SERVER), str(count)]}


def hanging_server(pid_file):
    """It writes its process id, then neither answers nor ends when it is asked to."""
    arguments = ["-I", "-S", str(SCRIPTED_SERVER), "hang", str(pid_file)]
    return {"command": sys.executable, "args": arguments}


def _from_npm(name, *arguments):
    script = NODE_MODULES / "@modelcontextprotocol" / f"server-{name}" / "dist" / "index.js"
    script = require_from_npm(script if script.exists() else None, f"server-{name}")
    return {"command": str(require_program("node")), "args": [str(script), *arguments]}
