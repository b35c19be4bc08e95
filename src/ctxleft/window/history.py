"""The items of one window, from a compaction to the next: those booked, and those still pending.

A file does not say which request an item belonged to, and versions of Codex write the provider's
report before, between or after a response's items. So items wait here until a report sorts them
into the request's input, its response, and what came too late for either.
"""

from msgspec.structs import replace

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline, measure_wire
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.events import Author
from ctxleft.window.forecast import CompactionPolicy
from ctxleft.window.itemiser import Appraisal, Appraiser
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis, Category
from ctxleft.window.sources import BASE_INSTRUCTIONS, REASONING, SUMMARY


class History:
    def __init__(self, appraiser: Appraiser, policy: CompactionPolicy) -> None:
        self.ledger = Ledger()
        self.turn = 0
        self.is_whole = True
        self.carried: list[Entry] = []
        """Context that a compaction removed, held in its place until Codex sends it again."""
        self._appraiser = appraiser
        self._policy = policy
        self._reasoning_by_turn: dict[int, int] = {}
        self._pending: list[tuple[Author, Appraisal]] = []
        self._turn_began_at = 0
        self._guesses: list[Entry] = []
        self._instructions: Entry | None = None
        self._instructions_text = ""
        self._holds_instructions = False
        self._tool_lists: list[list[Json]] = []
        self._subtotal: ContextBaseline | None = None
        self._unreplayed: list[Entry] = []
        self._awaits_response = False

    @property
    def pending_tokens(self) -> int:
        return sum(appraisal.tokens for _, appraisal in self._pending)

    @property
    def holds_tools(self) -> bool:
        return bool(self._tool_lists)

    def pending_estimate(self) -> int:
        """The same items, as Codex sizes them."""
        return sum(self._policy.estimate(appraisal.item) for _, appraisal in self._pending)

    def earlier_reasoning(self) -> int:
        """The reasoning of the turns before this one, as Codex sizes it."""
        return sum(tokens for turn, tokens in self._reasoning_by_turn.items() if turn < self.turn)

    def switch_model(self, model: str) -> None:
        self._appraiser.pricer.switch_model(model)

    def set_instructions(self, text: str, tokens: int) -> None:
        """Instructions that travel beside the history, unless it holds them as an item."""
        if self._holds_instructions or text == self._instructions_text:
            return
        self.ledger.remove([self._instructions] if self._instructions else [])
        self._instructions = Entry(BASE_INSTRUCTIONS, tokens, Basis.COUNTED)
        self._instructions_text, self._subtotal = text, None
        self.ledger.add([self._instructions])

    def subtotal(self) -> ContextBaseline:
        """The proposal's measurement, as far as the history holds what was sent."""
        if self._subtotal is None:
            self._subtotal = measure_wire(self._instructions_text, self._tool_lists)
        return self._subtotal

    def start_turn(self) -> None:
        self._turn_began_at = len(self._pending)
        self._awaits_response = False

    def joins_last_response(self, author: Author) -> bool:
        """Old versions write a report before the response that it is about."""
        return self._awaits_response and author is Author.MODEL

    def append(self, author: Author, item: Json) -> None:
        appraisal = self._appraise(item)
        resent = {entry.source.resent_as for entry in appraisal.entries}
        replaced = [entry for entry in self.carried if entry.source.resent_as in resent]
        if self.joins_last_response(author):
            self._book_response([appraisal], self._take_unreplayed(appraisal))
            return
        self._awaits_response = False
        if replaced:
            self.ledger.remove(replaced)
            self.carried = [entry for entry in self.carried if entry in self.ledger]
            self._book([appraisal])
        else:
            self._pending.append((author, appraisal))

    def book_pending(self) -> None:
        self._book([appraisal for _, appraisal in self._pending])
        self._pending, self._turn_began_at = [], 0

    def book_input(self) -> list[Appraisal]:
        """Book what the reported request was sent, and return its response, not yet booked."""
        end = len(self._pending)
        while end > self._turn_began_at and self._pending[end - 1][0] is not Author.MODEL:
            end -= 1
        start = end
        while start > self._turn_began_at and self._pending[start - 1][0] is Author.MODEL:
            start -= 1
        if start == end:
            start = end = len(self._pending)
        appraisals = [appraisal for _, appraisal in self._pending]
        self.ledger.remove(self.carried + self._unreplayed)
        self._book(appraisals[:start])
        self.carried, self._unreplayed = [], []
        self._pending, self._turn_began_at = self._pending[end:], 0
        return appraisals[start:end]

    def book_response(self, response: list[Appraisal], usage: TokenUsage) -> None:
        self._awaits_response = not response
        self._book_response(response, usage.reasoning_output_tokens)

    def take_guesses(self) -> list[Entry]:
        """The estimated entries that have arrived since this was last asked."""
        guesses, self._guesses = self._guesses, []
        return [entry for entry in guesses if entry in self.ledger]

    def resendable(self) -> list[Entry]:
        """Copies of the context that Codex would send again if this history were lost."""
        return [replace(e, turn=0) for e in self.ledger if e.source.resent_as and not e.stale]

    def carry(self, context: list[Entry]) -> None:
        """Hold the place of those kinds of `context` that this history lacks."""
        present = {entry.source.resent_as for entry in self.ledger}
        self.carried = [replace(e) for e in context if e.source.resent_as not in present]
        self.ledger.add(self.carried)

    def expect_summary(self) -> None:
        """A compaction always leaves a summary, even in a file that lacks it."""
        if not any(entry.source.category is Category.SUMMARY for entry in self.ledger):
            self._book([Appraisal({}, [Entry(SUMMARY, 0, Basis.ESTIMATED)])])

    def roll_back(self, turns: int) -> None:
        self.book_pending()
        self.turn = max(0, self.turn - turns)
        self.ledger.roll_back(self.turn)
        by_turn = self._reasoning_by_turn.items()
        self._reasoning_by_turn = {turn: tokens for turn, tokens in by_turn if turn <= self.turn}

    def _appraise(self, item: Json) -> Appraisal:
        appraisal = self._appraiser.appraise(item, reasoning_tokens=0)
        if appraisal.opens_turn:
            self._open_turn()
        for entry in appraisal.entries:
            entry.turn = self.turn
            if entry.source.category is Category.IMAGES:
                entry.basis = Basis.ESTIMATED  # the server may scale it
        if item.get("type") == "additional_tools":
            self._tool_lists.append([*map(object_of, list_of(item.get("tools")))])
            self._subtotal = None
        elif appraisal.entries and appraisal.entries[0].source == BASE_INSTRUCTIONS:
            appraisal.dropped += [self._instructions] if self._instructions else []
            self._instructions_text = _first_text(item)
            self._holds_instructions, self._subtotal = True, None
        return appraisal

    def _open_turn(self) -> None:
        """Updates to the set-up that directly precede a message go with its turn."""
        self.turn += 1
        for author, appraisal in reversed(self._pending if self.turn > 1 else []):
            if author is not Author.CLIENT or not all(e.fixed for e in appraisal.entries):
                break
            for entry in appraisal.entries:
                entry.turn = self.turn

    def _book(self, appraisals: list[Appraisal]) -> None:
        for appraisal in appraisals:
            for entry in appraisal.entries:
                if entry.source == REASONING:
                    self._size_reasoning(entry, appraisal.item)
                if entry.basis is Basis.ESTIMATED:
                    self._guesses.append(entry)
            appraisal.book(self.ledger)

    def _size_reasoning(self, entry: Entry, item: Json) -> None:
        if entry.basis is not Basis.REPORTED:
            # Its response was cut short, or is another thread's: no report has its size.
            entry.tokens, entry.basis = self._appraiser.guess(item), Basis.ESTIMATED
        estimate = self._policy.estimate_reasoning(item, entry.tokens)
        self._reasoning_by_turn[entry.turn] = self._reasoning_by_turn.get(entry.turn, 0) + estimate

    def _book_response(self, response: list[Appraisal], reasoning_tokens: int) -> None:
        for entry in (entry for appraisal in response for entry in appraisal.entries):
            if entry.source == REASONING:
                entry.tokens += reasoning_tokens
                entry.basis, reasoning_tokens = Basis.REPORTED, 0
        self._book(response)
        if reasoning_tokens:
            # Part of this total, but with no item to replay it is in no later request.
            self._unreplayed = [Entry(REASONING, reasoning_tokens, Basis.REPORTED, self.turn)]
            self.ledger.add(self._unreplayed)
        for appraisal in response:
            if appraisal.item.get("type") == "web_search_call" and not appraisal.item.get("action"):
                self._unreplayed += appraisal.entries  # it searched for nothing, and keeps nothing

    def _take_unreplayed(self, appraisal: Appraisal) -> int:
        if not any(entry.source == REASONING for entry in appraisal.entries):
            return 0
        unreplayed, self._unreplayed = self._unreplayed, []
        self.ledger.remove(unreplayed)
        return sum(entry.tokens for entry in unreplayed)


def _first_text(message: Json) -> str:
    return "".join(text_of(object_of(p).get("text")) for p in list_of(message.get("content"))[:1])
