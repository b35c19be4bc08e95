"""Gives output to the command that made it, through scripts, their cells, and polls."""

from collections import deque
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, decode_item_line
from ctxleft.errors import CtxleftError
from ctxleft.naming.executions import BETWEEN_OUTPUTS, Execution, ScriptResult
from ctxleft.naming.javascript import known_text
from ctxleft.naming.jobs import PATCH_HEADING, SLEEP, Job, job_of, named_for_tool, together
from ctxleft.naming.results import (
    HEADER_CHARACTERS,
    has_exited,
    may_be_running,
    object_in,
    output_texts,
    processes_in,
    running_cell,
    running_process,
    tool_and_argument,
)
from ctxleft.naming.scripts import Print, read_script
from ctxleft.naming.splitting import label_of, label_output
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.events import RecordedCommand
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import Activity, Category, NamedBy, Place, PollMethod, Source

_UNMATCHED = Source(Category.TOOL_RESULTS, "Unmatched results", activity=Activity.OTHER)
_MOST_EXECUTIONS = 128
_MOST_STARTERS = 8
_SHORTEST_POLL_SECONDS = 5
_LOOK_BACK_BYTES = 2 * 1024 * 1024
_WAITERS = frozenset({"wait", "wait_agent", "wait_for_environment"})
_CUT_SHORT = "Warning: truncated output"

_Known = TypeVar("_Known")


class Answer(msgspec.Struct, frozen=True):
    """A poll's result says this of the job that it asked about."""

    call: Place
    job: str
    """Polls of one job share this, whether they ask its process or its cell."""
    is_running: bool | None
    """A script may print no status. The job then still runs if the wait ran out."""
    wait_began: Place
    wait_seconds: float


class _Run(msgspec.Struct):
    """A run is a call whose output is still to come. A script's may come in several results."""

    jobs: list[Job]
    is_script: bool = False
    prints: list[Print] | None = None
    exits_before: int = 0
    """So many commands had exited when the script began."""
    parts_seen: int = 0
    cell: str = ""
    began: Place | None = None
    polled_at: Place | None = None
    """The call at this place only waits for the output."""

    @property
    def source(self) -> Source:
        return together(source for job in self.jobs for source in job.sources)

    def jobs_of_part(self, position: int, parts_after: int | None) -> list[Job]:
        """Returns the jobs behind every `text()` that can have made this part of the output."""
        if self.prints is None or len(self.jobs) == 1:
            return self.jobs
        certain_before, certain_after = 0, sum(not p.is_conditional for p in self.prints)
        fitting = []
        for before, printed in enumerate(self.prints):
            certain_after -= not printed.is_conditional
            if certain_before <= position <= before and (
                parts_after is None or certain_after <= parts_after < len(self.prints) - before
            ):
                fitting.append(printed)
            certain_before += not printed.is_conditional
        calls = sorted({call for printed in fitting for call in printed.calls})
        return [self.jobs[call] for call in calls] if fitting else self.jobs


class UnnamedCalls:
    """Totals use this stand-in for `CallLabels`, since naming is much of the work."""

    cwd = ""

    def of_call(self, item: Json, place: Place) -> Label:
        return Label(_as_call(_UNMATCHED))

    def of_result(self, item: Json) -> list[Label]:
        return [Label(_UNMATCHED)]

    def answer_in(self, result: Json) -> Answer | None:
        return None


