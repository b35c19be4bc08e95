"""A history is the items from one compaction to the next, whether booked or still pending.

A file does not say which request an item belonged to, and versions of Codex write the provider's
report before, between or after a response's items. So items wait here until a report sorts them
into the request's input, its response, and what came too late for either.
"""

from collections.abc import Callable
from copy import deepcopy

import msgspec
from msgspec.structs import replace

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline, ToolTally, approx_token_count
from ctxleft.tokens.content import plain_reasoning
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.tokens.replay import MOST_FRAMING, Response, reasoning_surplus
from ctxleft.window.estimated_sizes import Divider
from ctxleft.window.events import DEFAULT_OUTPUT_LIMIT, Appended, Author, Configured, Ran
from ctxleft.window.forecast import CompactionPolicy
from ctxleft.window.itemiser import ItemCost, Itemiser
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.media import Media
from ctxleft.window.output_limit import OutputLimit
from ctxleft.window.parts import BASE_INSTRUCTIONS, REASONING, SUMMARY, Basis, Category, Place
from ctxleft.window.server_sizes import ExactCounts
from ctxleft.window.uncertain_sizes import Doubts, HeldBack


class InstructionsSize(msgspec.Struct, frozen=True):
    tokens: int
    approx_tokens: int


class PendingItem(msgspec.Struct):
    """No report has covered this item yet. All that its text can tell is noted on arrival."""

    author: Author
    cost: ItemCost
    place: Place
    codex_estimate: int
    reasoning_guess: int = 0
    """Our size for the item's reasoning, should no report give one."""
    codex_reasoning: int = 0
    """Codex's size for the same reasoning, once its turn has ended."""
    is_plain_reasoning: bool = False
    is_replayed: bool = True
    type: str = ""
    may_lack: int = 0
    """The server may count this many more tokens for it than we can."""
    sampled_through: int | None = None
    """The items of one response share this number."""
    cut_at: Callable[[int], Json] | None = None


