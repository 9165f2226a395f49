"""Writes the first inputs of the fuzzers, all from the project's own sources: `seeds.py FOLDER`."""

import contextlib
import hashlib
import json
import sys
import tempfile
from pathlib import Path
from random import Random

import coff
import ingot
import language_models
import numpy as np
import onnx
import pytest
from commands import ROOT
from differential.cases import generate
from graphs import new_folder, node
from PIL import Image
from small_tokenizers import random_tokenizer
from windows import MINGW, ZIG, msvc_object, run

LARGEST = 6000
OPERATOR_TESTS = "attention control_flow convolution detection_operators einsum element_types file_corners math"
OPERATOR_TESTS += " normalization numeric operator_corners packing quantization recurrent sequences shapes"
OPERATOR_TESTS += " detection_plugins early_opsets open_ranks microsoft_operators block_weights tensorflow_operators"
OPERATOR_TESTS += " strings trees"

SOURCE = """
namespace shapes { template <class T, int N> struct Box { virtual T get(const char*, double (*)[N]) const; }; }
template <> int shapes::Box<int, 3>::get(const char*, double (*)[3]) const { return 1; }
extern "C" { __declspec(dllexport) int counter = 1; __declspec(dllimport) int __stdcall missing(int); }
inline int twice(int x) { return 2 * x; }
"""
CALLER = "int start() { return missing(twice(shapes::Box<long, 2>().get(0, 0))); }"
DEF_FILE = 'LIBRARY "a b.dll"\nEXPORTS\n  one @1 NONAME ; note\n  two=kernel32.Sleep PRIVATE\n  three == four DATA\n'
LINK_EXE_LOG = """1>main.obj : error LNK2019: unresolved external symbol "void __cdecl draw(int)" (?draw@@YAXH@Z) \
referenced in function main
a.lib(b.obj) : error LNK2038: mismatch detected for 'RuntimeLibrary': value 'MT_StaticRelease' doesn't match value \
'MD_DynamicRelease' in main.obj
a.lib(b.obj) : fatal error LNK1112: module machine type 'x86' conflicts with target machine type 'x64'
"""


def keep(fuzzer, content, largest=LARGEST):
    content = content.encode() if isinstance(content, str) else content
    if len(content) <= largest:
        (FOLDER / fuzzer).mkdir(parents=True, exist_ok=True)
        (FOLDER / fuzzer / hashlib.sha1(content).hexdigest()).write_bytes(content)


def keep_model_instead(source, *arguments, **options):
    if isinstance(source, onnx.ModelProto):
        keep("model", source.SerializeToString())
    pytest.skip()


def models():
    """Generated graphs, and the first model that each test of the operators would compile."""
    for seed in range(300):
        keep("model", generate(seed).model.SerializeToString())
    files = [str(path) for name in OPERATOR_TESTS.split() for path in ROOT.glob(f"tests/**/test_{name}.py")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ingot, "compile", keep_model_instead)
        pytest.main(["-qq", "--tb=no", "--no-summary", "-p", "no:cacheprovider", *files])


def without_weights(source):
    """Large constants become nodes that fill their shapes."""
    graph = source.graph
    for tensor in [each for each in graph.initializer if each.ByteSize() > 100]:
        graph.initializer.remove(tensor)
        fill = onnx.helper.make_tensor("", tensor.data_type, [1], [1])
        graph.node.insert(0, node("ConstantOfShape", f"{tensor.name}s", tensor.name, value=fill))
        graph.initializer.append(onnx.numpy_helper.from_array(np.int64(tensor.dims), f"{tensor.name}s"))
    return source


def folders():
    def saved(files, **config):
        return language_models.save(new_folder(), files, **config)

    def chain():
        return without_weights(language_models.chain_decoder(language_models.chain_table()))

    genai = saved({"decoder.onnx": language_models.genai_decoder()})
    decoder = {"filename": "decoder.onnx", "head_size": language_models.HEAD}
    (genai / "genai_config.json").write_text(json.dumps({"model": {"context_length": 600, "decoder": decoder}}))
    for folder in (
        genai,
        language_models.whisper_folder(),
        saved({"model.onnx": language_models.optimum_decoder(np.float16, recurrent=True)}),
        saved({"model_q4.onnx": chain()}, bad_words_ids=[[1]], rope_scaling={"type": "linear"}),
        saved({"decoder_model_merged.onnx": language_models.merged(chain(), chain())}),
    ):
        strings = []
        for file in sorted(folder.iterdir()):
            is_model = file.suffix == ".onnx"
            content = without_weights(onnx.load(file)).SerializeToString() if is_model else file.read_bytes()
            if file.name == "tokenizer.json":
                content = json.dumps(json.loads(content), ensure_ascii=False, separators=",:").encode()
            strings += [file.name.encode(), content]
        keep("folder", onnx.AttributeProto(strings=strings).SerializeToString(), 16384)