class CallLabels:
    """A call is remembered until its result, and a script, process or agent while it runs."""

    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self._by_call: dict[str, _Run] = {}
        self._by_cell: dict[str, _Run] = {}
        self._by_process: dict[str, Job] = {}
        self._by_agent: dict[str, Source] = {}
        self._executions: deque[Execution] = deque(maxlen=_MOST_EXECUTIONS)
        self._exits = 0
        self._may_look_back = True

    def note_command(self, recorded: RecordedCommand) -> None:
        self._executions.append(Execution(recorded, self._exits, self.cwd))
        self._exits += 1

    def starters_of(self, call: Json, place: Place) -> list[Place]:
        """Returns the calls that started whatever this one polls or types into."""
        self.of_call(call, place)
        jobs = self._by_call[text_of(call.get("call_id"))].jobs
        return sorted({start for job in jobs for start in job.started_at} - {place})

    def of_call(self, item: Json, place: Place) -> Label:
        tool, argument = tool_and_argument(item)
        if tool == "wait" and "cell_id" in (arguments := object_of(argument)):
            run = self._recall(self._by_cell, known_text(arguments["cell_id"]), place)
            run = run or _Run(
                [Job((named_for_tool(tool),), is_vague=True)], True, None, self._exits
            )
            activity = Activity.OTHER if arguments.get("terminate") else Activity.WAITING
            source = replace(run.source, activity=activity, file=None)
        else:
            is_script = tool == "exec"
            run = (
                self._script(argument, place)
                if is_script
                else _Run([self._job(tool, argument, place)])
            )
            source = together(s for job in run.jobs for s in _call_sources(job))
        self._by_call[text_of(item.get("call_id"))] = run
        if source.activity is Activity.WAITING:
            source = replace(source, poll=_poll_method(source, tool, argument))
        run.began = run.began or place
        # The job that is polled may be a `sleep`, so the method does not tell.
        asks_job = run.began != place or any(job.process for job in run.jobs)
        run.polled_at = place if source.poll and asks_job else None
        return _by_patched_file(run, text_of(argument)) or Label(_as_call(source))

    def of_result(self, item: Json) -> list[Label]:
        """Returns a label for each part of the result."""
        texts = output_texts(item)
        run = self._by_call.pop(text_of(item.get("call_id")), None) or _Run([Job((_UNMATCHED,))])
        if run.is_script:
            return self._of_script(run, texts, running_cell(item))
        (job,) = run.jobs
        if process := running_process(texts[0]):
            self._by_process[process] = _running([job])
        if run.source.name.endswith("spawn_agent"):
            self._note_agent(texts[0])
        return [label_output(job, text, has_header=True) for text in texts]

    def answer_in(self, result: Json) -> Answer | None:
        """Only the poll of a command has one. Ask before `of_result`, which forgets the call."""
        run = self._by_call.get(text_of(result.get("call_id")))
        if not (run and run.began and run.polled_at):
            return None
        starts = {str(start.offset) for job in run.jobs for start in job.started_at}
        return Answer(
            call=run.polled_at,
            job=" ".join(sorted(starts or {job.process for job in run.jobs})),
            is_running=may_be_running(result) or (False if has_exited(result) else None),
            wait_began=run.began,
            wait_seconds=sum(job.wait_seconds for job in run.jobs),
        )

    def processes_polled(self, result: Json) -> set[str]:
        """Ask before `of_result`. An id that only running the script would tell is no number."""
        run = self._by_call.get(text_of(result.get("call_id")))
        return {job.process for job in run.jobs if job.process} if run else set()

    def runs_command(self, cell: str) -> bool:
        """Says whether a running script starts more commands than have exited since it began."""
        run = self._by_cell.get(cell)
        commands = sum(bool(job.commands) for job in run.jobs) if run else 0
        return run is not None and commands > self._exits - run.exits_before

    def _script(self, source: object, place: Place) -> _Run:
        script = read_script(text_of(source))
        jobs = [self._job(call.name, call.argument, place) for call in script.calls]
        unread = Job((named_for_tool("exec"),), is_vague=True, started_at=(place,))
        return _Run(jobs or [unread], True, script.prints, self._exits)

    def _job(self, tool: str, argument: object, place: Place) -> Job:
        arguments = object_of(argument)
        if tool == "write_stdin":
            process = known_text(arguments.get("session_id"))
            activity = Activity.OTHER if arguments.get("chars") else Activity.WAITING
            job = replace(self._process(process, place), call_activity=activity, process=process)
            return replace(job, wait_seconds=max(_SHORTEST_POLL_SECONDS, _wait_of(arguments)))
        if tool.rpartition("__")[2] in _WAITERS and not tool.startswith("mcp__"):
            ids = list_of(arguments.get("targets") or arguments.get("ids"))
            unknown = named_for_tool(tool)
            agents = tuple(
                self._recall(self._by_agent, text_of(agent), place) or unknown for agent in ids
            )
            return Job(agents or (unknown,), call_activity=Activity.WAITING)
        job = job_of(tool, argument, self.cwd)
        return replace(job, started_at=(place,), wait_seconds=_wait_of(arguments))

    def _process(self, process: str, place: Place) -> Job:
        """Once a process has exited, its record settles what its script left open."""
        job = self._recall(self._by_process, process, place)
        job = job or Job((named_for_tool("write_stdin"),), is_vague=True)
        for execution in reversed(self._executions) if job.is_vague else ():
            if execution.process == process:
                return replace(job, sources=execution.job.sources, is_vague=False)
        return job

    def _recall(self, running: dict[str, _Known], key: str, place: Place) -> _Known | None:
        if key not in running and self._may_look_back and place.offset:
            self._may_look_back = False
            earlier = CallLabels(self.cwd)
            with suppress(CtxleftError):
                earlier._replay_until(place)
            self._by_cell |= earlier._by_cell | self._by_cell
            self._by_process |= earlier._by_process | self._by_process
            self._by_agent |= earlier._by_agent | self._by_agent
        return running.get(key)

    def _replay_until(self, end: Place) -> None:
        """A process can outlive a compaction, and the fold never sees the call that started it."""
        self._may_look_back = False
        lines = LineReader(Path(end.path), max(0, end.offset - _LOOK_BACK_BYTES))
        for line, text in lines:
            if lines.line_offset >= end.offset:
                return
            if line.type == "response_item" and line.payload.call_id:
                with suppress(*UNDECODABLE):
                    item = decode_item_line(text).payload
                    if "output" in item:
                        self.of_result(item)
                    else:
                        self.of_call(item, Place(end.path, lines.line_offset))

    def _of_script(self, run: _Run, texts: list[str], cell: str | None) -> list[Label]:
        header, *parts = texts
        self._by_cell.pop(run.cell, None)
        if cell:
            run.cell = cell
            self._by_cell[run.cell] = run
        is_complete = header.startswith("Script completed")
        # Codex joins the parts of an output that it cuts, and a failure adds a part of its own.
        is_joined = len(parts) == 1 and parts[0].startswith(_CUT_SHORT)
        if is_joined or not (is_complete or cell) or len(header) > HEADER_CHARACTERS:
            run.prints = None
        printed = [
            (
                text,
                run.jobs_of_part(run.parts_seen + n, len(parts) - n - 1 if is_complete else None),
            )
            for n, text in enumerate(parts)
        ] or [(header, run.jobs)]
        run.parts_seen += len(parts)
        result = ScriptResult(run.jobs, printed, self._executions_of(run))
        for text, jobs in printed:
            for process in processes_in(text) if jobs else ():
                self._by_process.setdefault(process, _running(result.unfinished(jobs)))
        labels = result.labels()
        if not parts:
            return labels
        is_divided = any(label.source != labels[0].source for label in labels)
        return [Label(BETWEEN_OUTPUTS if is_divided else labels[0].source), *labels]

    def _executions_of(self, run: _Run) -> list[Execution]:
        """Returns the commands that exited while the script ran, and any that it may poll."""
        polled = {job.process for job in run.jobs if job.process}
        if not all(map(str.isdecimal, polled)):
            polled.update(self._by_process)
        return [e for e in self._executions if e.number >= run.exits_before or e.process in polled]

    def _note_agent(self, result: str) -> None:
        """Codex picks an agent's nickname from a list of its own."""
        agent = object_in(result)
        if (nickname := text_of(agent.get("nickname"))).isalpha():
            self._by_agent[text_of(agent.get("agent_id"))] = Source(
                Category.TOOL_RESULTS, f"agent {nickname}", NamedBy.PROJECT, activity=Activity.OTHER
            )


