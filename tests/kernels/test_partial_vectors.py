"""The end of a row is stored without touching its neighbours, which may belong to another thread."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from windows import ZIG, run

ROOT = Path(__file__).parents[2]
LANES = 16
NARROWINGS = ["int8_from_int16", "int8_from_int32", "int8_from_int64", "uint8_from_uint32", "uint8_from_float32"]
NARROWINGS += ["int16_from_int32", "int16_from_int64", "int32_from_int64", "float32_from_float64"]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    flags = ("-std=c++20", "-O2", "-fPIC", "-march=native", "-mprefer-vector-width=512", f"-DINGOT_LANES={LANES}")
    run(ZIG, "clang", *flags, f"-I{ROOT}", "-c", ROOT / "tests/programs/partial_vectors.cpp", "-o", folder / "stores.o")
    run(ZIG, "ld.lld", "-shared", folder / "stores.o", "-o", folder / "stores.so")
    return ctypes.CDLL(folder / "stores.so")


@pytest.mark.parametrize("name", NARROWINGS)
def test_every_count_of_lanes(stores, name):
    narrow, wide = name.split("_from_")
    source, rows = (np.arange(LANES) * 9 + 1).astype(wide), np.full((LANES, LANES), 127, narrow)
    stores[name](ctypes.c_void_p(rows.ctypes.data), ctypes.c_void_p(source.ctypes.data))
    np.testing.assert_array_equal(rows, np.where(np.tri(LANES, k=-1), np.minimum(source, 100), 127))
