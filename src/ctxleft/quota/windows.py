"""The series of all rollouts are joined into the windows of each account's limits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from ctxleft.quota.series import SAME_RESET_SECONDS, Level, Series
from ctxleft.window.reading import FULL_PERCENT, PLAN_LIMIT, SPARKS_LIMIT

WEEK_MINUTES = 7 * 24 * 60
# Readings are whole percents, so any request may tip one over.
ROUNDING_POINTS = 1
ACTIVE_SECONDS = 5 * 60


class QuotaWindow:
    """One account's limit stood so from one reset to the next."""

    def __init__(self, limit: str, series: list[Series]) -> None:
        self.limit, self.series = limit, sorted(series, key=lambda each: each.levels[0])
        first = self.series[0]
        self.minutes, self.resets_at = whole_hours(first.window_minutes), first.resets_at
        self.account = next((each.account for each in self.series if each.account), None)
        self.plan = next((each.plan for each in self.series if each.plan), None)
        self.name = next((each.name for each in self.series if each.name), None)
        self.first_read_at, self.from_percent = first.levels[0]
        self.read_at = max(each.levels[-1][0] for each in series)
        length = (self.minutes or 0) * 60
        began_at = self.resets_at - length if self.resets_at and length else math.inf
        self.began_at = min(began_at, self.first_read_at)
        self.ends_at = self.resets_at or self.read_at + (length or WEEK_MINUTES * 60)
        """A reset can come before `resets_at`."""
        self.known: list[QuotaWindow] = []
        """The windows that were read together with this one, of whatever account or time."""

    @cached_property
    def levels(self) -> list[Level]:
        return sorted(chain.from_iterable(each.levels for each in self.series))

    @cached_property
    def rises(self) -> list[Level]:
        """Sessions side by side report late, so only a reading above all before it is news."""
        rises, highest = [], -math.inf
        for level in self.levels:
            if level[1] > highest:
                rises.append(level)
                highest = level[1]
        return rises

    @property
    def used_percent(self) -> float:
        return self.rises[-1][1]

    @property
    def reached_at(self) -> float | None:
        return next((at for at, used in self.rises if used >= FULL_PERCENT), None)

    @property
    def is_in_use(self) -> bool:
        """A plan's windows are read together, so work that reads only others has left this one."""
        plans = (each for each in self.known if each.limit == PLAN_LIMIT)
        return all(each.read_at - self.read_at <= ACTIVE_SECONDS for each in plans)

    @cached_property
    def held_until(self) -> float:
        """A window stands still while another that the same responses reported is out."""
        moments = {at for at, _ in self.levels}
        ends = [
            other.ends_at
            for other in self.known
            if other.limit == self.limit
            and other.minutes != self.minutes
            and other.ends_at > self.began_at
            and other.reached_at is not None
            and self.read_at - other.read_at <= ACTIVE_SECONDS
            and not moments.isdisjoint(at for at, _ in other.levels)
        ]
        return max(ends, default=-math.inf)

    @property
    def lacks_credits(self) -> bool:
        return all(each.lacks_credits for each in self.series)

    @property
    def is_a_models(self) -> bool:
        return self.limit == SPARKS_LIMIT or (self.limit != PLAN_LIMIT and bool(self.name))

    def is_same_as(self, other: "QuotaWindow") -> bool:
        is_alike = (self.limit, self.minutes) == (other.limit, other.minutes)
        return (
            is_alike and abs((self.resets_at or 0) - (other.resets_at or 0)) <= SAME_RESET_SECONDS
        )

    def may_share_account(self, other: "QuotaWindow") -> bool:
        if self.account and other.account:
            return self.account == other.account
        return self.plan == other.plan or None in (self.plan, other.plan)


def whole_hours(minutes: int | None) -> int | None:
    """Early versions give a window a minute short."""
    return minutes and minutes + (minutes % 60 == 59)


def windows_of(series: Iterable[Series]) -> list[QuotaWindow]:
    """Returns the windows in the order in which they began."""
    read = [each for each in series if each.levels]
    groups: dict[tuple[str, int | None], list[Series]] = defaultdict(list)
    for limit, each in _under_true_limits(read):
        groups[limit, whole_hours(each.window_minutes)].append(each)
    found: list[QuotaWindow] = []
    for (limit, _), group in groups.items():
        windows = [
            QuotaWindow(limit, one_accounts)
            for alike in _by_reset(group)
            for one_accounts in _by_account(alike)
        ]
        found += _with_early_resets(sorted(windows, key=lambda window: window.began_at))
    for window in found:
        window.known = found
    return sorted(found, key=lambda window: (window.began_at, window.minutes or 0, window.limit))


def _under_true_limits(series: list[Series]) -> Iterator[tuple[str, Series]]:
    """A model's own allowance under the plan's name has a reset that no other model reports.

    The longest window of its time decides, since short ones often open together.
    """
    plans = [each for each in series if each.limit == each.charged_to == PLAN_LIMIT]
    models = [each for each in series if each.limit == PLAN_LIMIT != each.charged_to]

    def is_misnamed(each: Series) -> bool:
        began_at = each.levels[0][0]
        of_its_time = (o for o in models if o.levels[0][0] <= began_at <= o.levels[-1][0])
        longest = max(each, *of_its_time, key=lambda other: other.window_minutes or 0)
        return not any(_share_reset(longest, other) for other in plans)

    for each in series:
        is_in_doubt = each.limit == PLAN_LIMIT != each.charged_to and not each.is_beside_own
        yield each.charged_to if is_in_doubt and is_misnamed(each) else each.limit, each


def _by_reset(series: list[Series]) -> list[list[Series]]:
    groups: list[list[Series]] = []
    for each in sorted(series, key=lambda each: (each.resets_at or 0, each.levels[0])):
        if groups and _share_reset(groups[-1][-1], each):
            groups[-1].append(each)
        else:
            groups.append([each])
    return groups


def _share_reset(earlier: Series, later: Series) -> bool:
    """Where no reset is recorded, only a great fall or a whole window's pause shows one."""
    if earlier.resets_at and later.resets_at:
        return abs(later.resets_at - earlier.resets_at) <= SAME_RESET_SECONDS
    (then, was), (now, used) = earlier.levels[-1], later.levels[0]
    is_soon = now - then < (later.window_minutes or WEEK_MINUTES) * 60
    return earlier.resets_at == later.resets_at and is_soon and (now < then or used >= was / 2)


def _by_account(series: list[Series]) -> Iterable[list[Series]]:
    """Older rollouts name no account, and go with the first that is named."""
    first = next((each.account for each in series if each.account), None)
    groups: dict[str | None, list[Series]] = defaultdict(list)
    for each in series:
        groups[each.account or first].append(each)
    return groups.values()


def _with_early_resets(windows: list[QuotaWindow]) -> Iterator[QuotaWindow]:
    """Ends each window where the account's next began. Those that overlap are two accounts'."""
    for position, window in enumerate(windows, 1):
        is_unused = not window.used_percent  # Until a window is used, its reset keeps moving.
        for later in map(windows.__getitem__, range(position, len(windows))):
            if later.began_at >= window.ends_at:
                break
            follows = later.began_at >= window.read_at - SAME_RESET_SECONDS
            if window.may_share_account(later) and follows and later.read_at > window.read_at:
                window.ends_at = later.began_at
        if not is_unused or window.ends_at >= (window.resets_at or 0):
            yield window
