"""Codex records each command when it exits, with no word of the call that it belongs to.

A record names output only where that output is found. The script's text names the rest.
"""

from collections import Counter
from functools import cached_property

from ctxleft.naming.jobs import Job, job_of, together
from ctxleft.naming.matching import KnownOutputs, Stretch
from ctxleft.naming.splitting import (
    is_divisible,
    label_of,
    label_output,
    lines_by_source,
    output_in,
)
from ctxleft.window.events import RecordedCommand
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import Activity, Category, Source

BETWEEN_OUTPUTS = Source(
    Category.TOOL_RESULTS, "Status lines and headings of scripts", activity=Activity.OTHER
)
_HEADING_CHARACTERS = 300


class Execution:
    """Most commands are named by their script, so a record is parsed only when it is needed."""

    def __init__(self, recorded: RecordedCommand, number: int, cwd: str) -> None:
        self.number, self.process = number, recorded.process
        self.recorded, self._cwd = recorded, cwd

    @cached_property
    def job(self) -> Job:
        return job_of("exec_command", self.recorded.arguments, self._cwd)

    @cached_property
    def outputs(self) -> list[tuple[Source, list[str]]]:
        """The record is divided among its commands, since it is whole where a result is cut."""
        output = self.recorded.output
        return list(lines_by_source(self.job, output).items()) if output.strip() else []


class ScriptResult:
    """Each part of a script's result has a text, and the jobs that the script may print there."""

    def __init__(
        self, jobs: list[Job], parts: list[tuple[str, list[Job]]], executions: list[Execution]
    ) -> None:
        self._jobs, self._parts, self._executions = jobs, parts, executions

    def labels(self) -> list[Label]:
        found = [self._find(text, jobs) for text, jobs in self._parts]
        seen = {stretch.source for stretches in found for stretch in stretches}
        labels = []
        for (text, jobs), stretches in zip(self._parts, found, strict=True):
            unseen = [job for job in jobs if not self._is_printed(job, seen)] if stretches else []
            labels.append(_label(text, stretches, jobs, unseen))
        return labels

    def unfinished(self, jobs: list[Job]) -> list[Job]:
        """Returns those of `jobs` that may have left a process running."""
        return [job for job in jobs if len(jobs) > 1 and job.sources not in self._finished] or jobs

    @cached_property
    def _finished(self) -> set[tuple[Source, ...]]:
        recorded = Counter(execution.job.sources for execution in self._executions)
        asked = Counter(job.sources for job in self._jobs)
        vague = {job.sources for job in self._jobs if job.is_vague}
        return {sources for sources in recorded if recorded[sources] >= asked[sources]} - vague

    def _is_printed(self, job: Job, seen: set[Source | None]) -> bool:
        own = (each for each in self._executions if each.job.sources == job.sources)
        return job.sources in self._finished and all(
            source in seen for execution in own for source, _ in execution.outputs
        )

    def _find(self, text: str, jobs: list[Job]) -> list[Stretch]:
        is_vague = any(job.is_vague for job in jobs)
        if not (self._executions and (is_vague or len(jobs) > 1 or any(map(is_divisible, jobs)))):
            return []
        asked = {job.sources for job in jobs}
        possible = [each for each in self._executions if is_vague or each.job.sources in asked]
        # Most parts are just one command's output, and then no line need be looked at.
        output = output_in(text, has_header=False)[0]
        match [each.outputs for each in possible if each.recorded.output == output]:
            case [[(source, _)]]:
                return [Stretch(text, source, is_whole=True)]
        allowed = {source for each in possible for source, _ in each.outputs}
        return self._known.find_in(text, allowed, set().union(*asked))

    @cached_property
    def _known(self) -> KnownOutputs:
        return KnownOutputs([output for each in self._executions for output in each.outputs])


def _label(text: str, stretches: list[Stretch], jobs: list[Job], unseen: list[Job]) -> Label:
    """What no record holds is a heading if it is short, and otherwise from the `unseen` jobs."""
    if not jobs:
        return Label(BETWEEN_OUTPUTS)
    first, *others = unseen or jobs
    rest = Job(tuple(s for job in (first, *others) for s in job.sources)) if others else first
    found = {stretch.source for stretch in stretches if stretch.source}
    if not found:
        return label_output(rest, text, has_header=False)
    is_alone = len(found) == 1 and all(job.is_vague for job in unseen)
    short, long = found.pop() if is_alone else BETWEEN_OUTPUTS, together(rest.sources)
    return label_of(
        [
            (each.source or (short if len(each.text) <= _HEADING_CHARACTERS else long), each.text)
            for each in stretches
        ]
    )
