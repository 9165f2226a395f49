import math
import re

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, kernels, load, model, node, value, whole

EQUATIONS = {
    "ij,jk": [(3, 4), (4, 5)],
    "Ba,aA": [(3, 4), (4, 5)],
    "i,j->ji": [(3,), (4,)],
    "i,i": [(7,), (7,)],
    "ii": [(4, 4)],
    "...ii -> ...i": [(2, 4, 4)],
    "ijk->kj": [(2, 3, 4)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "abcd,dxb,ax->ca": [(2, 3, 4, 5), (5, 6, 3), (2, 6)],
    "ij,kl->i": [(2, 3), (4, 5)],
    "ij,ij->j": [(1, 3), (4, 3)],
    ",ij->ij": [(), (2, 3)],
    "ab,bc->ac": [(2, 0), (0, 3)],
    "ab,cd,bc,d->a": [(5, 6), (7, 4), (6, 7), (4,)],
    "ij,jj,jk,kl,m->li": [(6, 5), (5, 5), (1, 6), (6, 1), (3,)],
    "ab,gh,cd,ef,bc,fg,de,hi->ia": [(2, 3), (2, 3), (2, 2), (3, 1), (3, 2), (1, 2), (2, 3), (3, 2)],
}


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_equations(dtype):
    nodes, feeds, wanted = [], {}, []
    for number, (equation, shapes) in enumerate(EQUATIONS.items()):
        own = {f"x{number}_{k}": np.asarray(whole(*shape, seed=k), dtype) for k, shape in enumerate(shapes)}
        nodes.append(node("Einsum", list(own), f"y{number}", equation=equation))
        wanted.append(np.asarray(np.einsum(equation, *own.values())))
        feeds |= own
    assert_same(load(model(nodes, feeds, " ".join(one.output[0] for one in nodes))).run(feeds), wanted, 0)


def test_a_product_reaches_the_tuned_kernel():
    einsum = node("Einsum", "x w", "y", equation="bsd,hkd->bshk")
    library = build(model([einsum], [value("x", ["b", "s", 32])], "y", {"w": whole(4, 16, 32)}))
    assert [kernel.split(".")[0] for kernel in kernels(library)] == ["matmul"]
    x = whole(2, 9, 32)
    assert_same(ingot.load(library).run({"x": x}), [np.einsum("bsd,hkd->bshk", x, whole(4, 16, 32))], 0)


@pytest.mark.parametrize(
    ("equation", "shapes", "largest"),
    [
        ("id,jd,je->ie", [("n", 400), ("m", 400), ("m", 300)], 400 * 300),
        ("ab,bc,cd,d->a", [(40, 50), (50, 60), (60, 70), (70,)], 60),
        ("ai,bj,ij,a,b->", [(30, 20), (30, 20), (20, 20), (30,), (30,)], 20),
    ],
)
def test_order_keeps_the_products_small(equation, shapes, largest):
    names = [f"x{number}" for number in range(len(shapes))]
    library = build(model([node("Einsum", names, "y", equation=equation)], list(map(value, names, shapes)), "y"))
    for layer in ingot.inspect(library)["models"][0]["layers"]:
        sizes = re.findall(r"\d+|\?", layer["result"].partition("[")[2])
        assert sizes.count("?") <= 1
        if layer["kernel"].startswith(("matmul", "reduce")):
            assert math.prod(int(size) for size in sizes if size != "?") <= largest
    operands = [whole(*(7 if isinstance(size, str) else size for size in shape)) for shape in shapes]
    wanted = np.asarray(np.einsum(equation, *operands, optimize=True))
    assert_same(ingot.load(library).run(dict(zip(names, operands, strict=True))), [wanted], 0)


@pytest.mark.parametrize(
    ("equation", "complaint"),
    [
        ("ij,jk", "has 2 terms, but it has 1 inputs"),
        ("ijk", "does not fit an input with 2 axes"),
        ("i1", "only letters and one ellipsis"),
        ("ij->ik", "one that no input has"),
        ("ii", "sizes 2 and 3"),
    ],
)
def test_bad_equations_are_refused(equation, complaint):
    with pytest.raises(ingot.Error, match=complaint):
        build(model([node("Einsum", "x", "y", equation=equation)], [value("x", [2, 3])], "y"))


def test_grouped_product_checks_its_groups():
    weights, bias, x, groups = whole(3, 5, 4), whole(3, 5), whole(2, 4), np.array([[0, 2], [1, 1]])
    grouped = node("GroupedMatMul", "x w groups b", "y", transB=1)
    loaded = load(model([grouped], {"x": x, "groups": groups}, "y", {"w": weights, "b": bias}, opset=29))
    wanted = np.einsum("mk,msnk->msn", x, weights[groups]) + bias[groups]
    assert_same(loaded.run({"x": x, "groups": groups}), [wanted], 0)
    with pytest.raises(ingot.Error, match="index 3 is out of range"):
        loaded.run({"x": x, "groups": groups + 1})
