"""An MCP server on standard input and output. Arguments: a number of tools, or `hang PID_FILE`."""

import json
import os
import signal
import sys
import time
from pathlib import Path


def result_of(request):
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }
    schema = {"type": "object", "properties": {"key": {"type": "string"}}}
    tools = [
        {"name": f"tool_{n}", "description": f"Looks in drawer {n}.", "inputSchema": schema}
        for n in range(int(sys.argv[1]))
    ]
    return {"tools": tools} if request["method"] == "tools/list" else {}


if __name__ == "__main__":
    if sys.argv[1] == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path(sys.argv[2]).write_text(str(os.getpid()))
        time.sleep(120)
        sys.exit()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = {"jsonrpc": "2.0", "id": request["id"], "result": result_of(request)}
            print(json.dumps(answer), flush=True)
