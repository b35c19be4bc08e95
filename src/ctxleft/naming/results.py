"""These read one call or result alone: its tool, its texts, and what it says is still running."""

import re
from collections import defaultdict

import msgspec

from ctxleft.codex.tools import full_name
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.itemiser import Label

HEADER_CHARACTERS = 300
_RUNNING_CELL = re.compile(r"Script running with cell ID (\w{1,40})")
_RUNNING_PROCESS = re.compile(r"^Process running with session ID (\d{1,10})", re.MULTILINE)
# A script prints a process's id as it likes: in JSON, after a word of its own, or alone.
_PRINTED_PROCESS = re.compile(r"(?:session(?:[_ ]?id)?\W{1,4}|\A(?=\d+\Z))(\d{1,10})\b", re.I)
_EXITED = re.compile(r'^Process exited with code|"exit_code": ?-?\d', re.MULTILINE)


def tool_and_argument(call: Json) -> tuple[str, object]:
    tool = full_name(text_of(call.get("namespace")), text_of(call.get("name")))
    tool = tool or text_of(call.get("type")).removesuffix("_call")
    return tool, call["input"] if "input" in call else _arguments(call)


def output_texts(result: Json) -> list[str]:
    output = result.get("output")
    texts = [text_of(object_of(part).get("text", part)) for part in list_of(output)]
    return texts or [text_of(output)]


def running_cell(result: Json) -> str | None:
    cell = _RUNNING_CELL.match(output_texts(result)[0])
    return cell[1] if cell else None


def may_be_running(result: Json) -> bool:
    return bool(running_cell(result)) or any(map(processes_in, output_texts(result)))


def has_exited(result: Json) -> bool:
    return any(_EXITED.search(text[:HEADER_CHARACTERS]) for text in output_texts(result))


def running_process(text: str) -> str | None:
    """A classic tool's result names its process above the output."""
    process = _RUNNING_PROCESS.search(text.partition("\nOutput:\n")[0])
    return process[1] if process else None


def processes_in(text: str) -> list[str]:
    """A file's text may speak of sessions too, so only the ends of the output are searched."""
    ends = text[:HEADER_CHARACTERS], text[HEADER_CHARACTERS:][-HEADER_CHARACTERS:]
    return [process for end in ends for process in _PRINTED_PROCESS.findall(end)]


def texts_by_name(result: Json, labels: list[Label]) -> dict[str, str]:
    """Gives each of a result's commands its own text."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for text, label in zip(output_texts(result), labels, strict=True):
        rest = text
        for source, section in label.sections:
            by_name[source.name].append(section)
            rest = rest.replace(section, "", 1)
        by_name[label.source.name].append(rest)
    return {name: "\n".join(texts) for name, texts in by_name.items()}


def _arguments(item: Json) -> Json:
    return object_of(item.get("action")) or object_in(text_of(item.get("arguments")))


def object_in(text: str) -> Json:
    try:
        return object_of(msgspec.json.decode(text))
    except (ValueError, RecursionError):
        return {}