def data():
    array = np.arange(6, dtype=np.int16).reshape(2, 3)
    np.save("c.npy", array)
    np.save("fortran.npy", np.asfortranarray(array.astype(">f4")))
    np.save("words.npy", np.array(["a", "東京"]))
    np.savez("stored.npz", a=array, b=array[0])
    np.savez_compressed("deflated.npz", array)
    for file in [
        *Path().glob("*.np?"),
        *ROOT.glob("tests/releases/*/*.json"),
        *ROOT.glob("tests/src/calibrate/*.json"),
    ]:
        keep("data", file.read_bytes())
    keep("data", onnx.numpy_helper.from_array(array, "a").SerializeToString())
    exif = Image.Exif()
    exif[274] = 6
    for file in "turned.jpg", "turned.png", "turned.webp":
        Image.new("L", (1, 1)).save(file, exif=exif)
        keep("data", Path(file).read_bytes())
    for file in "a.jpg", "a.png", "a.bmp", "a.ppm", "a.tif":
        for mode in "L", "RGB":
            Image.effect_noise((19, 11), 40).convert(mode).save(file, progressive=mode == "RGB")
            keep("data", Path(file).read_bytes())
    keep("data", "cat\r\n🐕\r\n".encode("utf-16"))
    keep("data", '{"id2label": {"1": "cat", "0": "dog"}}')
    for kind in "ConvNext", "Detr", "CLIP":
        sizes = {"size": {"shortest_edge": 9}, "crop_size": [8, 8], "image_std": [1, 2, 3], "do_resize": True}
        keep("data", json.dumps({"image_processor_type": f"{kind}ImageProcessor", **sizes}))
    keep("data", "[1, 3, 224]")
    keep("data", 'Title;\r\ncity;age\r\n"a ""b""\nc";1.000,0 %\r\n')
    keep("data", ",0,1\n0,($1.5e3),NA\n")
    keep("data", "(?i:\\b[[:alpha:]\\p{Greek}]+|\\d{1,3})(aa)*$|\\Q.\\E\\x{E9}\nsome text 123")
    keep("data", "input_names=a b\ninput_shapes=[1 3] [2]\ntarget=llvm -mcpu=core-avx2 -mtriple=x86_64-linux-gnu")
    keep("data", "device=cuda:1\ndevice_id=1\nthreads=2\ncheck_hash=True\nso_folder=a\nexecutor=vm")
    for library in ROOT.glob("tests/releases/*/*.so"):
        description = json.dumps(ingot.inspect(library))
        keep("data", f"\x7fIngot description\x1a{len(description):016}{description}")


def chat():
    for template in (ROOT / "tests/src/chat/templates.txt").read_text(encoding="utf-8").split("====\n"):
        keep("chat", template)
    keep("chat", json.dumps({"chat_template": [{"name": "default", "template": "a"}], "bos_token": {"content": "b"}}))


def tokenizers():
    for seed in range(100):
        keep("tokenizer", json.dumps(random_tokenizer(Random(seed), letters="ab é"), ensure_ascii=False))


def symbols():
    for name in "a", "b":
        text = SOURCE if name == "a" else SOURCE.replace("= 1;", ";").replace("int counter", "int other") + CALLER
        msvc_object(f"{name}.obj", coff.written(f"{name}.cpp", text))
        run(f"{MINGW}-g++-posix", "-c", f"{name}.cpp", "-o", f"{name}.o")
    msvc_object("x86.obj", "b.cpp", "--target=i686-pc-windows-msvc")
    run(ZIG, "lld-link", "/lib", "a.obj", "/out:static.lib")
    run(ZIG, "lld-link", "/dll", "/noentry", "/nodefaultlib", "a.obj", "/out:a.dll")
    run(f"{MINGW}-dlltool", "-d", coff.written("gnu.def", "LIBRARY a.dll\nEXPORTS\ncounter DATA\n"), "-l", "gnu.a")
    for file in Path().iterdir():
        if file.suffix in (".obj", ".o", ".lib", ".dll", ".a", ".def"):
            keep("symbols", file.read_bytes())
    for linker in (ZIG, "lld-link", "/entry:start", "/subsystem:console", "b.obj"), (f"{MINGW}-gcc-posix", "b.o"):
        keep("symbols", run(*linker, check=False).stderr)
    for text in DEF_FILE, LINK_EXE_LOG, LINK_EXE_LOG.encode("utf-16"), *(row["name"] for row in coff.listed("b.obj")):
        keep("symbols", text)


FOLDER = Path(sys.argv[1]).absolute()
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    data()
    chat()
    folders()
    symbols()
tokenizers()
models()
