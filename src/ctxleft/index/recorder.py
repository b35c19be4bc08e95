"""Makes a rollout's record from the fold, as it pauses at each request."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import accumulate

from ctxleft.codex.rollout.usage import weekly_limit
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.record import Carried, Paid, Poll, PollMethod, Record, WeekSeen
from ctxleft.index.session import Session
from ctxleft.naming.calls import tool_and_argument
from ctxleft.naming.jobs import SLEEP
from ctxleft.tokens.pieces import object_of, text_of
from ctxleft.window import events as ev
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.misses import miss_between
from ctxleft.window.parts import FIXED_CATEGORIES, Activity, Category
from ctxleft.window.reading import Mark, Request

_WRITTEN_BY_MODEL = frozenset({Category.ASSISTANT, Category.REASONING, Category.TOOL_CALLS})
_NOT_ITEMS = frozenset({Category.HIDDEN, Category.UNEXPLAINED})
_RECENT_ITEMS = 32


def record_session(session: Session) -> Record:
    recorder = Recorder(session)
    for request in session.requests(recorder.watch):
        recorder.record(request)
    return recorder.finish()


class Recorder:
    """It follows a session that is paused at each request in turn, at the cost of what moved."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._requests: list[Paid] = []
        self._carried: list[Carried] = []
        self._week: list[WeekSeen] = []
        self._ledger: Ledger | None = None
        self._present: dict[Entry, Carried] = {}
        self._previous: Request | None = None
        self._are_own: deque[bool] = deque()
        self._seen: set[object] = set()
        self._recent_items: deque[ev.Appended] = deque(maxlen=_RECENT_ITEMS)
        self._latest: Paid | None = None
        self._rate_limits = b""

    def watch(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        """Notes what the events tell and the fold does not keep."""
        for event in events:
            if isinstance(event, ev.Appended):
                if event.author is ev.Author.MODEL:
                    self._recent_items.append(event)
            elif isinstance(event, ev.Reported):
                self._are_own.append(self._is_own(event))
            yield event
            # By now the fold has paused at the request that came before the compaction.
            if isinstance(event, ev.Compacted) and event.report and self._is_own(event.report):
                self._record_remote_compaction(event.report)

    def record(self, request: Request) -> None:
        window, usage = self._session.window, request.usage
        arrived = self._follow(window.ledger)
        miss, self._previous = miss_between(self._previous, request), request
        reading = window.reading()
        self._latest = paid = Paid(
            at=self._seconds(request.at),
            turn=request.turn,
            model=request.model,
            effort=request.effort,
            service_tier=request.service_tier,
            input_tokens=usage.input_tokens,
            cached_tokens=usage.cached_input_tokens,
            cache_write_tokens=request.cache_write_tokens,
            output_tokens=usage.output_tokens,
            window=reading.window if reading else None,
            compacts_at=reading.compacts_at if reading else None,
            missed_tokens=miss.tokens if miss else 0,
            miss_reason=miss.likely_reason if miss and miss.is_large else None,
            poll=self._poll(arrived),
            is_compaction=Mark.WROTE_SUMMARY in request.marks,
            follows_compaction=Mark.COMPACTION in request.marks,
        )
        if self._are_own.popleft():
            self._requests.append(paid)
            self._note_week(paid.at)

    def finish(self) -> Record:
        self._close_all()
        self._add_up_parts()
        session, reader = self._session, self._session.reader
        return Record(
            session_id=_as_unicode(reader.thread_id),
            path=_as_unicode(str(session.path)),
            cwd=session.cwd,
            is_subagent=bool(reader.meta and not reader.meta.is_users),
            requests=self._requests,
            carried=self._carried,
            week=self._week,
            warnings=[
                SessionWarning(warning.code, _as_unicode(f"{session.path}: {warning.message}"))
                for warning in reader.warnings(session.window.unreadable_items)
                if warning.code != "unknown_lines"
            ],
        )

    def _is_own(self, report: ev.Reported) -> bool:
        """What a revert keeps is in the session's earlier rollout, and is counted there."""
        if report.inherited or not self._session.reader.lines.offset:
            return False
        identity = report.at, report.response_id, report.usage
        is_new = identity not in self._seen
        self._seen.add(identity)
        return is_new

    def _record_remote_compaction(self, report: ev.Reported) -> None:
        """The fold has no request for it."""
        before, usage = self._latest, report.usage
        self._requests.append(
            Paid(
                at=self._seconds(report.at),
                turn=before.turn if before else 1,
                model=self._session.window.setup.model,
                effort=report.effort,
                service_tier=report.service_tier,
                input_tokens=usage.input_tokens,
                cached_tokens=usage.cached_input_tokens,
                cache_write_tokens=usage.cache_write_input_tokens,
                output_tokens=usage.output_tokens,
                window=before.window if before else None,
                compacts_at=before.compacts_at if before else None,
                is_compaction=True,
            )
        )

    def _follow(self, ledger: Ledger) -> list[Entry]:
        """Opens and closes the runs of what moved, and returns the entries that came or changed."""
        if ledger is not self._ledger:
            self._close_all()
            self._ledger = ledger
        arrived = []
        for entry in ledger.take_moved("usage"):
            run = self._present.get(entry)
            if entry not in ledger:
                if run:
                    self._close(self._present.pop(entry))
                continue
            arrived.append(entry)
            source = entry.source
            is_fixed = source.category in FIXED_CATEGORIES
            if run and (run.tokens == entry.tokens or not is_fixed):
                run.tokens = entry.tokens  # A result does not change, but our count of it may.
            elif is_fixed or is_result(entry):
                if run:
                    self._close(run)
                self._present[entry] = Carried(
                    name=source.name,
                    category=source.category,
                    activity=source.activity,
                    file=source.file,
                    server=source.server,
                    named_by=source.named_by,
                    tokens=entry.tokens,
                    first=len(self._requests),
                    last=0,
                )
        return arrived

    def _close(self, run: Carried) -> None:
        run.last = len(self._requests) - 1
        if run.tokens and run.first <= run.last:
            self._carried.append(run)

    def _close_all(self) -> None:
        for run in self._present.values():
            self._close(run)
        self._present.clear()

    def _add_up_parts(self) -> None:
        fixed, results = [0] * (len(self._requests) + 1), [0] * (len(self._requests) + 1)
        for run in self._carried:
            changes = fixed if run.fixed else results
            changes[run.first] += run.tokens
            changes[run.last + 1] -= run.tokens
        for paid, *sums in zip(
            self._requests, accumulate(fixed), accumulate(results), strict=False
        ):
            paid.fixed_tokens, paid.result_tokens = sums

    def _poll(self, arrived: list[Entry]) -> Poll | None:
        call = polling_call(arrived)
        return Poll(call.source.name, self._through(call)) if call else None

    def _through(self, call: Entry) -> PollMethod:
        if call.source.name == SLEEP.name:
            return PollMethod.SLEEP
        tool, argument = "", None
        with suppress(StopIteration, CtxleftError):
            item = next(each for each in reversed(self._recent_items) if each.place == call.place)
            tool, argument = tool_and_argument(item.load())
        if "cell_id" in object_of(argument):
            return PollMethod.CELL
        is_stdin = tool == "write_stdin" or (tool == "exec" and "write_stdin" in text_of(argument))
        return PollMethod.STDIN if is_stdin else PollMethod.AGENT

    def _note_week(self, at: float) -> None:
        stored = self._session.reader.rate_limits
        if stored != self._rate_limits and (limit := weekly_limit(stored)):
            seen = WeekSeen(at, limit.used_percent, limit.resets(at))
            last = self._week[-1] if self._week else None
            if not last or last.used_percent != seen.used_percent or at > (last.resets_at or at):
                self._week.append(seen)
        self._rate_limits = stored

    def _seconds(self, timestamp: str | None) -> float:
        """A request without a time takes that of the one before it, or else its file's."""
        try:
            return datetime.fromisoformat(timestamp or "").astimezone().timestamp()
        except (ValueError, OverflowError, OSError):
            return self._latest.at if self._latest else self._session.path.stat().st_mtime


def polling_call(arrived: list[Entry]) -> Entry | None:
    """Returns the call that names what a response waits for, if it does nothing else.

    The response is the last thing that the ledger took in.
    """
    first_call = None
    for entry in reversed(arrived):
        category = entry.source.category
        if category is Category.TOOL_CALLS:
            if entry.source.activity is not Activity.WAITING:
                return None
            if first_call is None or entry.source.name != SLEEP.name:
                first_call = entry
        elif category not in _WRITTEN_BY_MODEL and category not in _NOT_ITEMS:
            break
    return first_call


def is_result(entry: Entry) -> bool:
    source = entry.source
    is_tools_image = source.category is Category.IMAGES and source.activity is not None
    return source.category is Category.TOOL_RESULTS or is_tools_image


def _as_unicode(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return text.encode(errors="replace").decode()
