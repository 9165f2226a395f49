"""No command replaces an input, or without `--force` a file that Ingot did not make as the same kind."""

import os
import zipfile
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from coff import msvc, static_library
from commands import ROOT, command, refusal
from graphs import model, node, random, value
from PIL import Image
from windows import MINGW, run

MINE = b"// written by the user\n"
QUICK = "--cpu=baseline"


def detector():
    """It has weights, and an output that `--draw` takes for boxes."""
    nodes = [node("ReduceMax", "x", "peak", keepdims=0), node("Mul", "w peak", "boxes")]
    return model(nodes, [value("x", [1, 3, 8, 8])], "boxes", {"w": random(80, 4)})


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(detector(), "net.onnx", save_as_external_data=True, location="net.data")
    Image.new("RGB", (8, 8), "grey").save("p.png")
    np.savez("in.npz", x=random(1, 3, 8, 8))
    Path("net.def").write_text("LIBRARY net.dll ; by hand\nEXPORTS\n  f\n")


def content():
    return {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}


def refused(line, status=1):
    """The message of a command that must leave the whole folder as it was."""
    before = content()
    message = refusal(*line.split(), status=status)
    assert content() == before
    return message


def put(file, data=MINE):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(data)


DLL = f"compile net.onnx -o net.dll --embed-limit 0 --emit-source src {QUICK}"
WRITERS = {
    DLL: "net.dll net.lib net.h netConfig.cmake net.dll.weights src/net_schedule.cpp src/library.data.h",
    f"compile net.onnx -o net.a {QUICK}": "net.a",
    f"compile net.onnx -o net.so --tune --tune-seconds 0 {QUICK}": "net.so net.so.tuning.json",
    f"vision -o ops.dll {QUICK}": "ops.dll ops.lib ingot_vision.h ingot_visionConfig.cmake",
    f"run net.onnx -i p.png -o out.npz --draw out.png {QUICK}": "out.npz out.png",
    f"bench net.onnx --runs 1 --trace trace.json {QUICK}": "trace.json",
    f"inspect net.onnx --emit-source graphs-too {QUICK}": "graphs-too/library.data.h",
    "symbols implib net.def -o imports.lib": "imports.lib",
    "symbols def work.obj -o work.def": "work.def",
}


@pytest.mark.parametrize("line", WRITERS)
def test_a_file_of_the_users_survives(line):
    msvc("work.c", "int f(void) { return 1; }")
    files = WRITERS[line].split()
    for file in files:
        put(file)
        message = refused(line)
        assert f"'{file}'" in message
        assert "--force" in message
        os.remove(file)
    for file in files:
        put(file)
    command(*line.split(), "--force")
    assert MINE not in [Path(file).read_bytes() for file in files]
    command(*line.split())  # its own files need no flag


def test_the_files_of_the_first_release_are_recognised():
    """Release 0.1.0 wrote the archive's files, with these very commands."""
    msvc("work.c", "int f(void) { return 1; }")
    with zipfile.ZipFile(ROOT / "tests/releases/0.1.0/outputs.zip") as archive:
        assert set(archive.namelist()) >= set(" ".join(WRITERS.values()).split())
        archive.extractall()
    for line in WRITERS:
        command(*line.split())


def test_a_graph_that_the_user_changed_survives_and_a_failed_compile_leaves_its_graphs():
    command(*DLL.split())
    graph = min(Path("src/graphs").iterdir())
    put(graph)
    assert graph.name in refused(DLL)
    put("record.json", b'{"ingot_tuning_version": 1, "layers": {"other": {}}}')
    refusal("compile", "net.onnx", "-o", "net.so", "--tuning", "record.json", "--emit-source", "failed")
    assert Path("failed/graphs", graph.name).exists()


def test_a_like_file_of_another_maker_survives():
    np.savez("out.npz", a=[1])
    Image.new("RGB", (8, 8)).save("out.png")
    run(f"{MINGW}-dlltool", "-d", "net.def", "-l", "gnu.lib")
    work = msvc("work.c", "int f(void) { return 1; }")
    static_library("static.lib", work)
    command("compile", "net.onnx", "-o", "inner.a", QUICK)
    run("cc", "-shared", "-o", "app.so", "-Wl,--whole-archive", "inner.a", "-Wl,--no-whole-archive")
    for line in (
        "run net.onnx -i p.png -o out.npz",
        "run net.onnx -i p.png --draw out.png",
        "symbols implib net.def -o gnu.lib",
        "symbols implib net.def -o static.lib",
        f"symbols def {work} -o net.def",
        "compile net.onnx -o static.lib",
        "compile net.onnx -o app.so",
    ):
        assert line.split()[-1] in refused(line)


