"""`sessions` shows a table of sessions, and where their fixed cost changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ctxleft.codex.projects import short_names
from ctxleft.index.snapshot import Summary
from ctxleft.queries.sessions import CostStep, Sessions
from ctxleft.views.terminal.lines import led_by, paragraph, wrapped
from ctxleft.views.terminal.show import limit_key, used_and_left
from ctxleft.views.text import plain
from ctxleft.views.words import age, counted, dollars
from ctxleft.window.reading import UsedBasis

_KEY = "Fixed is the fixed cost that a session began with. Cost is at API rates."
_MOST_STEPS = 3
_ID_WIDTH = 13  # An id's first 13 characters are its time, to the millisecond.
_WHOLE_ID_WIDTH = 36
_FIGURES = f"{'Used':>9}{'Left':>6}"
_RIGHT_ALIGNED = ("Fixed", "Cost", "Compactions")
_DEEPEST_INDENT = 4


def sessions_screen(
    listing: Sessions, width: int, all_ids: list[str], unfolded: bool = False
) -> list[Text]:
    short = shortener(all_ids)
    is_rough = any(each.used_basis is UsedBasis.ESTIMATED for each in listing.sessions)
    lines = paragraph(_KEY + " A ~ means about." * is_rough, width, "dim") + limit_key(
        listing.sessions, width
    )
    projects = [s.project for s in listing.sessions] + [step.project for step in listing.steps]
    names = short_names(filter(None, projects))
    lines += _table(list(_under_parents(listing.sessions)), width, short, names)
    if more := listing.matches - len(listing.sessions):
        lines += paragraph(f"{counted(more, 'older session')}: --limit shows more.", width, "dim")
    if steps := [step for step in listing.steps if unfolded or _what_changed(step)]:
        lines += [Text(), Text("Where the fixed cost changed", "bold")]
        for step in steps[:_MOST_STEPS]:
            lines += _step(step, width, short, names.get(step.project or ""))
        if more := len(steps[_MOST_STEPS:]):
            lines += paragraph(
                f"{counted(more, 'earlier change')}: --json has them all.", width, "dim"
            )
    return lines


def _under_parents(sessions: list[Summary]) -> Iterator[tuple[Summary, int]]:
    """Gives each session its depth. A sub-agent whose parent is not listed stands by itself."""
    listed = {session.id for session in sessions}
    children = defaultdict(list)
    for session in sessions:
        children[session.parent_id].append(session)
    # Damaged files could make a loop of parents, which only the second part of this reaches.
    roots = [*(s for s in sessions if s.parent_id not in listed), *sessions]
    waiting, seen = [(root, 0) for root in reversed(roots)], set()
    while waiting:
        session, depth = waiting.pop()
        if session.path not in seen:
            seen.add(session.path)
            yield session, depth
            waiting += [(child, depth + 1) for child in reversed(children[session.id])]


def _table(
    rows: list[tuple[Summary, int]], width: int, short: Callable[[str], str], names: dict[str, str]
) -> list[Text]:
    """No name is cut: columns give way, and long titles move to lines of their own."""
    sessions = [session for session, _ in rows]
    cells = {
        "Session": [short(s.id) for s in sessions],
        "Age": [(age(s.updated_at) or "").removesuffix(" ago") for s in sessions],
        "Project": [plain(names.get(s.project or "", "")) for s in sessions],
        "Title": [plain(_title(session, depth, short)) for session, depth in rows],
        "Model": [plain(s.model or "") for s in sessions],
        "Fixed": [f"{s.first_fixed_tokens:,}" if s.first_fixed_tokens else "" for s in sessions],
        "Cost": [_cost(s.cost_usd, s.unpriced_requests) for s in sessions],
        "Compactions": [f"{s.compactions:,}" if s.compactions else "" for s in sessions],
    }
    widths = {name: max(map(cell_len, [name, *column])) for name, column in cells.items()}
    widths["Cost"] = max(widths["Cost"], *(len(_cost(s.subagents_cost_usd)) for s in sessions))
    if not any(cells["Compactions"]):
        del widths["Compactions"]

    def fits(*without: str) -> bool:
        return (
            len(_FIGURES) + sum(n + 1 for name, n in widths.items() if name not in without)
            <= width + 1
        )

    spare = ["Project", "Model"] if len(set(cells["Project"])) == 1 else ["Model"]
    if not fits(*spare):
        del widths["Title"]
    for name in (*spare, "Project", "Fixed", "Compactions", "Age", "Cost"):
        if not fits():
            widths.pop(name, None)

    def line(texts: Mapping[str, str]) -> str:
        return " ".join(_cell(name, texts.get(name, ""), room) for name, room in widths.items())

    lines = [Text(line({name: name for name in cells}) + _FIGURES * fits(), "bold")]
    parents = {session.parent_id for session in sessions}
    for session, *texts in zip(sessions, *cells.values(), strict=True):
        own = dict(zip(cells, texts, strict=True))
        lines.append(Text(line(own)) + (used_and_left(session) if fits() else ""))
        if "Title" not in widths:
            depth = len(own["Title"]) - len(title := own["Title"].lstrip())
            lines += wrapped(title, width, " " * (depth + 2), "cyan")
        if session.subagents and session.id not in parents:
            name, cost = (
                f"  ↳ {counted(session.subagents, 'sub-agent')}",
                _cost(session.subagents_cost_usd),
            )
            edge = len(line({"Cost": cost}).rstrip())
            lines.append(Text(f"{name} {cost.rjust(edge - len(name) - 1)}", "dim"))
    return lines


def _cell(column: str, text: str, width: int) -> str:
    return text.rjust(width) if column in _RIGHT_ALIGNED else set_cell_size(text, width)


def _cost(cost: float | None, unpriced_requests: int = 0) -> str:
    if cost is None:
        return "no price" if unpriced_requests else ""
    return dollars(cost) + "+" * bool(unpriced_requests)


def _title(session: Summary, depth: int, short: Callable[[str], str]) -> str:
    if not session.is_subagent:
        return session.title or ""
    name = session.agent_name or "sub-agent"
    if depth:
        return f"{'  ' * min(depth - 1, _DEEPEST_INDENT)}↳ {name}"
    return f"{name}, of {short(session.parent_id)}" if session.parent_id else name


def _step(
    step: CostStep, width: int, short: Callable[[str], str], project: str | None
) -> list[Text]:
    place = ", ".join(filter(None, (project, age(step.at))))
    change = Text(f"{step.tokens:>+8,}  ", "red" if step.tokens > 0 else "green")
    command = plain(f"ctxleft diff {short(step.before.id)} {short(step.after.id)}")
    return [
        *led_by(change, wrapped(place, width - 10)),
        *wrapped(_what_changed(step) or "same Codex and model", width, " " * 10),
        # The command is never cut, since it is there to be copied.
        Text(" " * min(10, width - len(command)) + command, "cyan"),
    ]


def _what_changed(step: CostStep) -> str:
    before, after = step.before, step.after
    sides = ("Codex ", before.codex_version, after.codex_version), ("", before.model, after.model)
    return ", ".join(f"{of}{was} → {now}" for of, was, now in sides if was and now and was != now)


def shortener(all_ids: list[str]) -> Callable[[str], str]:
    """Cuts ids as short as still names one thread, and makes them safe to paste into a shell."""
    alike = defaultdict(set)
    for each in all_ids:
        alike[each[:_ID_WIDTH]].add(each)

    def short(thread_id: str) -> str:
        others = alike[thread_id[:_ID_WIDTH]] - {thread_id}
        for length in range(_ID_WIDTH, _WHOLE_ID_WIDTH + 1):
            opening = thread_id[:length]
            if not any(other.startswith(opening) for other in others):
                break
        return "".join(c if c.isalnum() or c in "-." else "_" for c in opening)

    return short
