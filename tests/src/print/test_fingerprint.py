"""A program is built with one model's header, and then gets only the library of the next."""

import shutil

import ingot
import numpy as np
import pytest
from graphs import model, new_folder, node, value
from hosts import ROOT, product_library
from windows import run

PROGRAM = """
#include <stdio.h>
#include "net.h"
int main(void) {
    ingot_instance* net;
    ingot_error error;
    float a = 5, b = 1, y[NET_Y_COUNT];
    if (net_create(NULL, &net, &error) || net_infer(net, &a, &b, y, &error)) {
        printf("%d %d %s", (int)error.code, net == NULL, error.message);
    } else {
        printf("%g", y[0]);
    }
    return 0;
}
"""


def difference(weights=(1, 1), names="ab", dtype=np.float32, shape=(1,)):
    nodes = [node("Sub", "a b", "d"), node("Mul", "d w", "y")]
    return model(nodes, [value(name, shape, dtype) for name in names], "y", {"w": np.array(weights, dtype)})


@pytest.fixture(scope="module")
def program():
    folder = new_folder()
    ingot.compile(difference(), folder / "net.so", cpu="baseline")
    (folder / "main.c").write_text(PROGRAM)
    flags = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-Wl,-rpath,$ORIGIN")
    run("gcc", *flags, "main.c", "net.so", "-o", "main", cwd=folder)
    assert run(folder / "main").stdout == "4"
    return folder / "main"


def test_new_weights_are_accepted(program):
    ingot.compile(difference(weights=(3, 3)), program.with_name("net.so"), cpu="baseline", optimize=False)
    assert run(program).stdout == "12"


@pytest.mark.parametrize(
    "change", [{"weights": (1, 1, 1)}, {"names": "ba"}, {"dtype": np.int32}, {"shape": (1, 1)}], ids=str
)
def test_other_ports_are_refused(program, change):
    ingot.compile(difference(**change), program.with_name("net.so"), cpu="baseline")
    assert run(program).stdout.startswith("4 1 the library's inputs or outputs differ from those in the header")


def test_a_library_of_the_first_release_with_the_same_ports_is_accepted(tmp_path):
    shutil.copy(ROOT / "tests/releases/0.1.0/product.so", tmp_path)
    text = "int main(void) { ingot_instance* made; return product_create(NULL, &made, NULL); }"
    (tmp_path / "main.c").write_text(text)
    header = product_library("linux-x64", "so").with_suffix(".h")
    run("gcc", "-include", header, "main.c", "product.so", "-Wl,-rpath,$ORIGIN", "-o", "main", cwd=tmp_path)
    run(tmp_path / "main")
