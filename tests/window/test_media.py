"""Codex sends a notice in place of an image or audio that the model does not take."""

import json
import os
from pathlib import Path

import pytest

from support.rollouts import Rollout, message

IMAGE = {"type": "input_image", "image_url": "https://example.com/cart.png"}
AUDIO = {"type": "input_audio", "audio_url": "data:audio/wav;base64,AAAA"}
NOTICE_TOKENS = 10


@pytest.fixture(autouse=True)
def catalogue():
    home = Path(os.environ["CODEX_HOME"])
    home.mkdir(exist_ok=True)
    models = [{"slug": "gpt-5.4", "input_modalities": ["text"]}]
    (home / "models_cache.json").write_text(json.dumps({"models": models}))


def attached(part, model):
    rollout = Rollout(model=model).turn(10_000).user("What is this?")
    return rollout.item(message("user") | {"content": [part]})


def images(rollout):
    return sum(part.tokens for part in rollout.read().parts if part.category == "images")


@pytest.mark.parametrize(
    ("part", "taken_by", "refused_by"),
    [(IMAGE, "gpt-5.5", "gpt-5.4"), (AUDIO, "gpt-6.3-astra", "gpt-6.2-sol")],
)
def test_only_a_model_that_takes_the_media_pays_for_it(part, taken_by, refused_by):
    taken = attached(part, taken_by).read().reading.pending_tokens
    refused = attached(part, refused_by).read().reading.pending_tokens

    assert refused < 3 * NOTICE_TOKENS
    assert taken > 1_000


def test_an_image_leaves_and_returns_with_the_model():
    rollout = attached(IMAGE, "gpt-5.5").say().report(11_000, 5)
    size = images(rollout)

    rollout.user(model="gpt-5.4").say().report(10_050, 5)
    assert images(rollout) < 2 * NOTICE_TOKENS < size

    rollout.user(model="gpt-5.5").say().report(11_050, 5)
    assert images(rollout) == size
