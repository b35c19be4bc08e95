"""A switch is a setting of Codex's config that lowers the fixed cost, as of 0.177.3.

Three settings that save tokens are absent on purpose, as they keep the agent safe or on course:
`include_permissions_instructions`, `include_environment_context` and `project_doc_max_bytes`.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

import msgspec
import tomli

from ctxleft.codex.config import Table
from ctxleft.codex.rollout.uses import server_use, skill_use
from ctxleft.codex.statusline import SERVER_NAME
from ctxleft.setup.toml_edit import (
    Edits,
    Key,
    assignment,
    dotted,
    edited,
    literal,
    table_lines,
    value_at,
)
from ctxleft.tokens.pieces import list_of, object_of

WINDOW_SWITCH = "context-window"
"""`trim --apply` tells Codex a local server's window under this name."""
_SKILL_RULES = ("skills", "config")


class Switch(msgspec.Struct, frozen=True):
    name: str
    gives_up: str
    key: Key
    value: object = False
    sign: str = ""
    """A request holds this pattern whenever the switch could save something."""
    use: str = ""
    """A use in a rollout matches this pattern, or is of the switch's servers and skills."""
    toml: str = ""
    instead_of: str = ""
    """The harsher switch of this name is not advised where this one saves as much."""

    def to_paste(self) -> str:
        table = f"[{dotted(self.key[:-1])}]\n" if self.key[:-1] else "# at the top of the file\n"
        return self.toml or table + assignment(self.key[-1:], self.value)

    @property
    def edits(self) -> Edits:
        return {self.key: self.value}


def overrides(edits: Edits) -> list[str]:
    """Spells edits for `-c`, which cuts its key at every dot and knows no quotes.

    A name with a dot goes inside its table's value, along with every other edit to that table.
    """
    table = tomli.loads(edited("", edits))
    keys = (tuple(takewhile(lambda name: not re.search("[.=]", name), key)) for key in edits)
    return [f"{'.'.join(key)}={literal(value_at(table, key))}" for key in dict.fromkeys(keys)]


_BUILT_IN = (
    Switch(
        "web-search",
        "searching and reading the web",
        ("web_search",),
        "disabled",
        sign=r'web__run|"type":"web_search',
        use=r"tool:web(__run|_search_call)",
    ),
    Switch(
        "sub-agents",
        "handing work to sub-agents",
        ("agents", "enabled"),
        sign=r"spawn_agent|multi_agent",
        use=r"tool:\w*spawn_agents?\w*",
    ),
    Switch(
        "image-generation",
        "generating images",
        ("features", "image_generation"),
        sign=r'image_gen__|"image_gen(eration)?"',
        use=r"tool:image_gen\w*",
    ),
    Switch(
        "memories",
        "what Codex remembers from earlier sessions",
        ("features", "memories"),
        sign=r"## Memory|memories\.instructions",
        use=r"memories|tool:memories\w*",
    ),
    Switch(
        "apps",
        "your ChatGPT apps and connectors",
        ("features", "apps"),
        sign=r"<apps_instructions>|codex_apps",
        use=r"server:codex_apps",
    ),
    Switch(
        "bundled-skills",
        "the skills that come with Codex",
        ("skills", "bundled", "enabled"),
        sign=r"skills[/\\]+\.system",
    ),
    Switch(
        "skill-list",
        "the model choosing a skill by itself",
        ("skills", "include_instructions"),
        sign=r"<skills_instructions>",
    ),
)


def switches(config: Table, request_json: str) -> Iterator[Switch]:
    """Yields the switches that could save something on this request, other than single skills."""
    yield from (switch for switch in _BUILT_IN if re.search(switch.sign, request_json))
    for name in _enabled(config, "mcp_servers"):
        if name != SERVER_NAME:
            key = ("mcp_servers", name, "enabled")
            use = re.escape(server_use(name))
            yield Switch(f"mcp:{name}", f"the tools of the MCP server {name}", key, use=use)
            yield from _deferring(name, config)
    for name in _enabled(config, "plugins"):
        key = ("plugins", name, "enabled")
        yield Switch(f"plugin:{name}", f"the skills and servers of the plugin {name}", key)


def _deferring(server: str, config: Table) -> Iterator[Switch]:
    """Codex defers a server's tools wherever the model can search for them, unless told not to.

    In code mode only a script can call a deferred tool, so one kept out of scripts stays loaded.
    """
    key = ("mcp_servers", server, "omit_tools_from")
    omitted = list_of(value_at(config, key))
    if "deferred" in omitted:
        yield Switch(
            f"defer:{server}",
            f"only a step: the model looks up the tools of {server} when it needs them",
            key,
            [each for each in omitted if each not in ("deferred", "code_mode")],
            use=re.escape(server_use(server)),
            instead_of=f"mcp:{server}",
        )


def skills_switch(name: str, gives_up: str, skills: list[str], user_config: Table) -> Switch:
    """Codex heeds these rules in the user's config only, not in a project's."""
    rules = [{"name": skill, "enabled": False} for skill in skills]
    toml = "\n".join(table_lines(_SKILL_RULES, rules))
    use = "|".join(re.escape(skill_use(skill)) for skill in skills)
    existing = list_of(value_at(user_config, _SKILL_RULES))
    return Switch(name, gives_up, _SKILL_RULES, [*existing, *rules], use=use, toml=toml)


def _enabled(config: Table, table: str) -> list[str]:
    entries = object_of(config.get(table)).items()
    return [name for name, entry in entries if object_of(entry).get("enabled") is not False]
