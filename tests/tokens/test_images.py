import base64
import math
import struct

import pytest

from ctxleft.tokens import images
from ctxleft.tokens.images import count_image, read_size
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Kind


def data_url(data):
    return "data:image/png;base64," + base64.b64encode(data).decode()


def png(width, height, padding=64):
    header = struct.pack(">I4sIIBB", 13, b"IHDR", width, height, 8, 2)
    return data_url(b"\x89PNG\r\n\x1a\n" + header + bytes(padding))


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("gpt-4o", (1024, 1024), "high", 85 + 4 * 170),
        ("gpt-4o", (2048, 4096), "auto", 85 + 6 * 170),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-4o", (8192, 512), "high", 85 + 4 * 170),
        ("o1", (100, 100), "auto", 75 + 150),
        ("gpt-4o", (500, 500), "high", 85 + 170),
        ("gpt-5.5", (300, 300), "low", 121),
        ("o3", (100, 100), "auto", 75 + 150),
        ("gpt-4o-mini", (100, 100), "auto", 8500),
        ("gpt-5.1", (100, 100), "auto", 210),
        ("gpt-4.1-nano", (128, 128), "auto", 41),
        ("gpt-5-mini", (1800, 2400), "high", 1744),  # 33 × 44 patches
        ("gpt-5.4", (2048, 2048), "auto", 3001),
        ("gpt-5.4", (2048, 2048), "original", 4917),
        ("gpt-5.5", (2048, 2048), "low", 309),
        ("gpt-5.5", (4096, 4096), "auto", 12_001),
        ("gpt-5.6-sol", (330, 291), "auto", 133),
        ("gpt-5.6-sol", (4096, 512), "high", 616),
        ("gpt-6.3-astra", (4096, 512), "high", 2459),
        ("gpt-6.3-astra", (4096, 4096), "original", 19_662),
        ("gpt-5.5", (1, 1_000_000), "high", 78),
        ("gpt-4o", (1414, 1887), "high", 85 + 4 * 170),  # 768 × 1024.9, rounded down
        ("gpt-6", (825, 3507), "high", 2939),  # 768 × 3264.7, rounded down: 24 × 102 patches
        ("gpt-5.5", (6144, 98), "high", 155),  # 2048 × 32.7, rounded to the nearest
    ],
)
def test_an_image_is_counted_by_its_pixels(model, size, detail, tokens):
    piece = count_image({"image_url": png(*size), "detail": detail}, identify(model).rules)
    assert (piece.tokens, piece.estimated) == (tokens, False)


@pytest.mark.parametrize(
    ("model", "detail", "rate", "side", "patches"),
    [
        ("gpt-4.1-mini", "high", 162, 2048, 64 * 64),
        ("gpt-4.1-nano", "high", 246, 2048, 39 * 39),
        ("o4-mini", "high", 172, 2048, 39 * 39),
        ("gpt-5-mini", "high", 120, 2048, 39 * 39),
        ("gpt-5-nano", "high", 150, 2048, 39 * 39),
        ("gpt-5.2", "high", 120, 2048, 64 * 64),
        ("gpt-5.3", "high", 120, 2048, 50 * 50),
        ("gpt-5.5", "low", 120, 512, 16 * 16),
        ("gpt-5.5", "original", 120, 6000, 100 * 100),
        ("gpt-5.6", "original", 120, 65_535, 173 * 173),
        ("gpt-6", "high", 120, 65_535, 50 * 50),
    ],
)
def test_a_strip_shrinks_to_the_longest_side_and_a_square_to_the_most_patches(
    model, detail, rate, side, patches
):
    for size, covered in [((200_000, 1), math.ceil(side / 32)), ((20_000, 20_000), patches)]:
        piece = count_image({"image_url": png(*size), "detail": detail}, identify(model).rules)
        assert piece.tokens == math.ceil(covered * rate / 100) + 1


@pytest.mark.parametrize(
    ("model", "height", "is_refused"),
    [("gpt-6", 4800, False), ("gpt-6", 4801, True), ("gpt-5.5", 4801, False)],
)
def test_an_image_that_the_server_would_refuse_is_an_estimate(model, height, is_refused):
    piece = count_image({"image_url": png(6400, height)}, identify(model).rules)
    assert piece.estimated is ("too large" in piece.caveat) is is_refused


def test_an_image_of_unknown_size_is_taken_for_1024_pixels_square():
    piece = count_image({"image_url": "https://example.com/a.png"}, identify("gpt-5.5").rules)
    assert (piece.tokens, piece.estimated) == (math.ceil(32 * 32 * 1.2) + 1, True)


def test_an_image_in_a_result_keeps_its_place_and_its_tool(pieces):
    output = [{"type": "input_text", "text": "ok"}, {"type": "input_image", "image_url": png(9, 9)}]
    image = pieces(
        {"type": "function_call", "name": "look", "call_id": "1"},
        {"type": "function_call_output", "call_id": "1", "output": output},
    )[-1]
    assert (image.kind, image.slot, image.name, image.tokens) == (Kind.IMAGE, 1, "look", 3)


@pytest.mark.parametrize(
    ("url", "tokens"),
    [(png(320, 320, padding=50_000), 121), ("data:audio/wav;base64," + "k3Jx" * 9_000, 1_000)],
    ids=["image", "audio"],
)
def test_a_file_inside_an_unknown_item_is_not_counted_as_text(cost, url, tokens):
    def holding(url):
        return cost({"type": "code_interpreter_call", "outputs": [{"type": "image", "url": url}]})

    assert holding(url) - holding("") == pytest.approx(tokens, abs=1)


def test_only_the_header_is_decoded(monkeypatch):
    decode, lengths = images._decode, []
    monkeypatch.setattr(images, "_decode", lambda t: lengths.append(len(t)) or decode(t))
    assert read_size(png(640, 480, padding=1_000_000)) == (640, 480)
    assert sum(lengths) < 10_000


def test_a_jpeg_is_read_past_long_metadata():
    metadata = b"\xff\xe2" + struct.pack(">H", 60_002) + bytes(60_000)
    frame = b"\xff\xc0" + struct.pack(">HBHHB", 17, 8, 480, 640, 3) + bytes(9)
    assert read_size(data_url(b"\xff\xd8" + metadata * 2 + frame)) == (640, 480)


@pytest.mark.parametrize(
    "url",
    ["", "https://example.com/a.png", "data:image/png;base64,é!", data_url(b"text"), png(0, 0)],
)
def test_anything_else_has_no_size(url):
    assert read_size(url) is None
