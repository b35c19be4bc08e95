"""An explanation takes one pass over a session's requests, and one over its tool results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from ctxleft.costs.rates import Rates
from ctxleft.errors import CtxleftError, warning_fields
from ctxleft.index.recorder import Recorder
from ctxleft.index.session import Session
from ctxleft.queries.explain.calls import calls_behind
from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    CompactionEffect,
    Explanation,
    Jump,
    Share,
)
from ctxleft.queries.explain.repeats import Repeat, find_repeats, rereads
from ctxleft.queries.explain.stays import Cut, Stay, StayTracker
from ctxleft.queries.usage import session_causes
from ctxleft.window.events import Event
from ctxleft.window.parts import Activity, Basis, Category, Part, total
from ctxleft.window.reading import Mark, Request

LAST = -1
_MOST_JUMPS = 20


def read_explanation(
    path: Path,
    *,
    part: str | None = None,
    compaction: int | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Explanation:
    """`part` asks for the calls behind the rows that match it, and `compaction` for only that one.

    Raises `CtxleftError` if the session has no such part or compaction.
    """
    session = Session(path)
    explainer = Explainer(session)
    for request in session.requests(explainer.watch):
        progress(f"Reading request {request.index:,}")
        explainer.record(request)
    return explainer.explanation(part=part, compaction=compaction, progress=progress)


class Explainer:
    """Follows a session that is paused at each request in turn."""

    def __init__(self, session: Session) -> None:
        self.recorder = Recorder(session)
        self._session = session
        self._tracker = StayTracker(session)
        self._requests: list[Request] = []

    def watch(self, events: Iterable[Event]) -> Iterator[Event]:
        return self.recorder.watch(self._session.turn_log.watch(events))

    def record(self, request: Request) -> None:
        self._tracker.record(request)
        self.recorder.record(request)
        self._requests.append(request)

    def explanation(
        self,
        *,
        part: str | None = None,
        compaction: int | None = None,
        progress: Callable[[str], object] = lambda _: None,
    ) -> Explanation:
        session, tracker, requests = self._session, self._tracker, self._requests
        tracker.finish()
        snapshot = session.snapshot()
        stays = tracker.stays if requests else []
        cuts = list(enumerate(tracker.cuts, 1))
        if compaction is not None:
            cuts = [cuts[_compaction_number(compaction, len(cuts)) - 1]]
        cwd = session.cwd or ""
        calls = None if part is None else calls_behind(part, stays, requests, cwd)
        repeats = find_repeats(stays, cwd, progress)
        rates, about_rates = Rates.load_or_warn()

        def shares(name_of: Callable[[Part], str | None]) -> list[Share]:
            return _shares(name_of, snapshot.parts, stays, len(requests))

        return Explanation(
            session=snapshot.session,
            reading=snapshot.reading,
            fixed_tokens=total(each for each in snapshot.parts if each.fixed),
            activities=shares(lambda each: each.activity or each.category),
            commands=shares(_command),
            files=shares(lambda each: each.file),
            turns=session.turn_log.turns(),
            jumps=_jumps(stays, requests),
            read_again=rereads(repeats),
            waits=sum(map(_is_wait, stays)),
            compactions=[_effect(number, cut, requests, repeats) for number, cut in cuts],
            causes=session_causes(session.path, rates, self.recorder.finish()),
            calls=calls,
            **warning_fields([*session.warnings(), *about_rates]),
        )


def _compaction_number(wanted: int, made: int) -> int:
    if not made:
        raise CtxleftError("this session has had no compaction")
    if wanted != LAST and not 1 <= wanted <= made:
        there_are = f"compactions 1 to {made}" if made > 1 else "only compaction 1"
        raise CtxleftError(f"there is no compaction {wanted}: this session has {there_are}")
    return made if wanted == LAST else wanted


def _command(part: Part) -> str | None:
    return part.label if part.activity and not part.file else None


def _is_wait(stay: Stay) -> bool:
    return stay.part.category is Category.TOOL_CALLS and stay.part.activity is Activity.WAITING


def _shares(
    name_of: Callable[[Part], str | None], now: list[Part], stays: list[Stay], requests: int
) -> list[Share]:
    """Returns the conversation under each name, the largest in the window first."""
    shares: dict[str, Share] = {}
    activities: dict[str, Counter[Activity | None]] = defaultdict(Counter)

    def share_of(part: Part) -> Share | None:
        if part.fixed or not (name := name_of(part)):
            return None
        if name not in shares:
            category = None if part.activity else part.category
            shares[name] = Share(name=str(name), category=category, activity=part.activity)
        share = shares[name]
        share.estimated |= part.basis is Basis.ESTIMATED
        return share

    for stay in stays:
        if share := share_of(stay.part):
            share.added_tokens += stay.tokens if stay.is_new else 0
            share.carried_tokens += stay.tokens * stay.carried_by(requests)
            activities[share.name][stay.part.activity] += stay.tokens
            if stay.part.category is Category.TOOL_RESULTS:
                share.results += 1
                share.results_in_window += stay.last_sent is None
            elif _is_wait(stay):
                share.polls += 1
                share.polls_in_window += stay.last_sent is None
    for name, sizes in activities.items():
        ((shares[name].activity, _),) = sizes.most_common(1)
    for part in now:
        if share := share_of(part):
            share.tokens += part.tokens
    found = (share for share in shares.values() if share.tokens or share.added_tokens)
    return sorted(found, key=lambda share: (-share.tokens, -share.added_tokens))


def _jumps(stays: list[Stay], requests: list[Request]) -> list[Jump]:
    """The provider's totals give a jump's size, and what arrived with it gives the cause."""
    growth = {
        index: after.usage.total_tokens - before.usage.total_tokens
        for index, (before, after) in enumerate(pairwise(requests), 2)
        if Mark.COMPACTION not in after.marks
    }
    largest = dict(Counter(growth).most_common(_MOST_JUMPS))
    arrivals: dict[int, list[Stay]] = defaultdict(list)
    for stay in stays:
        if largest.get(stay.request, 0) > 0:
            arrivals[stay.request].append(stay)
    jumps = []
    for index, arrived in arrivals.items():
        ((cause, tokens),) = _sums((s.part.label, s.tokens) for s in arrived).most_common(1)
        request = requests[index - 1]
        jumps.append(
            Jump(
                request=request.index,
                turn=request.turn,
                at=request.at,
                tokens=largest[index],
                cause=cause,
                cause_tokens=tokens,
                in_window=any(s.last_sent is None for s in arrived if s.part.label == cause),
            )
        )
    return sorted(jumps, key=lambda jump: -jump.tokens)


def _effect(
    number: int, cut: Cut, requests: list[Request], repeats: list[Repeat]
) -> CompactionEffect:
    earlier = (requests[index] for index in reversed(range(cut.last_request)))
    last = next((each for each in earlier if Mark.WROTE_SUMMARY not in each.marks), None)
    following = requests[cut.last_request] if cut.last_request < len(requests) else None
    reported = following.usage.input_tokens if following else 0
    categories = _sides(cut, lambda part: "fixed" if part.fixed else part.category)
    since = (repeat for repeat in repeats if repeat.stay.compactions_before == number)
    return CompactionEffect(
        number=number,
        after_request=cut.last_request,
        turn=last.turn if last else 0,
        at=last.at if last else None,
        mid_turn=following.turn == last.turn if following and last else None,
        before_tokens=sum(tokens for _, tokens in cut.before),
        after_tokens=reported or sum(tokens for _, tokens in cut.after),
        after_is_estimated=not reported,
        categories=categories,
        commands=_sides(cut, _command),
        files=_sides(cut, lambda part: part.file),
        read_again=rereads(each.only_dropped_by(number) for each in since),
    )


def _sides(cut: Cut, name_of: Callable[[Part], str | None]) -> list[BeforeAndAfter]:
    """Returns each name's tokens on both sides, with the greatest loss first."""
    before, after = (
        _sums((name_of(part) or "", tokens) for part, tokens in side)
        for side in (cut.before, cut.after)
    )
    guessed = {name_of(p) for p, _ in cut.before + cut.after if p.basis is Basis.ESTIMATED}
    rows = [
        BeforeAndAfter(
            name=str(name), before=before[name], after=after[name], estimated=name in guessed
        )
        for name in {**before, **after}
        if name and (before[name] or after[name])
    ]
    return sorted(rows, key=lambda row: row.after - row.before)


def _sums(sizes: Iterable[tuple[str, int]]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for name, tokens in sizes:
        sums[name] += tokens
    return sums
