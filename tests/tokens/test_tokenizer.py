"""tiktoken, OpenAI's own tokenizer, is the oracle for `count_tokens`."""

import base64
import hashlib
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from splintr import Tokenizer
from tiktoken_ext import openai_public

from ctxleft.tokens.tokenizer import count_tokens

from support.shared_data import shared_files
from support.tools import REPOSITORY

VOCABULARY = Path(__file__).parent / "data" / "o200k_base.msgpack"
AWKWARD = ["<|", "|>", "<|endoftext|>", "'S", "'ll", "\r\n", "  ", "\ud83d", "\ude00", "1234", "//"]


@pytest.fixture(scope="module")
def oracle():
    """tiktoken would download its vocabulary, so it gets a copy with the hash that it pins."""

    def load_copy(url, expected_hash):
        ranks = {
            token: n for n, token in enumerate(msgspec.msgpack.decode(VOCABULARY.read_bytes()))
        }
        original = b"".join(b"%s %d\n" % (base64.b64encode(t), n) for t, n in ranks.items())
        assert hashlib.sha256(original).hexdigest() == expected_hash
        return ranks

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(openai_public, "load_tiktoken_bpe", load_copy)
        encoding = tiktoken.Encoding(**openai_public.o200k_base())
    return lambda text: len(encoding.encode_ordinary(text))


def test_the_notice_gives_the_hash_of_the_vocabulary():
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


def test_every_special_token_that_splintr_knows_is_ordinary_text(oracle):
    splintr = Tokenizer.from_pretrained("o200k_base")
    ordinary_tokens = 199_998
    spellings = splintr.decode_batch_lossy(
        [[n] for n in range(ordinary_tokens, splintr.vocab_size)]
    )

    assert "<|endoftext|>" in spellings
    assert list(map(count_tokens, spellings)) == list(map(oracle, spellings))


@given(st.lists(st.text() | st.sampled_from(AWKWARD)).map("".join))
def test_any_text_counts_as_in_tiktoken(oracle, text):
    assert count_tokens(text) == oracle(text)


@given(st.text("ab'sZ09é中 \n\t.,/\"-", max_size=30))
def test_cutting_a_long_text_does_not_change_its_count(oracle, line):
    text = f"{line} end " * (70_000 // (len(line) + 5))
    assert count_tokens(text) == oracle(text)


def test_this_projects_code_and_prose_count_as_in_tiktoken(oracle):
    paths = [*REPOSITORY.glob("docs/*.md"), *REPOSITORY.glob("src/**/*.py")]
    texts = [path.read_text(encoding="utf-8") for path in paths]

    assert len(texts) > 50
    assert list(map(count_tokens, texts)) == list(map(oracle, texts))


@pytest.mark.parametrize("path", shared_files("requests.jsonl"))
def test_real_requests_count_as_in_tiktoken(oracle, path):
    lines = path.read_text(encoding="utf-8").split("\n")
    assert list(map(count_tokens, lines)) == list(map(oracle, lines))


def test_importing_the_counter_loads_no_heavy_library():
    program = (
        "import sys, ctxleft.tokens.counter, ctxleft.tokens.tokenizer;"
        "assert not {'splintr', 'imagesize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
