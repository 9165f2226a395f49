"""Several models in one library."""

import graphs
import ingot
import numpy as np
import pytest
from hosts import ingot_compile, matrix, save_product
from windows import run


@pytest.fixture
def sources(tmp_path):
    return [
        save_product(tmp_path / f"{name}.onnx", scale) for name, scale in (("encoder", 1), ("de-coder", 2), ("twin", 1))
    ]


def test_each_has_its_name_and_shape_and_equal_weights_are_stored_once(sources, tmp_path):
    library = tmp_path / "all.so"
    ingot_compile(*sources, "-o", library, "--cpu=native", "--shape", "encoder:x=32x64", "--dim", "de-coder:rows=48")
    for name, scale, rows in (("encoder", 1, 32), ("de_coder", 2, 48), ("twin", 1, "rows")):
        loaded = ingot.load(library, model=name)
        assert tuple(loaded.inputs[0].shape) == (rows, 64)
        x = graphs.whole(7 if rows == "rows" else rows, 64)
        np.testing.assert_array_equal(loaded.run({"x": x})[0], x @ matrix(scale))
    assert 2 * matrix().nbytes <= ingot.inspect(library)["weight_bytes"] < 3 * matrix().nbytes
    assert library.read_bytes().count(b"the instance belongs to another model") == 1

    (tmp_path / "user.c").write_text("""#include "all.h"
        int main(void) { return ENCODER_X_COUNT != 2048 || de_coder_model() == twin_model() || !encoder_model(); }""")
    run("gcc", "-std=c99", "-pedantic-errors", "user.c", library, "-o", "user", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    run(tmp_path / "user")


def test_a_size_without_a_model_goes_to_all_that_have_it(sources, tmp_path):
    library = ingot.compile(sources[:2], tmp_path / "both.so", cpu="baseline", dim={"rows": 5})
    assert [each["inputs"][0]["shape"] for each in ingot.inspect(library)["models"]] == [[5, 64], [5, 64]]


def test_mistakes_are_named(sources, tmp_path):
    with pytest.raises(ingot.Error, match=r"'decoder:x' fits none of the models.*encoder, de_coder, twin"):
        ingot.compile(sources, tmp_path / "all.so", shape={"decoder:x": (1, 64)})
    with pytest.raises(ingot.Error, match="would both be called de_coder"):
        ingot.compile([*sources, save_product(tmp_path / "de_coder.onnx")], tmp_path / "all.so")
