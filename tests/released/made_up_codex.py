"""A Codex whose first request never changes, so that probes by two releases can be compared.

The release probed this set-up, so it is never to be edited. The model chooses the wire form.
"""

import json
import re
import sys
from http.client import HTTPConnection

ANSWERS = {
    "--version": "codex-cli 0.177.3",
    "mcp": "[]",
    "app-server": '{"configRequirements": {"requirements": null}}',
}
EXEC = """Runs a script.

Shared MCP Types:
type Answer = { text: string };

### `exec_command`
Runs a command in a shell.

## mcp__notes
Keep notes short.

### `mcp__notes__find`
Finds a note by a word in it.
"""
SKILLS = """<skills_instructions>
### Available skills
- release: Cuts a release. (file: /home/dev/skills/release/SKILL.md)
- review: Reads a change. (file: /home/dev/skills/review/SKILL.md)
</skills_instructions>"""
AGENTS_MD = """# AGENTS.md instructions for /home/dev/shop

<INSTRUCTIONS>
Run the tests before you finish.
</INSTRUCTIONS>"""


def tool(name):
    parameters = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"type": "function", "name": name, "description": "Does it.", "parameters": parameters}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "", "tools": tools}


def message(role, *texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return {"type": "message", "role": role, "content": content}


def first_request(model):
    instructions = "You help with code, and say what you did."
    opening = [
        message(
            "developer",
            "<permissions instructions>Ask before you write.</permissions instructions>",
            "Answer in English.",
            SKILLS,
            "<plugins_instructions>No plugin is on.</plugins_instructions>",
            "<multi_agent_mode>Work alone.</multi_agent_mode>",
            "<tools>\n- mcp__tickets: The team's tickets.\n</tools>",
        ),
        message("user", AGENTS_MD, "<environment_context>bash</environment_context>"),
        message("user", "."),
    ]
    if model == "gpt-5.5":
        tools = [tool("exec_command"), namespace("mcp__notes", tool("find"), tool("keep"))]
        return {"model": model, "instructions": instructions, "tools": tools, "input": opening}
    script = {"type": "custom", "name": "exec", "description": EXEC}
    tools = [namespace("functions", script, tool("wait")), namespace("clock", tool("sleep"))]
    declared = {"type": "additional_tools", "role": "developer", "tools": tools}
    return {"model": model, "input": [declared, message("developer", instructions), *opening]}


def main(arguments):
    if "exec" not in arguments:
        print(next(answer for word, answer in ANSWERS.items() if word in arguments))
        return
    line = " ".join(arguments)
    port, root = re.search(r"http://127\.0\.0\.1:(\d+)([\w/]*)", line).groups()
    body = first_request(re.search(r"--model=(\S+)", line)[1])
    connection = HTTPConnection("127.0.0.1", int(port))
    connection.request("POST", f"{root}/responses", json.dumps(body))
    connection.getresponse()


if __name__ == "__main__":
    main(sys.argv[1:])
