"""`--picture`, against Pillow and OpenCV."""

import ctypes
import functools
import mmap

import cv2
import ingot
import numpy as np
import onnx
import pytest
from commands import STRICT, command, refusal, report
from graphs import build, load, model, node, random, value, whole
from hosts import ARM64, ARMV7, PROGRAMS, ROOT
from instruction_sets import on_every_set
from pictures import assert_as_pillow, fitted, noise, scene, showing
from PIL import Image
from windows import run

CANVAS = (40, 52)
PAD = (1, 2, 3)
SIZES = [(2, 2), (40, 52), (80, 104), (38, 130), (22, 6), (270, 482), (700, 20), (2, 1000)]
ODD_SIZES = [(1, 1), (1, 9), (37, 1), (121, 259), (41, 53)]


@functools.cache
def on_each_set(fit, resample):
    pad = PAD if fit == "letterbox" else None
    options = {"picture": "image", "fit": fit, "resample": resample, "size": CANVAS, "scale": 255, "pad": pad}
    return on_every_set(showing("n", "c", "h", "w"), **options)


def seen(loaded, picture):
    return loaded.run({"image": picture})[0].transpose(0, 2, 3, 1)


def before_a_guard_page(array):
    """Reading past its last byte ends the process."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = memory[size - array.nbytes : size].reshape(array.shape)
    copy[...] = array
    return copy


FORMATS = {
    "rgb": (lambda height, width: (height, width, 3), None),
    "bgr": (lambda height, width: (height, width, 3), cv2.COLOR_BGR2RGB),
    "rgba": (lambda height, width: (height, width, 4), cv2.COLOR_RGBA2RGB),
    "bgra": (lambda height, width: (height, width, 4), cv2.COLOR_BGRA2RGB),
    "grey": (lambda height, width: (height, width), cv2.COLOR_GRAY2RGB),
    "nv12": (lambda height, width: (height * 3 // 2, width), cv2.COLOR_YUV2RGB_NV12),
    "i420": (lambda height, width: (height * 3 // 2, width), cv2.COLOR_YUV2RGB_I420),
    "yuy2": (lambda height, width: (height, width, 2), cv2.COLOR_YUV2RGB_YUY2),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_bytes_of_opencv(name):
    shape_of, code = FORMATS[name]
    for size in SIZES + (ODD_SIZES if name not in ("nv12", "i420", "yuy2") else []):
        pixels = before_a_guard_page(noise(*shape_of(*size)))
        wanted = fitted(pixels if code is None else cv2.cvtColor(pixels, code), CANVAS, "letterbox", "opencv", PAD)
        for loaded in on_each_set("letterbox", "opencv")[1]:
            np.testing.assert_array_equal(seen(loaded, ingot.Picture(pixels, name))[0], wanted, err_msg=f"{size}")


@pytest.mark.parametrize(
    ("colours", "red", "blue"),
    [("bt709", 0.2126, 0.0722), ("bt601-full", 0.299, 0.114), ("bt709-full", 0.2126, 0.0722)],
)
def test_other_colours_and_planes_of_odd_sizes(colours, red, blue):
    y, u, v = noise(39, 52), noise(20, 26), noise(20, 26)[::-1]
    light = y / 255 if "full" in colours else np.maximum(y - 16.0, 0) / 219
    cb, cr = ((plane.repeat(2, 0).repeat(2, 1)[:39] - 128.0) / (255 if "full" in colours else 224) for plane in (u, v))
    r, b = light + 2 * (1 - red) * cr, light + 2 * (1 - blue) * cb
    wanted = 255 * np.stack([r, (light - red * r - blue * b) / (1 - red - blue), b], -1).clip(0, 1)
    for loaded in on_each_set("letterbox", "opencv")[1]:
        for picture in (
            ingot.Picture([y, u, v], "i420", colours),
            ingot.Picture([y, np.dstack([u, v])], "nv12", colours),
        ):
            np.testing.assert_allclose(seen(loaded, picture)[0, :39], wanted, atol=0.501)


def test_bicubic_crops_as_pillow_whatever_the_threads_and_the_batch():
    library, models = on_each_set("crop", "bicubic")
    batch = [scene(*size) for size in [*SIZES[:-1], *ODD_SIZES, (1080, 1920)]]
    wanted = np.stack([fitted(rgb, CANVAS, "crop", "bicubic") for rgb in batch])
    for loaded in models:
        assert_as_pillow(together := seen(loaded, batch), wanted)
        alone = ingot.load(library, threads=1, instruction_set=loaded.instruction_set)
        np.testing.assert_array_equal(together, np.concatenate([seen(alone, rgb) for rgb in batch]))


def test_any_strides_and_pillow_images():
    loaded, large = on_each_set("letterbox", "opencv")[1][0], noise(90, 120, 4)
    rgb = large[..., :3].copy()
    views = [large[..., :3], rgb[::-1], rgb[5:, 7:-9], rgb[:, ::-1], rgb[..., ::-1], rgb[::2, ::3], rgb.swapaxes(0, 1)]
    for view in [*views, np.broadcast_to(rgb[:1], rgb.shape), np.broadcast_to(rgb[0, 0], rgb.shape), rgb[:1, :1]]:
        np.testing.assert_array_equal(seen(loaded, view), seen(loaded, view.copy()))
    np.testing.assert_array_equal(seen(loaded, np.stack([rgb, rgb[::-1]])), seen(loaded, [rgb, rgb[::-1]]))
    for image in (Image.fromarray(rgb).convert(mode) for mode in ("RGB", "L", "P", "CMYK", "1")):
        np.testing.assert_array_equal(seen(loaded, image), seen(loaded, np.asarray(image.convert("RGB"))))
    on_white = Image.alpha_composite(Image.new("RGBA", (120, 90), "white"), Image.fromarray(large))
    np.testing.assert_array_equal(seen(loaded, Image.fromarray(large)), seen(loaded, np.asarray(on_white)[..., :3]))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: np.zeros((0, 4, 3), np.uint8), "input 'image': the picture is empty"),
        (lambda: [], "has no picture"),
        (lambda: random(4, 4, 3), "uint8.*not float32"),
        (lambda: "cat.png", "not str"),
        (lambda: noise(3, 8, 9), r"\[height, width, 3\], not \[3, 8, 9\]"),
        (lambda: Image.new("I;16", (2, 2)), "more than 8 bits"),
        (lambda: ingot.Picture(noise(4, 4, 3), "bgra"), r"\[height, width, 4\]"),
        (lambda: ingot.Picture(noise(4, 4), "nv12"), "even sizes"),
        (lambda: ingot.Picture([noise(4, 4), noise(2, 1, 2)], "nv12"), "half the size"),
        (lambda: ingot.Picture(noise(4, 3, 2), "yuy2"), "even width"),
        (lambda: ingot.Picture(noise(4, 4), "nv21"), "one of rgb"),
    ],
)
def test_what_is_no_picture(make, words):
    with pytest.raises(ingot.Error, match=words):
        seen(on_each_set("letterbox", "opencv")[1][0], make())


def test_bytes_with_the_channels_last_in_the_order_of_opencv():
    loaded = load(showing(*CANVAS, 3, dtype=np.uint8), picture="image", channels="bgr", fit="letterbox", pad=PAD)
    for rgb in (noise(*size, 3) for size in SIZES):
        wanted = fitted(rgb, CANVAS, "letterbox", "bilinear", PAD)[..., ::-1]
        assert_as_pillow(loaded.run({"image": rgb})[0], wanted)


def test_grey_halves_of_a_picture_s_own_size_beside_another_input():
    inputs = [value("offset", ["n", 1, 1, "w"], np.float16), value("image", ["n", 1, "h", "w"], np.float16)]
    loaded = load(model([node("Concat", "image offset", "y", axis=2)], inputs, "y"), picture="image", mean=0.5, std=2)
    rgb, offset = noise(7, 33, 3), np.float16(whole(1, 1, 1, 33))
    (got,) = loaded.run({"image": rgb, "offset": offset})
    np.testing.assert_allclose(got[0, 0, :7], (rgb @ [0.299, 0.587, 0.114] / 255 - 0.5) / 2, atol=2e-4)
    np.testing.assert_array_equal(got[:, :, 7:], offset)
    with pytest.raises(ingot.Error, match="differ: 33 and 32"):
        loaded.run({"image": rgb[:, 1:], "offset": offset})
    with pytest.raises(ingot.Error, match="picture 1 would have another size"):
        loaded.run({"image": [rgb, rgb[1:]], "offset": offset.repeat(2, 0)})


def test_a_gpu_gets_the_host_s_result():
    nodes = [node("Conv", "image w", "y")]
    source = model(nodes, [value("image", [1, 3, *CANVAS])], "y", {"w": whole(16, 3, 3, 3)})
    library = build(source, picture="image", device="opencl")
    places = {layer["kernel"]: layer["place"] for layer in ingot.inspect(library)["models"][0]["gpu"]["layers"]}
    assert places["picture.paint"] == "host"
    assert "device" in places.values()
    on_cpu, on_gpu = (ingot.load(library, device=name).run({"image": scene(99, 77)})[0] for name in ("cpu", "opencl"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_the_samples_of_a_lossy_option_are_pictures():
    source = model([node("Conv", "image w", "y")], [value("image", [1, 3, *CANVAS])], "y", {"w": random(32, 3, 3, 3)})
    reports, samples = [], [noise(30, 70, 3), noise(9, 5, 3)]
    build(source, picture="image", mean=0.5, weights="f16", samples=samples, report=reports.append)
    assert 0 < reports[0]["comparison"]["error"] < 1e-3


@pytest.mark.parametrize("host", [ARM64, ARMV7], ids=lambda host: host.name)
def test_arm_gives_the_same_bytes(tmp_path, host):
    options = {"picture": "image", "resample": "opencv", "scale": 255, "target": host.target}
    library = ingot.compile(showing(1, 3, *CANVAS, output="probabilities"), tmp_path / "classifier.a", **options)
    noise(135, 202).tofile(tmp_path / "frame")
    program = host.build(tmp_path / "program", PROGRAMS / "video_frame.c", f"-I{tmp_path}", library)
    host.run(program, tmp_path / "frame", tmp_path / "seen")
    wanted = fitted(cv2.cvtColor(noise(135, 202), cv2.COLOR_YUV2RGB_NV12), CANVAS, "stretch", "opencv")
    np.testing.assert_array_equal(np.fromfile(tmp_path / "seen", np.float32), wanted.transpose(2, 0, 1).ravel())


def test_the_wrapper_under_sanitizers(tmp_path):
    (tmp_path / "labels.txt").write_text('red\n"green" \\ */\nblå\n', encoding="utf-8")
    nodes = [node("GlobalAveragePool", "image", "means"), node("Flatten", "means", "scores")]
    source = model(nodes, [value("image", ["n", 3, 19, 21])], "scores")
    options = {"picture": "image", "resample": "bicubic", "labels": tmp_path / "labels.txt"}
    flags = ("-std=c++17", *STRICT, f"-I{ROOT / 'include'}", "-fsanitize=address,undefined", "-rdynamic", "-ldl")
    run("clang++-22", PROGRAMS / "pictures.cpp", *flags, "-o", tmp_path / "program")
    assert run(tmp_path / "program", build(source, sanitize="address", **options)).stdout.splitlines() == [
        "blå 1 2",
        '"green" \\ */ 0.2 1',
        "3 labels, 6 scores",
        "top takes one score for each class, not the shape [2, 3]; give each row by itself",
        "picture 1 of input 'image' is empty: its width is 0 and its height 5",
        "picture 1 of input 'image' has a stride of 899 bytes in plane 0, which is shorter than a row of 900",
        "picture 1 of input 'image' has a stride of -1 bytes in plane 0, which is shorter than a row of 900",
        "picture 1 of input 'image' has NULL for plane 1",
        "picture 1 of input 'image' has the unknown format 0; give INGOT_RGB or one of those after it",
        "input 'image' must be picture, not float32",
    ]


def test_run_and_bench_feed_a_library_s_own_steps(tmp_path):
    library, (loaded, *_) = on_each_set("letterbox", "opencv")
    Image.fromarray(rgb := noise(31, 77, 3)).save(tmp_path / "p.png")
    np.save(tmp_path / "p.npy", rgb)
    for file in "p.png", "p.npy":
        command("run", library, "-i", file, "-o", "out.npz", cwd=tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["seen"], loaded.run({"image": rgb})[0])
    assert "compiled in" in refusal("run", library, "-i", tmp_path / "p.png", "--mean=1", status=2)
    assert report("bench", library, "--runs=1")["inputs"][0]["shape"] == [1, 480, 640, 3]
    assert "letterbox to 40x52; bilinear as OpenCV; RGB; scale 255" in command("inspect", library).stdout


@pytest.mark.parametrize(
    ("shape", "flags", "words"),
    [
        ([1, 3, 8, 8], "--picture x", "the inputs are 'image'"),
        ([1, 4, 8, 8], "--picture image", "1 or 3 channels"),
        ([1, 8], "--picture image", "does not take one picture"),
        ([1, 3, 8, 8], "--picture image --size 9", "the model takes 8x8"),
        ([1, 3, "h", "w"], "--picture image --fit crop", "add --size"),
        ([1, 3, 8, 8], "--picture image --pad 0", "--fit letterbox"),
        ([1, 3, 8, 8], "--picture image --resample lanczos", "one of bilinear, bicubic, opencv"),
        ([1, 3, 8, 8], "--fit crop", "need --picture"),
        ([1, 3, 8, 8], "--detect", "needs --picture"),
        ([1, 3, 8, 8], "--picture image --min-score 0.1", "are for --detect"),
    ],
)
def test_flags_that_do_not_suit_the_model(tmp_path, shape, flags, words):
    onnx.save(showing(*shape), tmp_path / "m.onnx")
    assert words in command("compile", "m.onnx", "-o", "m.so", *flags.split(), cwd=tmp_path, check=False).stderr
    assert not (tmp_path / "m.so").exists()
