"""Makes FOLDER/VERSION with one small file of every format that Ingot stores. `make release-files` runs it.

    python tests/releases/make_files.py FOLDER

A new format gets a file here, and a test in test_compatibility.py.
"""

import contextlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

import hosts
import ingot
import language_models
import numpy as np
import onnx
from commands import DIGITS, command
from graphs import model, new_folder, node, random, value
from PIL import Image
from sample_models import convolution
from sessions import session

QUICK = "--cpu=baseline"


def keep_library(release, source, file, *flags, also=()):
    """`also` has the endings of the files beside it to keep. A header's name is hidden from the formatter."""
    if isinstance(source, onnx.ModelProto):
        onnx.save(source, source := new_folder() / "model.onnx")
    library = new_folder() / file
    command("compile", source, "-o", library, QUICK, *flags)
    for each in (library, *(library.with_name(library.stem + ending) for ending in also)):
        shutil.copy(each, release / (f"{each.name}.txt" if each.suffix == ".h" else each.name))


def plain_libraries(release):
    product = hosts.save_product(new_folder() / "product.onnx")
    keep_library(release, product, "product.so")
    keep_library(release, product, "external.so", "--embed-limit=0", also=[".so.weights"])
    keep_library(release, product, "product.wasm", also=[".mjs", ".d.mts"])
    (release / "report.txt").write_text(command("inspect", "product.so", "--json", cwd=release).stdout)
    digits = ingot.compile(DIGITS, new_folder() / "digits.so", cpu="baseline")
    shutil.copy(digits.with_suffix(".h"), release / "digits.h.txt")


def libraries_with_steps(release):
    folder = new_folder()
    (folder / "labels.txt").write_text("red\ngreen\nblue\n")
    nodes = [node("ReduceMean", "image axes", "colour", keepdims=0)]
    mean = model(nodes, [value("image", [1, 3, 4, 4])], "colour", {"axes": np.int64([2, 3])})
    flags = ("--picture=image", "--scale=255", "--labels", folder / "labels.txt")
    keep_library(release, mean, "picture.so", *flags, also=[".h"])

    language_models.byte_tokenizer().save(str(folder / "tokenizer.json"))
    ids = [value(name, ["batch", "tokens"], np.int64) for name in ("input_ids", "attention_mask")]
    table = {"table": np.arange(260, dtype=np.float32).reshape(260, 1)}
    flags = ("--tokenizer", folder / "tokenizer.json", "--max-tokens=16", "--pool=mean")
    keep_library(release, model([node("Gather", "table input_ids", "states")], ids, "states", table), "text.so", *flags)


def libraries_with_state(release):
    nodes = [node("Add", "x past", "present"), node("Neg", "present", "y")]
    total = model(nodes, [value("x", [2]), value("past", [2])], "y present")
    keep_library(release, total, "state.so", "--state=past=present")
    table = language_models.chain_table([language_models.ASSISTANT, *b"Hi!"])
    folder = language_models.save(new_folder(), {"model.onnx": language_models.chain_decoder(table)})
    keep_library(release, folder, "talk.so", "--weights=f16", also=[".h"])


def records(release):
    tuned = ingot.compile(convolution(), new_folder() / "tuned.so", cpu="baseline", tune=True, tune_seconds=0)
    record = json.loads(Path(f"{tuned}.tuning.json").read_text())
    shape = "conv 1x20x20x32 weights 32x32x3x3 strides 1x1 dilations 1x1"
    record["layers"] = {shape: {"block_percent": 50, "method": "conv.winograd2x2"}}
    record["measured_on"] = "nothing: these choices are not the cost model's"
    (release / "tuning.json").write_text(json.dumps(record, indent=2) + "\n")

    samples = [{"x": random(1, 8, 6, 6, seed=seed)} for seed in range(8)]
    source = model([node("Conv", "x taps", "y")], samples[0], "y", {"taps": random(16, 8, 3, 3)})
    onnx.save(source, release / "unquantized.onnx")
    library = ingot.compile(source, new_folder() / "bytes.so", cpu="baseline", quantize="int8", samples=samples)
    shutil.copy(f"{library}.quantization.json", release / "quantization.json")


def contexts(release):
    inputs, outputs = [value("x", ["rows", 2])], [value("y", ["rows", 3])]
    weights = {"w": np.float32([[1, -2, 3], [4, 5, -6]])}
    source = model([node("MatMul", "x w", "product"), node("Relu", "product", "y")], inputs, outputs, weights)
    for embedded, name in enumerate(["beside.onnx", "embedded.onnx"]):
        config = {"ep.context_enable": 1, "ep.context_embed_mode": embedded, "ep.context_file_path": release / name}
        session(source, {"target": "llvm -mcpu=x86-64"}, config)


# Together they write a file of each kind that Ingot replaces without --force.
WRITERS = [
    f"compile net.onnx -o net.dll --embed-limit 0 --emit-source src {QUICK}",
    f"compile net.onnx -o net.a {QUICK}",
    f"compile net.onnx -o net.so --tune --tune-seconds 0 {QUICK}",
    f"compile net.onnx -o bytes.so --quantize int8 --samples samples {QUICK}",
    f"demo net.onnx -o page {QUICK}",
    f"vision -o ops.dll {QUICK}",
    "run net.so -i samples/grey.png -o out.npz --draw out.png",
    "run net.so -i samples/grey.png -o out.csv",
    "bench net.so --runs 1 --trace trace.json",
    "symbols implib net.def -o imports.lib",
    "symbols def net.dll -o work.def",
]


def outputs(release):
    """An archive of what the commands wrote, with their inputs."""
    with contextlib.chdir(new_folder()):
        nodes = [node("Conv", "x taps", "a"), node("Reshape", "a shape", "boxes")]
        constants = {"taps": random(32, 3, 8, 8), "shape": np.int64([8, 4])}
        onnx.save(model(nodes, [value("x", [1, 3, 8, 8])], "boxes", constants), "net.onnx")
        Path("samples").mkdir()
        for colour in "grey", "teal":
            Image.new("RGB", (8, 8), colour).save(f"samples/{colour}.png")
        Path("net.def").write_text("LIBRARY net.dll\nEXPORTS\n  f\n")
        (release / "commands.txt").write_text("\n".join(WRITERS) + "\n")
        for line in WRITERS:
            command(*line.split())
        with zipfile.ZipFile(release / "outputs.zip", "w", zipfile.ZIP_LZMA) as archive:
            for file in sorted(Path().rglob("*")):
                # The rest of the sources are the runtime and the kernels, which are large and all of one kind.
                if file.is_file() and (file.parts[0] != "src" or len(file.parts) == 2 or file.parts[1] == "graphs"):
                    archive.write(file)


def main(folder):
    release = Path(folder).absolute() / command("--version").stdout.split()[1]
    if release.exists():
        sys.exit(f"{release} exists, and a release's files never change; raise the version in src/support/version.h")
    made = new_folder()
    for make in plain_libraries, libraries_with_steps, libraries_with_state, records, contexts, outputs:
        make(made)
    shutil.copytree(made, release)
    release.chmod(0o755)
    print(f"Made {len(list(release.iterdir()))} files in {release}")


if __name__ == "__main__":
    main(*sys.argv[1:])