def _running(jobs: list[Job]) -> Job:
    """Returns what is known of a process that one of these jobs left running."""
    return Job(
        tuple(dict.fromkeys(source for job in jobs for source in job.sources)),
        is_vague=len(jobs) > 1 or jobs[0].is_vague,
        started_at=tuple(dict.fromkeys(start for job in jobs for start in job.started_at))[
            -_MOST_STARTERS:
        ],
    )


def _wait_of(arguments: Json) -> float:
    asked = known_text(arguments.get("yield_time_ms"))
    return float(asked) / 1000 if asked.isdecimal() else 0


def _poll_method(source: Source, tool: str, argument: object) -> PollMethod:
    if source.name == SLEEP.name:
        return PollMethod.SLEEP
    if "cell_id" in object_of(argument):
        return PollMethod.CELL
    is_stdin = tool == "write_stdin" or (tool == "exec" and "write_stdin" in text_of(argument))
    return PollMethod.STDIN if is_stdin else PollMethod.AGENT


def _call_sources(job: Job) -> list[Source]:
    """Only a poll or a sleep waits. Starting a command that watches something is not yet that."""
    if job.call_activity:
        return [replace(source, activity=job.call_activity, file=None) for source in job.sources]
    return [
        replace(source, activity=Activity.OTHER)
        if source.activity is Activity.WAITING and source != SLEEP
        else source
        for source in job.sources
    ]


def _by_patched_file(run: _Run, written: str) -> Label | None:
    """Each file of a patch is charged for its own changes."""
    job, *others = run.jobs
    starts = [heading.start() for heading in PATCH_HEADING.finditer(written)]
    if (
        others
        or job.commands
        or job.call_activity
        or len(starts) < 2
        or len(starts) != len(job.sources)
    ):
        return None
    changes = [written[start:end] for start, end in pairwise([*starts, len(written)])]
    return label_of(list(zip(map(_as_call, job.sources), changes, strict=True)))


def _as_call(source: Source) -> Source:
    return replace(source, category=Category.TOOL_CALLS)
