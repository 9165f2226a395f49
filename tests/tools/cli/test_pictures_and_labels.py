"""`ingot run` sees a picture as a viewer shows it, and gives no class another's name."""

import functools
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from commands import command, refusal, report
from graphs import build, model, new_folder, node, value
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
NAMES = ["cat", "café au lait", "猫", "🐕 dog"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def passing(*shape):
    return build(model([node("Relu", "x", "y")], [value("x", shape)], "y"), "baseline")


def seen(file, channels, *flags):
    """From 0 to 255, with the channels last."""
    command("run", passing(1, channels, "height", "width"), "-i", file, "-o", "seen.npz", "--scale=255", *flags)
    return np.load("seen.npz")["y"][0].transpose(1, 2, 0)


def exif(orientation, order):
    entries = [(256, 4, 1, struct.pack(f"{order}I", 10)), (274, 3, 1, struct.pack(f"{order}Hxx", orientation))]
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(entries))
    return b"Exif\0\0" + start + b"".join(struct.pack(f"{order}HHI4s", *entry) for entry in entries) + bytes(4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("file", "order"), [("p.jpg", "<"), ("p.jpg", ">"), ("p.png", ">"), ("p.webp", "<")])
def test_a_picture_is_turned_upright(file, order, orientation):
    Image.fromarray(PIXELS[..., :3]).save(
        file, exif=exif(orientation, order), quality=100, subsampling=0, lossless=True
    )
    np.testing.assert_allclose(seen(file, 3), ImageOps.exif_transpose(Image.open(file)), atol=3)


@pytest.mark.parametrize(("data", "turns"), [(exif(8, "<")[6:], 1), (exif(8, "<")[6:20], 0), (exif(9, "<")[6:], 0)])
def test_exif_after_the_pixels_counts_unless_it_is_damaged(tmp_path, data, turns):
    Image.fromarray(PIXELS[..., :3]).save("p.png")
    content = (tmp_path / "p.png").read_bytes()
    chunk = struct.pack(">I", len(data)) + b"eXIf" + data + struct.pack(">I", zlib.crc32(b"eXIf" + data))
    (tmp_path / "p.png").write_bytes(content[:-12] + chunk + content[-12:])
    np.testing.assert_allclose(seen("p.png", 3), np.rot90(PIXELS[..., :3], turns), atol=1e-3)


@pytest.mark.parametrize("kind", ["RGBA", "LA", "P", "keyed"])
@pytest.mark.parametrize(
    ("flags", "ground"), [([], (255,) * 3), (["--background=7"], (7,) * 3), (["--background=0,90,200"], (0, 90, 200))]
)
def test_clear_parts_lie_on_the_background(kind, flags, ground):
    if kind == "keyed":
        Image.fromarray(PIXELS[..., :3]).save("p.png", transparency=tuple(PIXELS[0, 0, :3].tolist()))
    else:
        Image.fromarray(PIXELS).convert(kind).save("p.png")
    wanted = Image.alpha_composite(Image.new("RGBA", (10, 6), ground), Image.open("p.png").convert("RGBA"))
    np.testing.assert_allclose(seen("p.png", 3, *flags), wanted.convert("RGB"), atol=1)
    np.testing.assert_allclose(seen("p.png", 1, *flags)[..., 0], wanted.convert("L"), atol=2.5)


def test_an_input_with_four_channels_gets_the_alpha():
    Image.fromarray(PIXELS).save("p.png")
    np.testing.assert_allclose(seen("p.png", 4), PIXELS, atol=1e-3)


