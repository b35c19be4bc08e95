import base64
import hashlib
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxleft.tokens import tokenizer
from ctxleft.tokens.tokenizer import SPLIT_PATTERN, VOCABULARY, count_tokens


def test_the_vocabulary_and_pattern_are_the_ones_that_tiktoken_pins(monkeypatch):
    from tiktoken_ext import openai_public

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    official = openai_public.o200k_base()
    tokens = msgspec.msgpack.decode(VOCABULARY.read_bytes())
    text = b"".join(b"%s %d\n" % (base64.b64encode(t), rank) for rank, t in enumerate(tokens))

    assert hashlib.sha256(text).hexdigest() == official["mergeable_ranks"]
    assert official["pat_str"] == SPLIT_PATTERN


def test_the_notice_gives_the_hash_of_the_shipped_file():
    notice = VOCABULARY.with_suffix(".NOTICE").read_text()
    assert hashlib.sha256(VOCABULARY.read_bytes()).hexdigest() in notice


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("", 0), ("hello world", 2), ("<|endoftext|>", 7), ("a\ud800b", 3)],
    ids=["empty", "words", "special token", "lone surrogate"],
)
def test_counts(text, tokens):
    assert count_tokens(text) == tokens


@pytest.mark.parametrize(("character", "tokens"), [(" ", 7813), ("a", 125_000), ("\n", 62_500)])
def test_a_run_of_a_million_characters_is_counted(character, tokens):
    assert count_tokens(character * 1_000_000) == tokens


@given(st.text("ab'sZ09é中 \n\t.,/\"-", max_size=30))
def test_cutting_a_long_text_does_not_change_its_count(line):
    text = f"{line} end " * (70_000 // (len(line) + 5))
    assert count_tokens(text) == len(tokenizer._encoding().encode_ordinary(text))


def test_importing_pricing_loads_no_heavy_library():
    program = (
        "import sys, ctxleft.tokens.counter, ctxleft.tokens.tokenizer;"
        "assert not {'tiktoken', 'imagesize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
