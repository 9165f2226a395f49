"""Attention in the spellings of exporters: each must reach the blockwise kernel and keep its values."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, load, model, node, random, value
from onnx.reference import ReferenceEvaluator

ATTENTION = "attention.blockwise"
LOWEST = np.finfo(np.float32).min
# Lone queries, each width of tile with and without a rest, and one, two and three blocks of keys.
LENGTHS = [
    (1, 1),
    (1, 130),
    (3, 7),
    (4, 96),
    (16, 97),
    (19, 5),
    (30, 200),
    (48, 33),
    (101, 101),
    (7, 9),
    (555, 99),
    (0, 4),
    (5, 0),
]


def scalar(number):
    return np.float32(number)


def families(library):
    return [kernel.split(".")[0] for kernel in kernels(library)]


def core(scores="s", weights="p", result="y", values="v"):
    return [node("Softmax", scores, "p", axis=-1), node("MatMul", [weights, values], result)]


def products(queries="q"):
    return [node("Transpose", "k", "kt", perm=[0, 1, 3, 2]), node("MatMul", [queries, "kt"], "qk")]


def operands(depth=8, width=8, heads=2):
    sizes = {"q": ("m", depth), "k": ("n", depth), "v": ("n", width)}
    return [value(name, ["b", heads, *size]) for name, size in sizes.items()]


def feeds_for(queries, keys, depth=8, width=8, heads=2, batch=2):
    sizes = {"q": (queries, depth), "k": (keys, depth), "v": (keys, width)}
    return {name: random(batch, heads, *size, seed=ord(name)) for name, size in sizes.items()}


@pytest.mark.parametrize(
    ("cpu", "depth", "width"), [("native", 32, 64), ("native", 21, 5), ("avx2", 40, 19), ("baseline", 21, 19)]
)
def test_every_shape_of_tile(cpu, depth, width):
    nodes = [*products(), node("Add", "qk mask", "s"), *core()]
    source = model(nodes, [*operands(depth, width), value("mask", ["m", "n"])], "y")
    feeds = [{**feeds_for(m, n, depth, width), "mask": random(m, n)} for m, n in LENGTHS]
    assert ATTENTION in kernels(check(source, *feeds, cpu=cpu))


def test_operands_that_are_stored_transposed():
    nodes = [node("Transpose", name, f"{name}t", perm=[0, 1, 3, 2]) for name in "qv"]
    nodes += [node("MatMul", "qt k", "s"), *core(values="vt")]
    inputs = [value("q", [1, 2, 37, "m"]), value("k", [1, 2, 37, "n"]), value("v", [1, 2, 70, "n"])]
    feeds = [{"q": random(1, 2, 37, m), "k": random(1, 2, 37, n), "v": random(1, 2, 70, n)} for m, n in LENGTHS[:9]]
    assert kernels(check(model(nodes, inputs, "y"), *feeds)) == [ATTENTION]


@pytest.mark.parametrize("zero_nan", [False, True])
def test_masked_and_undefined_rows(zero_nan):
    nodes = [*products(), node("Add", "qk mask", "s"), *core(weights="w" if zero_nan else "p")]
    nodes[-1:-1] = [node("IsNaN", "p", "nan"), node("Where", "nan zero p", "w")] if zero_nan else []
    source = model(nodes, [*operands(), value("mask", ["m", "n"])], "y", {"zero": scalar(0)})
    mask = np.zeros((18, 200), np.float32)
    mask[[0, 17]] = mask[1, :199] = mask[2, 1:] = mask[3, ::2] = -np.inf
    mask[4], mask[5, :150], mask[6, 100], mask[7, 3], mask[8, 150] = LOWEST, LOWEST, np.nan, np.inf, 300
    healthy = {**feeds_for(18, 200), "mask": mask}
    poisoned = {**healthy, "v": healthy["v"].copy()}
    poisoned["v"][0, 0, 9, 2] = np.nan
    library = build(source)
    assert ATTENTION in kernels(library)
    for feeds in (healthy, poisoned):
        with np.errstate(invalid="ignore"):
            assert_same(ingot.load(library).run(feeds), ReferenceEvaluator(source).run(None, feeds))


def test_blocks_that_are_masked_for_every_query():
    source = model([*products(), node("Add", "qk mask", "s"), *core()], [*operands(), value("mask", ["n"])], "y")
    feeds = {**feeds_for(48, 400), "mask": np.where(np.arange(400) // 96 % 2, 0, -np.inf).astype(np.float32)}
    feeds["v"][0, 0, 200, 1], feeds["k"][1, 1, 390, 0] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        assert_same(load(source).run(feeds), ReferenceEvaluator(source).run(None, feeds))


def test_patches_become_tokens_without_a_transposition():
    nodes = [node("Conv", "image w", "c", strides=[4, 4]), node("Reshape", "c flat", "f")]
    nodes += [node("Transpose", "f", "t", perm=[0, 2, 1]), node("Concat", "first t", "x", axis=1)]
    nodes += [node("LayerNormalization", "x scale", "h"), node("MatMul", "h u", "m"), node("Add", "x m", "y")]
    constants = {"w": random(32, 3, 4, 4), "flat": [1, 32, 64], "first": random(1, 1, 32)}
    constants |= {"scale": random(32), "u": random(32, 32)}
    feeds = {"image": random(1, 3, 32, 32)}
    chosen = families(check(model(nodes, feeds, "y", constants), feeds))
    assert chosen[chosen.index("conv") :] == ["conv", "copy", "normalize", "matmul"]  # only `first` is copied


def test_encoder_layer_as_the_torchscript_exporter_writes_it():
    nodes = [node("ReduceMean", "x", "mean", axes=[-1]), node("Sub", "x mean", "d"), node("Pow", "d two", "dd")]
    nodes += [node("ReduceMean", "dd", "var", axes=[-1]), node("Add", "var eps", "ve"), node("Sqrt", "ve", "sd")]
    nodes += [node("Div", "d sd", "z"), node("Mul", "z bq", "h")]
    for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])):
        nodes += [node("MatMul", f"h w{name}", f"{name}0")]
        nodes += [node("Add", f"b{name} {name}0", f"{name}1") if name != "k" else node("Identity", "k0", "k1")]
        nodes += [node("Reshape", f"{name}1 split", f"{name}2"), node("Transpose", f"{name}2", name, perm=order)]
    nodes += [node("MatMul", "q k", "qk"), node("Div", "qk root", "scaled"), node("Add", "scaled mask", "s")]
    nodes += [*core(result="o"), node("Transpose", "o", "ot", perm=[0, 2, 1, 3]), node("Reshape", "ot merge", "c")]
    nodes += [node("MatMul", "c wq", "f"), node("Div", "f root", "g"), node("Erf", "g", "e")]
    nodes += [node("Add", "e two", "e2"), node("Mul", "f e2", "y")]
    constants = {"two": scalar(2), "eps": scalar(1e-5), "root": scalar(4), "split": [0, 0, 3, 16], "merge": [0, 0, 48]}
    constants |= {f"w{name}": random(48, 48, seed=ord(name)) / 7 for name in "qkv"}
    constants |= {"bq": random(48), "bv": random(48, seed=1)}
    source = model(nodes, [value("x", ["b", "n", 48]), value("mask", ["b", 1, 1, "n"])], "y", constants, opset=13)
    feeds = [{"x": random(b, n, 48), "mask": (random(b, 1, 1, n) > 1) * LOWEST} for b, n in [(1, 1), (3, 70)]]
    assert families(check(source, *feeds)) == ["normalize", "matmul", "attention", "matmul"]


def test_decoder_step_with_a_cache_and_shared_heads():
    nodes = [node("Concat", "past_k k", "all_k", axis=2), node("Concat", "past_v v", "all_v", axis=2)]
    for name in "kv":
        nodes += [node("Unsqueeze", f"all_{name} axis", f"{name}1"), node("Expand", f"{name}1 twice", f"{name}2")]
        nodes += [node("Reshape", f"{name}2 heads", f"{name}3")]
    nodes += [
        node("Transpose", "k3", "kt", perm=[0, 1, 3, 2]),
        node("Mul", "kt root", "ks"),
        node("Mul", "root q", "qs"),
    ]
    nodes += [node("MatMul", "qs ks", "qk"), node("Where", "mask qk lowest", "s"), *core(values="v3")]
    inputs = [value("q", [1, 4, "new", 8]), *(value(name, [1, 2, "new", 8]) for name in "kv")]
    inputs += [value(f"past_{name}", [1, 2, "old", 8]) for name in "kv"] + [value("mask", ["new", "total"], bool)]
    constants = {"axis": [2], "twice": [1, 1, 2, 1, 1], "heads": [1, 4, -1, 8], "root": scalar(0.6), "lowest": LOWEST}

    def step(old, new):
        feeds = {**feeds_for(new, new, batch=1), "q": random(1, 4, new, 8), "mask": np.tri(new, old + new, old, bool)}
        return feeds | {f"past_{name}": random(1, 2, old, 8, seed=ord(name) + 1) for name in "kv"}

    library = check(model(nodes, inputs, "y all_k all_v", constants), step(0, 20), step(20, 1), step(100, 7))
    # One map turns the mask; keys and values are read where the concatenations left them.
    assert [family for family in families(library) if family not in ("copy", "concat")] == ["map", "attention"]


def test_heads_folded_into_the_batch_with_a_bias_between_reshapes():
    nodes = [node("Transpose", "k", "kt", perm=[1, 2, 0]), node("Transpose", "q", "qt", perm=[1, 0, 2])]
    nodes += [node("MatMul", "qt kt", "qk"), node("Reshape", "qk apart", "a"), node("Add", "a bias", "biased")]
    nodes += [node("Reshape", "biased together", "s"), node("Transpose", "v", "vt", perm=[1, 0, 2])]
    nodes += [*core(result="o", values="vt"), node("Transpose", "o", "y", perm=[1, 0, 2])]
    feeds = {name: random(23, 6, 8, seed=ord(name)) for name in "qkv"}
    constants = {"apart": [2, 3, 23, 23], "together": [6, 23, 23], "bias": random(3, 23, 23)}
    assert kernels(check(model(nodes, feeds, "y", constants), feeds)) == [ATTENTION]


def test_einsum_spelling():
    nodes = [node("Einsum", "q k", "s", equation="bhid,bhjd->bhij"), node("Softmax", "s", "p")]
    source = model([*nodes, node("Einsum", "p v", "y", equation="bhij,bhjd->bihd")], operands(), "y")
    assert kernels(check(source, feeds_for(20, 9))) == [ATTENTION]


LOOKALIKES = {
    "softmax over the queries": ([node("Softmax", "qk", "w", axis=2)], "y"),
    "weights transposed": ([node("Softmax", "qk", "p"), node("Transpose", "p", "w", perm=[0, 1, 3, 2])], "y"),
    "weights changed": ([node("Softmax", "qk", "p"), node("Sqrt", "p", "w")], "y"),
    "weights wanted": ([node("Softmax", "qk", "w")], "y w"),
    "softmax in float64": (
        [
            node("Cast", "qk", "s", to=11),
            node("Softmax", "s", "p"),
            node("Mul", "p p", "pp"),
            node("Cast", "pp", "w", to=1),
        ],
        "y",
    ),
    "scores mixed": (
        [node("Transpose", "qk", "t", perm=[0, 1, 3, 2]), node("Add", "qk t", "s"), node("Softmax", "s", "w")],
        "y",
    ),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalikes_are_left_alone(name):
    middle, outputs = LOOKALIKES[name]
    feeds = feeds_for(8, 8)
    source = model([*products(), *middle, node("MatMul", "w v", "y")], feeds, outputs)
    assert ATTENTION not in kernels(check(source, feeds))


@pytest.mark.parametrize(("queries", "keys"), [(3_000_000, 0), (0, 3_000_000)])
def test_padded_scores_read_no_queries_or_keys_that_are_not_there(queries, keys):
    nodes = [node("MatMul", "q k", "qk"), node("Pad", "qk pads", "s"), node("Softmax", "s", "w")]
    feeds = {"q": random(1, 4, 8), "k": random(1, 8, 5), "v": np.abs(random(1, 5 + keys, 2))}
    source = model([*nodes, node("MatMul", "w v", "y")], feeds, "y", {"pads": [0, 0, 0, 0, queries, keys]})
    assert ATTENTION not in kernels(check(source, feeds, tolerance=1e-2 if keys else 1e-5))  # the peer's sum is long


@pytest.mark.parametrize(
    ("extra", "attributes"),
    [
        ([], {"is_causal": 1}),
        (["mask"], {"softcap": 2.0, "scale": 0.5}),
        (["", "", "", "valid"], {"is_causal": 1, "left_window_size": 9}),
    ],
)
def test_operator_reaches_the_kernel(extra, attributes):
    attention = node("Attention", ["q", "k", "v", *extra], "y", q_num_heads=4, kv_num_heads=2, **attributes)
    inputs = [value("q", ["b", "m", 32]), value("k", ["b", "n", 16]), value("v", ["b", "n", 12])]
    inputs += [value("mask", ["m", "n"], bool), value("valid", ["b"], np.int64)]
    source = model([attention], inputs, "y", opset=25)
    library = build(source)
    assert ATTENTION in kernels(library)
    assert "matmul" not in families(library)
    for m, n in [(1, 30), (50, 120)]:
        feeds = {"q": random(2, m, 32), "k": random(2, n, 16), "v": random(2, n, 12), "valid": np.array([n, 20])}
        feeds["mask"] = (random(m, n) > 0) & (np.arange(m) != 5)[:, None]
        assert_same(ingot.load(library).run(feeds), ReferenceEvaluator(source).run(None, feeds))


def test_result_does_not_depend_on_the_threads():
    library = build(model([*products(), *core("qk")], operands(), "y"))
    one, three = (ingot.load(library, threads=count).run(feeds_for(150, 150)) for count in (1, 3))
    np.testing.assert_array_equal(one[0], three[0])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    rotary = node("RotaryEmbedding", "x cos sin at", "y", num_heads=3, rotary_embedding_dim=8, interleaved=interleaved)
    inputs = [value("x", ["b", "n", 36]), value("at", ["b", "n"], np.int64)]
    source = model([rotary], inputs, "y", {"cos": random(9, 4), "sin": random(9, 4, seed=1)}, opset=23)
    loaded = load(source)
    feeds = {"x": random(2, 4, 36), "at": np.array([[0, 1, 2, 3], [8, 8, 1, 5]])}
    assert_same(loaded.run(feeds), ReferenceEvaluator(source).run(None, feeds))
    with pytest.raises(ingot.Error, match="index 9 is out of range"):
        loaded.run({**feeds, "at": feeds["at"] + 1})


def test_layers_with_state_at_several_lengths():
    nodes = [node("LinearAttention", "q k v state decay beta", "y last all", q_num_heads=4, kv_num_heads=2)]
    nodes += [node("CausalConvWithState", ["x", "w", "", "past"], "z next", dilation=2, activation="silu")]
    widths = {"q": 12, "k": 6, "v": 10, "decay": 6, "beta": 1}
    inputs = [value(name, [2, "t", width]) for name, width in widths.items()] + [value("x", [2, 3, "t"])]
    constants = {"state": random(2, 2, 3, 5), "w": random(3, 1, 4), "past": random(2, 3, 6)}
    source = model(nodes, inputs, "y last all z next", constants, opset=29)
    loaded = load(source)
    for length in (0, 1, 9):
        feeds = {name: random(2, length, width, seed=ord(name[0])) / 2 for name, width in widths.items()}
        feeds["x"] = random(2, 3, length)
        assert_same(loaded.run(feeds), ReferenceEvaluator(source).run(None, feeds))