@pytest.mark.parametrize(
    ("file", "mode", "options"),
    [
        *(("p.bmp", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
        ("p.webp", "RGB", {"quality": 60}),
        ("p.webp", "RGBA", {"lossless": True}),
    ],
)
def test_bmp_and_webp(file, mode, options):
    Image.fromarray(PIXELS).convert(mode).save(file, **options)
    wanted = Image.alpha_composite(Image.new("RGBA", (10, 6), "white"), Image.open(file).convert("RGBA"))
    np.testing.assert_allclose(seen(file, 3), wanted.convert("RGB"), atol=1)


def test_a_folder_gives_a_line_for_each_picture_and_goes_on_past_damage():
    Path("photos").mkdir()
    Path("labels.txt").write_text("red\ngreen\nblue")
    Path("photos/notes.txt").write_text("BMI,age")
    for colour, extension in ("red", "bmp"), ("green", "JPG"), ("blue", "webp"), ("blue", "png"):
        Image.new("RGB", (40, 30), colour).save(f"photos/{colour}.{extension}")
        Image.fromarray(np.tile(PIXELS[..., :3], (9, 9, 1))).save(cut := Path(f"photos/cut.{extension}"))
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    Path("photos/empty.png").touch()
    arguments = ("run", passing(1, 3, 1, 1), "--labels=labels.txt", "--top=1", "-i")
    done = command(*arguments, "photos", "-o", "all.npz", check=False)
    files = [f"photos/{name}" for name in ("blue.png", "blue.webp", "green.JPG", "red.bmp")]
    lines = [line.rsplit(" ", 1)[0] for line in done.stdout.splitlines()]
    assert lines == [f"{file}: {Path(file).stem}" for file in files]
    assert (done.returncode, done.stderr.count("is damaged")) == (1, 4)
    assert done.stderr.endswith("5 of 9 pictures failed\n")
    assert np.load("all.npz")["file"].tolist() == files
    assert np.load("all.npz")["y"].reshape(4, 3).argmax(1).tolist() == [2, 2, 1, 0]
    listed = report(*arguments, *files[2:])["pictures"]
    assert [(entry["file"], entry["outputs"][0]["top"][0]["label"]) for entry in listed] == [
        ("photos/green.JPG", "green"),
        ("photos/red.bmp", "red"),
    ]
    assert "no PNG, JPEG, BMP or WebP file" in refusal(*arguments, new_folder())


@pytest.mark.parametrize("text", ["white", "256", "-1", "1,2"])
def test_a_wrong_background(text):
    assert "--background takes" in refusal("run", passing(1, 4), f"--background={text}", status=2)


def labelled(tmp_path, content):
    np.save("x.npy", np.float32([[4, 3, 2, 1]]))
    (tmp_path / "labels.txt").write_bytes(content)
    return "run", passing(1, 4), "-i", "x.npy", "--labels", "labels.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("between", "after"), [("\n", ""), ("\r\n", "\r\n\r\n \r\n"), (" \t\n", "\n\n")])
def test_labels_as_people_save_them(tmp_path, encoding, between, after):
    (output,) = report(*labelled(tmp_path, (between.join(NAMES) + after).encode(encoding)))["outputs"]
    assert [entry["label"] for entry in output["top"]] == NAMES


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"background\na\nb\nc\nd\n", "has 5 labels, but the model gives scores for 4 classes"),
        (b"a\nb\nc\n\n", "has 3 labels, but the model gives scores for 4 classes"),
        (b"", "has 0 labels"),
        ("a\ncafé\nc\nd".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("猫\n狗\n鸟\n鱼".encode("gbk"), "not UTF-8"),
        (json.dumps({"label2id": {"a": 0}, "x": 1}).replace(" ", "\n", 3).encode(), "id2label"),
        (json.dumps({"id2label": {"0": "a"}, "x": 1}).replace(" ", "\n", 3).encode(), "has 1 labels"),
        (json.dumps({"id2label": dict(enumerate("ab\0d"))}).encode(), "zero byte"),
        (b'["a",\n"b",\n"c",\n"d"]', "JSON"),
        (b"{0: 'a',\n 1: 'b',\n 2: 'c',\n 3: 'd'}", "one name on each line"),
    ],
)
def test_labels_that_would_misname_a_class(tmp_path, content, words):
    assert words in refusal(*labelled(tmp_path, content), "-o", "out.npz")
    assert not (tmp_path / "out.npz").exists()


def test_labels_name_only_the_output_that_has_as_many_classes(tmp_path):
    nodes = [node("Relu", "x", "scores"), node("Concat", "x x", "more", axis=1), node("Neg", "more", "embeds")]
    _, _, *flags = labelled(tmp_path, b"[PAD]\nb\n\n[MASK]")
    library = build(model(nodes, [value("x", [1, 4])], "scores more embeds"))
    scores, more, embeds = report("run", library, *flags)["outputs"]
    assert [entry["label"] for entry in scores["top"]] == ["[PAD]", "b", "", "[MASK]"]
    assert [sorted(entry) for entry in more["top"]] == [["class", "score"]] * 5
    assert embeds["top"] == []