class History:
    def __init__(self, itemiser: Itemiser, policy: CompactionPolicy) -> None:
        self.ledger = Ledger()
        self.doubts = Doubts(self.ledger)
        self.divider = Divider(self.ledger)
        self.exact = ExactCounts(self.ledger)
        self.output_limit = OutputLimit(self.ledger, itemiser, self.divider)
        self.is_divided = False
        """The model is not OpenAI's, so its reports size the parts, and our count only weighs."""
        self.turn = 0
        self.is_whole = True
        self.pending: list[PendingItem] = []
        self.carried: list[Entry] = []
        """Context that a compaction removed is held in its place until Codex sends it again."""
        self.holds_tools = False
        self._itemiser = itemiser
        self._policy = policy
        self._media = Media(self.ledger, itemiser)
        self._reasoning_by_turn: dict[int, int] = {}
        self._all_reasoning = 0
        self._turn_began_at = 0
        self._guesses: list[Entry] = []
        self._instructions: Entry | None = None
        self._approx_instructions = 0
        self._holds_instructions = False
        self._tools = ToolTally()
        self._tools_before: list[tuple[Entry, ToolTally]] = []
        self._response: list[PendingItem] = []
        self._usage = TokenUsage()
        self._surplus = 0
        self._held_back = HeldBack(self.ledger)
        self._unreplayed: list[Entry] = []
        self._awaits_response = False
        self._lacks_tokenizer = False

    def earlier_reasoning(self) -> int:
        """Returns the reasoning of the turns before this one, as Codex sizes it."""
        return self._all_reasoning - self._reasoning_by_turn.get(self.turn, 0)

    def switch_model(self, setup: Configured) -> None:
        model = setup.model
        self._itemiser.counter.switch_model(model)
        self._media.accept_only(self._policy.input_modalities(setup))
        self._lacks_tokenizer = bool(model) and not identify(model).is_known
        self.is_divided = bool(model) and not identify(model).is_openais

    def set_instructions(self, size: InstructionsSize) -> None:
        """Instructions travel beside the history, unless it holds them as an item."""
        if self._holds_instructions:
            return
        self.ledger.remove([self._instructions] if self._instructions else [])
        self._instructions = Entry(BASE_INSTRUCTIONS, size.tokens, Basis.COUNTED)
        self._approx_instructions = size.approx_tokens
        self.ledger.add([self._instructions])

    def subtotal(self) -> ContextBaseline:
        """Returns the proposal's measurement, as far as the history holds what was sent."""
        return self._tools.baseline(self._approx_instructions)

    def start_turn(self) -> None:
        self._turn_began_at = len(self.pending)
        self._awaits_response = False

    def joins_last_response(self, author: Author) -> bool:
        """Old versions write a report before the response that it is about."""
        return self._awaits_response and author is Author.MODEL

    def pending_sizes(self, setup: Configured) -> tuple[int, int]:
        """Returns our size and Codex's for what is still to be sent, under today's output limit."""
        ours = theirs = 0
        limit, guess = self._policy.output_limit, self._itemiser.guess
        for item in self.pending:
            tokens, estimate = item.cost.tokens, item.codex_estimate
            if item.cut_at and limit != DEFAULT_OUTPUT_LIMIT:
                sent = item.cut_at(limit)
                tokens += guess(sent) - guess(item.cut_at(DEFAULT_OUTPUT_LIMIT))
                estimate = self._policy.estimate(sent, setup)
            ours, theirs = ours + tokens, theirs + estimate
        return ours, theirs

    def append(self, event: Appended, item: Json, setup: Configured) -> None:
        author, sampled_through = event.author, event.sampled_through
        follows_model = self.pending and self.pending[-1].author is Author.MODEL
        if follows_model and self.pending[-1].sampled_through != sampled_through:
            self._itemiser.counter.end_response()
        arrived = self._size_up(author, item, event.place, setup)
        arrived.sampled_through, arrived.cut_at = sampled_through, event.cut_at
        if self.joins_last_response(author):
            self._book_response([arrived], self._take_unreplayed(arrived))
            return
        self._awaits_response = False
        resent = {entry.source.resent_as for entry in arrived.cost.entries}
        if replaced := [entry for entry in self.carried if entry.source.resent_as in resent]:
            self.ledger.remove(replaced)
            self.carried = [entry for entry in self.carried if entry in self.ledger]
            self._book([arrived])
        else:
            self.pending.append(arrived)

    def note_command(self, event: Ran) -> None:
        self._itemiser.labeller.note_command(event)

    def book_pending(self) -> None:
        self._held_back.release()
        self._book(self.pending)
        self.pending, self._turn_began_at = [], 0

    def book_input(self) -> list[PendingItem]:
        """Book what the reported request was sent, and return its response, not yet booked."""
        items = self.pending
        end = len(items)
        while end > self._turn_began_at and items[end - 1].author is not Author.MODEL:
            end -= 1
        start = end
        while start > self._turn_began_at and items[start - 1].author is Author.MODEL:
            if items[start - 1].sampled_through != items[end - 1].sampled_through:
                break  # An earlier attempt wrote it, before its stream dropped.
            start -= 1
        if start == end:
            start = end = len(items)
        self._held_back.release()
        self.ledger.remove(self.carried + self._unreplayed)
        self._book(items[:start])
        if self._lacks_tokenizer and (base := self._instructions) and base in self.ledger:
            self.ledger.revise(base, base.tokens, Basis.ESTIMATED)
        self.carried, self._unreplayed = [], []
        self.pending, self._turn_began_at = items[end:], 0
        return items[start:end]

    def book_response(self, response: list[PendingItem], usage: TokenUsage) -> None:
        self._awaits_response = not response
        self._response, self._usage, self._surplus = [], usage, 0
        self._book_response(response, usage.reasoning_output_tokens)

    def take_guesses(self) -> list[Entry]:
        """Returns the estimated entries that have arrived since this was last asked."""
        guesses, self._guesses = self._guesses, []
        return [entry for entry in guesses if entry in self.ledger]

    def resendable(self) -> list[Entry]:
        """Returns copies of the context that Codex would send again if this history were lost."""
        context = (e for e in self.ledger if e.source.resent_as and not e.stale)
        return [replace(e, turn=0, tokens=self.divider.own_count(e)) for e in context]

    def survivors(self) -> list[Entry]:
        """Returns what an old compaction keeps unlisted: the set-up and the user's messages."""
        kept = (entry for entry in self.ledger if entry not in self.carried)
        return [e for e in kept if e.source.category is Category.USER or e.source.resent_as]

    def carry(self, context: list[Entry]) -> None:
        """Hold the place of those kinds of `context` that this history lacks."""
        present = {entry.source.resent_as for entry in self.ledger}
        self.carried = [replace(e) for e in context if e.source.resent_as not in present]
        self.ledger.add(self.carried)

    def expect_summary(self) -> None:
        """A compaction always leaves a summary, even in a file that lacks it."""
        if not any(entry.source.category is Category.SUMMARY for entry in self.ledger):
            self._guesses.append(Entry(SUMMARY, 0, Basis.ESTIMATED))
            self.ledger.add(self._guesses[-1:])

    def roll_back(self, turns: int) -> None:
        self.book_pending()
        self.turn = max(0, self.turn - turns)
        self.ledger.roll_back(self.turn)
        self.doubts = Doubts(self.ledger)
        while self._tools_before and self._tools_before[-1][0].turn > self.turn:
            _, self._tools = self._tools_before.pop()
            self.holds_tools = bool(self._tools_before)
        by_turn = self._reasoning_by_turn.items()
        self._reasoning_by_turn = {turn: tokens for turn, tokens in by_turn if turn <= self.turn}
        self._all_reasoning = sum(self._reasoning_by_turn.values())

    def _size_up(self, author: Author, item: Json, place: Place, setup: Configured) -> PendingItem:
        cost = self._itemiser.itemise(item, place, reasoning_tokens=0)
        if cost.opens_turn:
            self._open_turn()
        for entry in cost.entries:
            entry.turn = self.turn
            if entry.source.category is Category.IMAGES:
                entry.basis = Basis.ESTIMATED  # The server may scale it.
        self._media.add(item, cost.entries)
        if self.is_divided or not setup.model:  # The opening context comes before the model's name.
            self.exact.remember(text_of(item.get("id")), cost)
        arrived = PendingItem(author, cost, place, self._policy.estimate(item, setup))
        arrived.type = text_of(item.get("type"))
        match arrived.type:
            case "additional_tools":
                self._tools_before += [(entry, deepcopy(self._tools)) for entry in cost.entries[:1]]
                self._tools.add([*map(object_of, list_of(item.get("tools")))])
                self.holds_tools = True
            case "reasoning":
                arrived.reasoning_guess = self._itemiser.guess(item)
                arrived.is_plain_reasoning = bool(plain_reasoning(item))
                arrived.codex_reasoning = self._policy.estimate_reasoning(item)
            case "tool_search_output":  # The server writes some schemas at greater length.
                arrived.may_lack = cost.tokens // 2
            case "web_search_call":  # One that searched for nothing keeps nothing.
                arrived.is_replayed = bool(item.get("action"))
            case _ if cost.entries and cost.entries[0].source == BASE_INSTRUCTIONS:
                cost.dropped += [self._instructions] if self._instructions else []
                self._approx_instructions = approx_token_count(_first_text(item))
                self._holds_instructions = True
        return arrived

    def _open_turn(self) -> None:
        """Updates to the set-up that directly precede a message go with its turn."""
        self.turn += 1
        for item in reversed(self.pending if self.turn > 1 else []):
            if item.author is not Author.CLIENT or not all(e.fixed for e in item.cost.entries):
                break
            for entry in item.cost.entries:
                entry.turn = self.turn

    def _book(self, items: list[PendingItem]) -> None:
        for item in items:
            for entry in item.cost.entries:
                if entry.source == REASONING:
                    self._size_reasoning(entry, item)
                if self._lacks_tokenizer and entry.basis is Basis.COUNTED:
                    entry.basis = Basis.ESTIMATED
                is_settled = self._lacks_tokenizer and entry.fixed and not self.is_divided
                if entry.basis is Basis.ESTIMATED and not is_settled:
                    self._guesses.append(entry)
            self.doubts.about_presence(item.cost.doubtful)
            item.cost.book(self.ledger)
            if item.cut_at and not self._lacks_tokenizer:
                self.output_limit.add(item.cost.entries, item.cut_at)
            if item.may_lack and item.cost.entries:
                largest = max(item.cost.entries, key=lambda entry: entry.tokens)
                self.doubts.about_size(largest, 0, item.may_lack)

    def _size_reasoning(self, entry: Entry, item: PendingItem) -> None:
        if entry.basis is not Basis.REPORTED:
            # The response was cut short, or is another thread's: no report has its size.
            entry.tokens, entry.basis = item.reasoning_guess, Basis.ESTIMATED
        # A file that was shared often lacks the encrypted text that Codex goes by.
        estimate = item.codex_reasoning or (0 if item.is_plain_reasoning else entry.tokens)
        self._reasoning_by_turn[entry.turn] = self._reasoning_by_turn.get(entry.turn, 0) + estimate
        self._all_reasoning += estimate

    def _book_response(self, response: list[PendingItem], reasoning_tokens: int) -> None:
        has_count = self._usage.reasoning_output_tokens > 0
        counted = (item for item in response if has_count or not item.is_plain_reasoning)
        for entry in (entry for item in counted for entry in item.cost.entries):
            if entry.source == REASONING:
                entry.tokens += reasoning_tokens
                entry.basis, reasoning_tokens = Basis.REPORTED, 0
        self._book(response)
        if reasoning_tokens:
            # The reasoning is in this total, but no item replays it in a later request.
            self._unreplayed = [Entry(REASONING, reasoning_tokens, Basis.REPORTED, self.turn)]
            self.ledger.add(self._unreplayed)
        self._unreplayed += [e for i in response if not i.is_replayed for e in i.cost.entries]
        self._response += response
        if not self._unreplayed and all(i.type != "web_search_call" for i in self._response):
            self._fit_to_output()

    def _fit_to_output(self) -> None:
        """Size the response as the next request pays for it, and hold back what only that does."""
        self._held_back.release()
        entries = [e for item in self._response for e in item.cost.entries if e in self.ledger]
        if self.is_divided:
            self.divider.size_response(entries, self._usage)
            return
        thoughts = [entry for entry in entries if entry.source == REASONING]
        usage = self._usage
        ahead = sum(entry.tokens for entry in entries) - self._surplus - usage.output_tokens
        if thoughts:
            response = Response(
                output_tokens=usage.output_tokens,
                reasoning_tokens=usage.reasoning_output_tokens,
                counted_tokens=ahead + usage.output_tokens - usage.reasoning_output_tokens,
                reasoning_items=len(thoughts),
                calls=sum(item.type.endswith("_call") for item in self._response),
            )
            surplus, first = reasoning_surplus(response, self._itemiser.counter.rules), thoughts[0]
            if surplus.most or self._surplus:
                tokens = first.tokens + surplus.tokens - self._surplus
                self.ledger.revise(first, tokens, Basis.DERIVED if surplus.tokens else first.basis)
                self.doubts.about_size(first, surplus.tokens, surplus.most - surplus.tokens)
                self._surplus = surplus.tokens
        if self._surplus:
            self._held_back.hold(thoughts[0], ahead + self._surplus)
        elif entries and abs(ahead) <= MOST_FRAMING:
            self._held_back.hold(entries[-1], ahead)

    def _take_unreplayed(self, item: PendingItem) -> int:
        if not any(entry.source == REASONING for entry in item.cost.entries):
            return 0
        unreplayed, self._unreplayed = self._unreplayed, []
        self.ledger.remove(unreplayed)
        return sum(entry.tokens for entry in unreplayed)


def _first_text(message: Json) -> str:
    return "".join(text_of(object_of(p).get("text")) for p in list_of(message.get("content"))[:1])