def test_a_file_of_another_kind_survives_though_ingot_made_it():
    command("compile", "net.onnx", "-o", "shared.dll", QUICK)
    command("compile", "net.onnx", "-o", "static.lib", QUICK)
    assert "'shared.lib' exists, and is not a static library" in refused("compile net.onnx -o shared.lib")
    assert "'static.lib' exists, and is not an import library" in refused("compile net.onnx -o static.dll")
    assert "static.lib" in refused("symbols implib net.def -o static.lib")
    assert "shared.h" in refused("bench net.onnx --trace shared.h")
    command("symbols", "implib", "shared.dll", "-o", "shared.lib")
    command("compile", "net.onnx", "-o", "shared.dll", QUICK)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_survives_under_any_name_even_with_force(link):
    command("compile", "net.onnx", "-o", "lib.so", "--embed-limit=0", QUICK)
    put("op.cpp")
    put("labels.txt")
    run("ar", "rcT", "thin.a", msvc("work.c", "int f(void) { return 1; }"))
    for source, output, line in [
        ("net.onnx", "out.so", "compile net.onnx -o out.so"),
        ("net.data", "out.h", "compile net.onnx -o out.so"),
        ("net.data", "out.so.weights", "compile net.onnx -o out.so --embed-limit 0"),
        ("net.data", "library.data.h", "inspect net.onnx --emit-source ."),
        ("op.cpp", "out.h", "compile net.onnx -o out.so --op a::B=op.cpp"),
        ("in.npz", "out.so.tuning.json", "compile net.onnx -o out.so --tune --tune-input x=in.npz"),
        ("in.npz", "out.npz", "run lib.so -i x=in.npz -o out.npz"),
        ("in.npz", "out.npz", "run lib.so -i in.npz -o new/../out.npz"),
        ("p.png", "out.png", "run lib.so -i p.png --draw out.png"),
        ("labels.txt", "out.png", "run lib.so -i p.png --labels labels.txt --draw out.png"),
        ("net.data", "out.json", "bench net.onnx --trace out.json"),
        ("lib.so", "out.json", "bench lib.so --trace out.json"),
        ("lib.so.weights", "out.json", "bench lib.so --trace out.json"),
        ("net.def", "out.lib", "symbols implib net.def -o out.lib"),
        ("work.obj", "out.def", "symbols def thin.a -o out.def"),
    ]:
        link(source, output)
        assert "is an input" in refused(line + " --force", status=2), line
        os.remove(output)


def test_an_empty_file_a_new_folder_and_a_stream_are_written():
    put("empty.so", b"")
    command("compile", "net.onnx", "-o", "empty.so", QUICK)
    assert "traceEvents" in command("bench", "empty.so", "--runs=1", "--trace", "/dev/stdout").stdout
    command("run", "empty.so", "-i", "p.png", "-o", "new/out.npz")
    assert os.listdir("new") == ["out.npz"]


@pytest.mark.parametrize(("first", "second"), [("猫.so", "狗.so"), ("a-b.so", "a.b.dll")])
def test_two_stems_that_give_one_name_do_not_share_a_header(first, second):
    for _ in range(2):
        command("compile", "net.onnx", "-o", first, QUICK)
    assert "--name" in refused(f"compile net.onnx -o {second}")
    command("compile", "net.onnx", "-o", second, "--name=other", QUICK)
    assert len(list(Path().glob("*.h"))) == 2


def test_python_follows_the_rule():
    put("net.h")
    with pytest.raises(ingot.Error, match=r"net\.h.*--name.*--force"):
        ingot.compile(detector(), "net.so")
    ingot.compile(detector(), "net.so", cpu="baseline", force=True)
    assert b"net_create" in Path("net.h").read_bytes()


def test_outputs_get_the_group_of_a_shared_folder():
    groups = [12345] if os.geteuid() == 0 else [*os.getgroups(), os.getegid()]
    group = max(groups, key=lambda number: number != os.getegid())
    os.mkdir("shared")
    os.chown("shared", -1, group)
    os.chmod("shared", 0o2775)
    command("compile", "net.onnx", "-o", "shared/net.so", QUICK)
    command("run", "shared/net.so", "-i", "p.png", "-o", "shared/out.npz")
    assert [file.stat().st_gid for file in Path("shared").iterdir()] == [group] * 4
