"""What `explain` finds, as markup: jumps, compactions, and what the tokens were spent on."""

from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    CompactionEffect,
    Explanation,
    Jump,
    Reread,
    Share,
)
from ctxleft.views.finding_words import SHARE_NAMES, when_compacted, with_runs
from ctxleft.views.page.markup import card, folded, label, notes, row, side_by_side, table, text
from ctxleft.views.words import joined

_FIRST_LANDMARKS = 3
_FIRST_ACTIVITIES = 8
# A long session has hundreds of compactions, and the page holds the lists of each.
_MOST_PER_COMPACTION = 10


def landmarks(found: Explanation) -> str:
    """Lists the places on the chart that a reader is likely to look for, as links to them."""
    jumps = folded([_jump_row(jump) for jump in found.jumps], _FIRST_LANDMARKS)
    cuts = [_compaction_row(each) for each in found.compactions]
    return side_by_side(
        table(["Largest jumps", "Request", "Added"], jumps, "linked"),
        table(
            ["Compactions", "Before", "After"], folded(cuts, _FIRST_LANDMARKS, len(cuts)), "linked"
        ),
    )


def compactions(found: Explanation) -> str:
    """Each has a card, which the script shows with the request that follows it."""
    return "".join(_compaction_card(each, found) for each in found.compactions)


def spending(found: Explanation) -> str:
    figures = ["In window", "Ever added"]
    activities = [_share_row(SHARE_NAMES[each.name], each) for each in found.activities]
    commands, files = (
        folded([_share_row(with_runs(each), each) for each in shares], _FIRST_ACTIVITIES)
        for shares in (found.commands, found.files)
    )
    again = [
        row(_reread(each), *(_tokens(n, True) for n in (each.tokens_in_window, each.tokens)))
        for each in found.read_again
    ]
    tables = side_by_side(
        table(["By activity", *figures], folded(activities, _FIRST_ACTIVITIES)),
        table(["By command", *figures], commands),
        table(["By file", *figures], files),
        table(["Read again", *figures], folded(again, _FIRST_ACTIVITIES)),
    )
    remarks = notes(
        [
            "“In window” is what the session ends with.",
            "“×2 of 5” means that two of five runs are still there." * bool(commands or files),
            "“Read again” is output whose lines had come before." * bool(again),
            "The sign ≈ marks an estimate." * (">≈" in tables),
        ]
    )
    return tables and card("spending", "What filled the conversation", tables, remarks)


def _link(request: int, words: str, shows: str) -> str:
    return f'<a href="#request={request}" data-shows="{shows}">{words}</a>'


def _jump_row(jump: Jump) -> str:
    aside = joined(f"turn {jump.turn}", None if jump.in_window else "no longer in the window")
    name = _link(jump.request, label(jump.cause, aside), "chart")
    return row(name, f"{jump.request:,}", f"+{jump.tokens:,}")


def _compaction_row(effect: CompactionEffect) -> str:
    words = label(f"Compaction {effect.number}", f"after request {effect.after_request:,}")
    return row(_link(effect.after_request + 1, words, "compaction"), *_both_sides(effect))


def _both_sides(effect: CompactionEffect) -> tuple[str, str]:
    return f"{effect.before_tokens:,}", _tokens(effect.after_tokens, effect.after_is_estimated)


def _compaction_card(effect: CompactionEffect, found: Explanation) -> str:
    turns = found.turns[effect.turn - 1 : effect.turn]
    sentences = [f"That turn began “{each.opening_words}”" for each in turns if each.opening_words]
    if again := sum(each.tokens for each in effect.read_again):
        sentences.append(f"The agent then read about {again:,} of the dropped tokens again.")
    sentences.append("“Before” includes what had arrived since the request before it.")
    if effect.after_is_estimated:
        sentences.append("No request has followed, so “After” is an estimate.")
    sides = ["Before", "After"]
    categories = [_sides_row(SHARE_NAMES[each.name], each) for each in effect.categories]
    categories.append(row("In all", *_both_sides(effect), look="total"))
    commands, files = (
        folded([_sides_row(each.name, each) for each in rows], 3, _MOST_PER_COMPACTION)
        for rows in (effect.commands, effect.files)
    )
    rereads = [row(_reread(each), _tokens(each.tokens, True)) for each in effect.read_again]
    details = (
        table(["By command", *sides], commands),
        table(["By file", *sides], files),
        table(["Read again afterwards", "Tokens"], folded(rereads, 3, _MOST_PER_COMPACTION)),
    )
    by_category = table(["By category", *sides], folded(categories, len(categories)))
    tables = side_by_side(by_category, f"<div>{''.join(details)}</div>")
    return (
        f'<section class="card compaction" data-position="{effect.after_request}" tabindex="-1" '
        f"hidden><h2>{text(when_compacted(effect))}</h2>{notes(sentences)}{tables}</section>"
    )


def _share_row(name: str, share: Share) -> str:
    sizes = (_tokens(each, share.estimated) for each in (share.tokens, share.added_tokens))
    return row(label(name), *sizes)


def _sides_row(name: str, sides: BeforeAndAfter) -> str:
    return row(label(name), *(_tokens(n, sides.estimated) for n in (sides.before, sides.after)))


def _reread(reread: Reread) -> str:
    return label(reread.name, f"×{reread.times}" if reread.times > 1 else None)


def _tokens(tokens: int, estimated: bool) -> str:
    return f"{'≈' if estimated and tokens else ''}{tokens:,}".replace("-", "−")
