"""The error that ended a turn can show that a server refused a request for its size.

Codex knows only OpenAI's refusal. It stores any other as the server wrote it, and carries on as
if the window had room.
"""

import re

from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import object_of, text_of
from ctxleft.window.events import Refused

_LONGEST_MESSAGE = 4_000
_SIZE = r"([1-9]\d{0,8})\b"
# The first that matches holds, so those that name the window come first.
_LOCAL_REFUSALS = (
    rf'exceed_context_size_error.*?"n_ctx\\?": ?{_SIZE}',  # llama.cpp
    rf"exceeds the available context size \({_SIZE}",  # llama.cpp's message alone
    rf"loaded with (?:a )?context length of only {_SIZE}",  # LM Studio
    rf"n_keep\W+\d+\W*>= ?n_ctx\W+{_SIZE}",  # LM Studio
    rf"exceeds the max_model_len {_SIZE}",  # vLLM's Responses API
    rf"longer than the maximum model length of {_SIZE}",  # vLLM's engine
    r"exceed_context_size_error|exceeds the available context size",
    r"initial prompt is greater than the context length",
)
# vLLM took this wording from OpenAI, whose models Codex looks after by itself.
_SHARED_REFUSAL = rf"maximum context length is {_SIZE} tokens"


def refusal_in(error: object, model: str) -> list[Refused]:
    message = text_of(object_of(error).get("message"))[:_LONGEST_MESSAGE]
    if not message:
        return []
    shared = () if identify(model).is_openais else (_SHARED_REFUSAL,)
    for pattern in (*shared, *_LOCAL_REFUSALS):
        if found := re.search(pattern, message, re.DOTALL):
            return [Refused(int(found[1]) if found.lastindex else None)]
    return []
