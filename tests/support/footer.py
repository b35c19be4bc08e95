"""What Codex sends with a poll, and the text of the tree that it gets back."""

from support.rollouts import THREAD, WINDOW


def state(thread=THREAD, used=135_200, items=(), **fields):
    context = {"context_window_size": WINDOW, "used_tokens": used, "used_percentage": 50}
    return {
        "config": {"statusline_items": list(items)},
        "thread": {"id": thread, "usage": {"context": context if used else {}}} | fields,
    }


def text_of(tree):
    return tree if isinstance(tree, str) else "".join(map(text_of, tree["children"]))
