"""Finds the fields that may change the server's count in a way that no recording shows."""

from ctxleft.tokens.pieces import Json, object_of

# Any other field of a tool may change its declaration, so a new one is noticed too.
_MEASURED_IN_A_TOOL = frozenset(
    {"type", "name", "description", "parameters", "strict", "format", "defer_loading", "execution"}
)
# Most fields of a request never reach the model. These may, unless they have the value given here.
_SETTINGS: dict[str, tuple[str, ...]] = {
    "personality": (),
    "reasoning.mode": ("standard",),
    "reasoning.experimental": (),
    "image.context_compression": ("auto", "disabled"),
}


def about_tool(tool: Json) -> str:
    """Returns a caveat, or an empty string. It names no tool, so that many share one warning."""
    fields = sorted(key for key, value in tool.items() if value and key not in _MEASURED_IN_A_TOOL)
    return _caveat(f"a tool's {' and '.join(fields)}") if fields else ""


def about_settings(body: Json) -> list[str]:
    caveats = []
    for setting, harmless in _SETTINGS.items():
        section, _, key = setting.rpartition(".")
        value = (object_of(body.get(section)) if section else body).get(key)
        if value and value not in harmless:
            caveats.append(_caveat(setting))
    return caveats


def about_item(item: Json) -> str:
    if object_of(item.get("caller")).get("type", "direct") == "direct":
        return ""
    return "A program's own calls and their results are counted, though the model may not see them."


def _caveat(subject: str) -> str:
    return f"It is not known how the server counts {subject}, so the count is an estimate."
