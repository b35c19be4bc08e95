"""Images and audio, for models that take them and models that do not."""

import json
import struct
import wave
import zlib

from support.conversation import default_model_only, tokens_in
from support.replies import remote_compaction, say


def image(user, width, height):
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((width + 1) * height))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    path = user.codex.project / f"{width}x{height}.png"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return {"type": "localImage", "path": str(path)}


def audio(user):
    path = user.codex.project / "note.wav"
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(64_000))
    return {"type": "localAudio", "path": str(path)}


def make_text_only(user, slug):
    catalog = json.loads(user.codex.run("debug", "models", "--bundled").stdout)
    [entry] = [entry for entry in catalog["models"] if entry["slug"] == slug]
    entry["input_modalities"] = ["text"]
    path = user.codex.home / "models.json"
    path.write_text(json.dumps(catalog))
    user.codex.configure(model_catalog_json=str(path))


def test_images_that_are_attached_resized_and_viewed(user):
    view = user.tool("view_image", {"path": image(user, 800, 600)["path"]}, show="image")
    user.says("Hello", say())
    user.says("What is this?", say(), attach=[image(user, 640, 480)])
    user.says("And this large one?", say(), attach=[image(user, 4_000, 3_000)])
    user.says("Look at the third", view, say())

    assert tokens_in("images", user.conforms()) > 2_000


def test_audio(user):
    user.says("Hello", say())
    user.says("Listen to this", say(), attach=[audio(user)])
    user.says("Thanks", say())

    user.conforms()


def test_an_image_for_a_text_only_model(user):
    make_text_only(user, user.model)
    # With a user's catalogue Codex keeps its lines on planning, which no rollout shows.
    instructions = user.codex.home / "instructions.md"
    instructions.write_text("Be brief.")
    user.codex.configure(model_instructions_file=str(instructions))
    user.says("Hello", say())
    user.says("What is this?", say("I cannot see it."), attach=[image(user, 640, 480)])
    user.says("Never mind", say())

    assert tokens_in("images", user.conforms()) < 100


@default_model_only
def test_a_change_to_a_text_only_model_after_an_image_and_audio(user):
    make_text_only(user, "gpt-6.2-sol")
    user.says("Hello", say())
    user.says("What are these?", say(), attach=[image(user, 640, 480), audio(user)])
    user.says("Your turn", say(), model="gpt-6.2-sol")
    user.says("Thanks", say())

    assert tokens_in("images", user.conforms(setup_changes_at=[3])) < 100


@default_model_only
def test_a_compaction_after_an_image_and_audio(user):
    user.says("Hello", say())
    user.says("What are these?", say(), attach=[image(user, 640, 480), audio(user)])
    user.compacts(remote_compaction())
    user.says("Go on", say())

    user.conforms()
