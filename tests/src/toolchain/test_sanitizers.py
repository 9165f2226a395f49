"""Libraries compiled with `--sanitize`, in a program that has the sanitizer's runtime. The differential tests put
generated graphs through AddressSanitizer too."""

import hosts
import numpy as np
import pytest
from graphs import assert_same, build, model, node, reference, value, whole

STRAY = """INGOT_SIGNATURE("float32[n], int64[1] -> float32[n]");

void compute(const Call& call) {
    for (i64 index = 0; index < call.input(0).size(0); ++index) {
        call.output(0).data<float>()[index] = call.input(0).data<float>()[call.input(1).data<i64>()[0]];
    }
}
"""


@pytest.mark.parametrize("size", [16, "n"], ids=["arena", "heap"])
def test_a_read_just_outside_a_tensor_is_reported(tmp_path, size):
    """The tensor fills whole cache lines, so only the fences keep its neighbours away."""
    (tmp_path / "stray.cpp").write_text(STRAY)
    nodes = [node("Neg", "x", "t"), node("Stray", "t at", "u", domain="own"), node("Neg", "u", "y")]
    source = model(nodes, [value("x", [size]), value("at", [1], np.int64)], "y")
    library, x = build(source, op={"own::Stray": tmp_path / "stray.cpp"}, sanitize="address"), whole(16)
    assert_same(hosts.ADDRESS_SANITIZER.infer(library, [x, np.int64([15])], [x])[0], [np.full(16, x[15])])
    for at in -1, 16:
        with pytest.raises(AssertionError, match="AddressSanitizer: use-after-poison"):
            hosts.ADDRESS_SANITIZER.infer(library, [x, np.int64([at])], [x])


def test_the_thread_pool_has_no_race():
    nodes = [node("CumSum", f"t{step} axis", f"t{step + 1}") for step in range(2)]
    nodes += [node("Neg", "t2", "negated"), node("Transpose", "negated", "y")]
    feeds = {"t0": whole(600, 200)}
    source = model(nodes, feeds, "y t2", {"axis": 1})
    wanted = reference(source, feeds)
    got, _ = hosts.THREAD_SANITIZER.infer(build(source, sanitize="thread"), list(feeds.values()), wanted)
    assert_same(got, wanted)
