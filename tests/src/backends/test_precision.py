"""`--precision int16` and `bf16`: products in fewer bits, on every instruction set."""

import ingot
import numpy as np
import onnx
import pytest
from graphs import assert_same, build, model, new_folder, node, random, reference, value
from hosts import ARM64
from instruction_sets import VARIANTS, WITH_MATRIX_UNIT, on_every_set

WITH_TWINS = sorted({*VARIANTS, "avx2x16"})
# Of an output's norm. Rounding both operands of one product to float16 gives 3e-4, and to bfloat16 2.4e-3.
ERRORS = {"int16": 6e-4, "bf16": 4e-3}
WINOGRAD_ERROR = 1.2e-3  # on white noise, F(4 x 4) makes four times as much of a rounding
ARITHMETIC = {"int16": "int16", "bf16": "bfloat16"}


def error(got, wanted, axis=None):
    return np.linalg.norm(got.astype(np.float64) - wanted, axis=axis) / np.linalg.norm(wanted, axis=axis)


def bounds(precision):
    """For each output of `layers`."""
    return [max(ERRORS[precision], WINOGRAD_ERROR if number in (2, 4) else 0) for number in range(10)]


def layers_of(library):
    return ingot.inspect(library)["models"][0]["layers"]


def every_way(source, precision, **options):
    """A library, and a model for each instruction set with and without its optional instructions."""
    library, models = on_every_set(source, WITH_TWINS, precision=precision, **options)
    plain = [*(f"{name}-notile" for name in WITH_MATRIX_UNIT), f"{VARIANTS[-1]}-nodot", "avx2-nodot"]
    return library, models + [ingot.load(library, threads=2, instruction_set=name) for name in plain]


def layers():
    """Each is named for its output, and has sizes that fill no tile, word or stretch."""
    nodes = [
        node("MatMul", "rows deep", "product"),
        node("Gemm", "rows deep bias", "sums"),
        node("Relu", "sums", "plain_epilogue"),
        node("Conv", "image taps", "winograd", pads=[1] * 4),
        node("Conv", "image taps", "strided", pads=[1] * 4, strides=[2, 2]),
        node("Conv", "image grouped", "groups", pads=[1] * 4, group=2),
        node("Conv", "image pointwise", "expanded"),
        node("Conv", "expanded depthwise", "expansion", pads=[1] * 4, group=80),
        node("Attention", "q k v", "attention", is_causal=1),
        node("MatMul", "shallow small", "too_small"),
        node("Gather", "table ids", "embedding"),
        node("Gemm", "embedding table", "tied", transB=1),
        node("Conv", "picture stem", "first", pads=[6] * 4, strides=[3, 3]),
    ]
    for each in nodes:
        each.name = each.output[0]
    feeds = {"rows": random(37, 1101), "image": random(1, 260, 13, 14), "shallow": random(40, 9)}
    feeds |= {"q": random(1, 2, 101, 33), "k": random(1, 2, 101, 33, seed=1), "v": random(1, 2, 101, 47)}
    feeds |= {"ids": np.arange(0, 300, 23), "picture": random(1, 3, 35, 40)}
    constants = {"deep": random(1101, 83), "bias": random(83), "taps": random(35, 260, 3, 3), "small": random(9, 40)}
    constants |= {"grouped": random(66, 130, 3, 3), "pointwise": random(80, 260, 1, 1)}
    constants |= {"depthwise": random(80, 1, 3, 3), "table": random(300, 65), "stem": random(67, 3, 27, 7)}
    outputs = "product plain_epilogue winograd strided groups expansion attention too_small tied first"
    return model(nodes, feeds, outputs, constants, opset=23), feeds


@pytest.fixture(scope="module", params=ERRORS)
def compiled(request):
    source, feeds = layers()
    return request.param, source, feeds, *every_way(source, request.param)


def test_the_error_is_that_of_the_format(compiled):
    precision, source, feeds, _, models = compiled
    wanted = reference(source, feeds)
    for loaded in models:
        errors = [error(*pair) for pair in zip(loaded.run(feeds), wanted, strict=True)]
        assert np.less(errors, bounds(precision)).all(), (loaded.instruction_set, errors)


def test_inspect_shows_which_layers_gain(compiled):
    precision, _, _, library, _ = compiled
    found = {layer["name"]: layer["arithmetic"] for layer in layers_of(library) if layer["operation"] != "map"}
    own = ARITHMETIC[precision]
    assert {found[name] for name in ("product", "strided", "tied", "first", "expansion")} == {own}
    assert found["too_small"] == "float"
    assert {found[name] for name in ("winograd", "attention")} == {"int16/bfloat16" if precision == "bf16" else own}
    assert found["groups"] == "int16"


def test_layers_before_a_choice_that_others_compute_on_keep_more_digits():
    """All rows score nearly alike, so bfloat16's weights would choose other ones."""
    nodes = [
        node("MatMul", "x first", "features"),
        node("MatMul", "features ranking", "scores"),
        node("Gather", "scores zero", "score", axis=1),
        node("If", "branch", "chosen", then_branch=choosing("best"), else_branch=choosing("worst", largest=0)),
        node("MatMul", "chosen head", "y"),
        node("TopK", "y count", "last_choice at"),
        node("MatMul", "features head", "aside"),
    ]
    for each in nodes:
        each.name = each.output[0]
    constants = {name: random(64, 64, seed=seed) / 8 for seed, name in enumerate(["first", "ranking", "head"])}
    direction = constants["first"] @ constants["ranking"][:, 0]
    rows = random(12, 64, seed=9)
    rows += np.outer(np.arange(12) * 8e-4 - rows @ direction, direction / (direction @ direction)).astype(np.float32)
    feeds = {"x": rows, "branch": np.array(True)}
    source = model(nodes, feeds, "y last_choice aside", constants | {"zero": np.int64(0), "count": np.int64([12])})
    library, models = every_way(source, "bf16")
    found = {layer["name"]: layer["arithmetic"] for layer in layers_of(library) if layer["operation"] != "map"}
    assert [found[name] for name in ("features", "scores", "y", "aside")] == ["int16"] * 2 + ["bfloat16"] * 2
    wanted = reference(source, feeds)[0]
    for loaded in models:
        assert error(loaded.run(feeds)[0], wanted) < ERRORS["bf16"]


def choosing(name, **order):
    nodes = [node("TopK", "score count", f"{name}_scores {name}_rows", **order)]
    nodes.append(node("Gather", f"features {name}_rows", name))
    return onnx.helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=name)])


def test_the_weights_halve(compiled):
    _, source, _, library, _ = compiled
    whole = build(source, size_limit=1)
    assert ingot.inspect(library)["weight_bytes"] < 0.54 * ingot.inspect(whole)["weight_bytes"]


def assert_threads_change_no_bit(library, feeds):
    for variant in WITH_TWINS:
        one, three = (ingot.load(library, threads=count, instruction_set=variant).run(feeds) for count in (1, 3))
        assert_same(three, one, 0)


def test_threads_change_no_bit(compiled):
    _, _, feeds, library, _ = compiled
    assert_threads_change_no_bit(library, feeds)


@pytest.mark.parametrize("precision", ERRORS)
def test_fused_pointwise_layers_take_bands_of_any_size(precision):
    """A band of one row has fewer pixels than the matrix unit wants, and a tall one several blocks of them."""
    nodes = [
        node("Conv", "x grow", "wide"),
        node("Conv", "wide each", "expanded", pads=[1] * 4, group=150),
        node("Conv", "z each", "filtered", pads=[1] * 4, group=150),
        node("Conv", "filtered shrink", "projected"),
    ]
    inputs = [value("x", ["n", 25, "h", "w"]), value("z", [1, 150, 257, 5])]
    constants = {"grow": random(150, 25, 1, 1), "each": random(150, 1, 3, 3), "shrink": random(24, 150, 1, 1)}
    source = model(nodes, inputs, "expanded projected", constants)
    library, models = every_way(source, precision)
    fused = {layer["kernel"]: layer["arithmetic"] for layer in layers_of(library) if layer["operation"] != "map"}
    assert fused == dict.fromkeys(["conv.expand_depthwise", "conv.depthwise.projected"], ARITHMETIC[precision])
    for images, height, width in (1, 4, 3), (1, 257, 2), (2, 37, 31), (1, 9, 300):
        feeds = {"x": random(images, 25, height, width), "z": random(1, 150, 257, 5)}
        feeds["x"][-1, 3, -1, -1] = np.inf
        wanted = reference(source, feeds)
        for loaded in models:
            assert_same(loaded.run(feeds), wanted, 2 * ERRORS[precision])
        assert_threads_change_no_bit(library, feeds)


@pytest.mark.parametrize("precision", ERRORS)
def test_an_expansion_and_a_projection_take_turns_in_one_room(precision):
    """The expansion keeps several blocks of rows prepared, which is more than the projection needs."""
    nodes = [
        node("Conv", "x grow", "wide"),
        node("Conv", "wide each", "filtered", pads=[1] * 4, group=80),
        node("Conv", "filtered shrink", "y"),
    ]
    feeds = {"x": random(1, 72, 70, 33)}
    constants = {"grow": random(80, 72, 1, 1), "each": random(80, 1, 3, 3), "shrink": random(24, 80, 1, 1)}
    source = model(nodes, feeds, "y", constants)
    library, models = every_way(source, precision)
    assert "conv.expand_depthwise.projected" in [layer["kernel"] for layer in layers_of(library)]
    wanted = reference(source, feeds)[0]
    for loaded in models:
        assert error(loaded.run(feeds)[0], wanted) < 2 * ERRORS[precision]
    assert_threads_change_no_bit(library, feeds)


@pytest.mark.parametrize(("channels", "arithmetic"), [(70, "bfloat16"), (71, "float")])
def test_weights_that_a_gate_scales_are_rounded_again_in_pairs(channels, arithmetic):
    nodes = [
        node("Conv", "x grow", "a"),
        node("GlobalAveragePool", "a", "mean"),
        node("Add", "mean gate", "factors"),
        node("Mul", "a factors", "scaled"),
        node("Conv", "scaled shrink", "y"),
    ]
    feeds = {"x": random(1, 8, 40, 30), "gate": random(1, channels, 1, 1)}
    source = model(nodes, feeds, "y", {"grow": random(channels, 8, 1, 1), "shrink": random(27, channels, 1, 1)})
    library, models = every_way(source, "bf16")
    found = layers_of(library)
    assert [layer["result"] for layer in found].count(f"float[1, 40, 30, {channels}]") == 1
    assert [layer["arithmetic"] for layer in found if layer["operation"] == "conv"] == ["float", arithmetic]
    undefined = feeds | {"gate": feeds["gate"].copy()}
    undefined["gate"].view(np.uint32)[0, 4] = 0x7FFFFFFF  # rounding would carry this NaN into the sign
    wanted = reference(source, feeds)[0]
    for loaded in models:
        assert error(loaded.run(feeds)[0], wanted) < ERRORS["bf16"]
        assert np.isnan(loaded.run(undefined)[0]).all()


def test_a_number_that_is_not_finite_gives_what_float32_gives(compiled):
    precision, source, feeds, _, models = compiled
    feeds = {name: array.copy() for name, array in feeds.items()}
    feeds["rows"][[3, 4, 20], [700, 2, 1100]] = np.inf, np.nan, -np.inf
    feeds["image"][0, [5, 259], [0, 9], [3, 13]] = np.inf, np.nan
    feeds["q"][0, 0, 7, 1] = np.nan
    wanted = ingot.load(build(source, optimize=False)).run(feeds)
    for loaded in models:
        for ours, theirs, bound in zip(loaded.run(feeds), wanted, bounds(precision), strict=True):
            assert_same([ours], [theirs], 2 * bound)


def test_a_key_that_the_mask_hides_costs_no_digits(compiled):
    _, _, feeds, _, models = compiled
    loud = feeds | {name: feeds[name].copy() for name in "kv"}
    loud["k"][:, :, 60:] *= 1e6
    loud["v"][:, :, 60:] *= 1e9
    for loaded in models:
        assert_same([loaded.run(loud)[6][:, :, :60]], [loaded.run(feeds)[6][:, :, :60]], 0)


def extreme_rows(generator, count, depth):
    kinds = [
        lambda: np.ones(depth),
        lambda: generator.choice([-1.0, 1.0], depth),
        lambda: np.where(np.arange(depth) == generator.integers(depth), 1.0, 1e-9),
        lambda: np.where(np.arange(depth) < 2, -1.0, 0.0),
        lambda: generator.standard_normal(depth),
        lambda: generator.standard_normal(depth) ** 7,
    ]
    return np.stack([kinds[number % len(kinds)]() for number in range(count)])


@pytest.mark.parametrize("depth", [48, 100_000])
def test_extreme_rows_never_overflow(depth):
    """Rows that equal a column reach the bound of Cauchy and Schwarz."""
    generator = np.random.default_rng(depth)
    columns = extreme_rows(generator, 32, depth).astype(np.float32)
    source = model([node("MatMul", "x w", "y")], [value("x", ["rows", depth])], "y", {"w": columns.T})
    library, models = every_way(source, "int16")
    assert [layer["arithmetic"] for layer in layers_of(library)] == ["int16"]
    for power in [-42, -36, -19, -14, 0, 12, 18, 25]:
        sizes = generator.choice([-1, 1], (12, 1)) * generator.uniform(1, 10, (12, 1)) * 10.0**power
        rows = (np.concatenate([columns[:6], extreme_rows(generator, 6, depth)]) * sizes).astype(np.float32)
        exact = rows.astype(np.float64) @ columns.T.astype(np.float64)
        bound = np.outer(*(np.linalg.norm(side.astype(np.float64), axis=1) for side in (rows, columns)))
        for loaded in models:
            # Rows out of range are summed in float32, whose error grows with the depth. Denormals round coarsely.
            allowed = (ERRORS["int16"] + depth * 2.0**-25) * bound + depth * 2.0**-150
            assert (np.abs(loaded.run({"x": rows})[0] - exact) <= allowed).all()


def test_extreme_pictures_never_overflow():
    generator = np.random.default_rng(0)
    filters = (extreme_rows(generator, 36, 512 * 9) + generator.uniform(0.01, 0.02, 512 * 9)).reshape(36, 512, 3, 3)
    feeds = {"x": random(1, 512, 8, 8)}
    source = model([node("Conv", "x w", "y")], feeds, "y", {"w": filters.astype(np.float32)})
    library, models = every_way(source, "int16", prefer="conv.winograd4x4")
    assert "conv.winograd4x4.int16" in [layer["kernel"] for layer in layers_of(library)]
    checkers = (-1.0) ** np.add.outer(np.arange(8), np.arange(8))
    for picture in np.ones((8, 8)), checkers, np.tile(filters[1], (1, 3, 3))[:, :8, :8]:
        for size in 1e-40, 1e-12, 1, 1e17, 1e30:
            x = np.broadcast_to(picture * size, (1, 512, 8, 8)).astype(np.float32)
            windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(np.float64), (3, 3), (1, 2))
            exact = np.einsum("cyxij,fcij->fyx", windows, filters, optimize=True)
            bound = np.linalg.norm(filters.reshape(36, -1), axis=1) * np.linalg.norm(windows[:, 0, 0])
            for loaded in models:
                assert (np.abs(loaded.run({"x": x})[0][0] - exact).max((1, 2)) <= 3e-3 * bound).all()


def test_the_matrix_unit_is_asked_for_only_where_a_layer_uses_it(compiled):
    _, _, _, library, _ = compiled
    for variant in WITH_TWINS:
        assert ingot.load(library, instruction_set=variant).matrix_unit == (variant in WITH_MATRIX_UNIT)
        assert not ingot.load(library, instruction_set=f"{variant}-notile").matrix_unit


def test_small_products_of_16_bit_integers_leave_the_matrix_unit_alone():
    nodes = [node("MatMul", "few deep", "y"), node("MatMul", "many shallow", "z")]
    feeds = {"few": random(63, 256), "many": random(300, 254)}
    source = model(nodes, feeds, "y z", {"deep": random(256, 64), "shallow": random(254, 64)})
    library, models = on_every_set(source, WITH_MATRIX_UNIT, precision="int16")
    assert {layer["arithmetic"] for layer in layers_of(library)} == {"int16"}
    assert not any(loaded.matrix_unit for loaded in models)


def test_16_bit_integers_give_the_same_bits_as_bytes_on_the_matrix_unit():
    generator = np.random.default_rng(0)
    columns = extreme_rows(generator, 300, 1101).astype(np.float32)
    rows = np.concatenate([columns[:100], -columns[:100], random(91, 1101)])
    rows[7, 600], rows[150, 0] = np.inf, np.nan
    feeds = {"x": rows, "image": random(1, 37, 61, 59)}
    nodes = [node("MatMul", "x w", "y"), node("Conv", "image taps bias", "z", strides=[2, 2])]
    source = model(nodes, feeds, "y z", {"w": columns.T, "taps": random(83, 37, 3, 3), "bias": random(83)})
    library, models = on_every_set(source, WITH_MATRIX_UNIT, precision="int16")
    for loaded in models:
        assert loaded.matrix_unit
        in_vectors = ingot.load(library, instruction_set=f"{loaded.instruction_set}-notile")
        for got, wanted in zip(loaded.run(feeds), in_vectors.run(feeds), strict=True):
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("precision", ERRORS)
def test_on_arm(precision, monkeypatch):
    source, feeds = layers()
    wanted = reference(source, feeds)
    library = build(source, cpu="portable", target="linux-arm64", precision=precision)
    products = []
    for processor in "cortex-a53", "max":
        monkeypatch.setenv("QEMU_CPU", processor)
        got = ARM64.infer(library, list(feeds.values()), wanted)[0]
        assert np.less([error(*pair) for pair in zip(got, wanted, strict=True)], bounds(precision)).all()
        products.append(got[0])
    assert np.array_equal(*products) == (precision == "int16")  # only the second has bfloat16 arithmetic


def test_weights_and_precision_together_are_refused():
    with pytest.raises(ingot.Error, match="leave --weights out"):
        build(layers()[0], precision="int16", weights="int8")


@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 128), (8, 32), (8, 256)])
def test_a_model_may_let_its_rows_be_rounded_to_bytes(bits, block):
    generator = np.random.default_rng(block)
    depth, columns = 600, 53
    blocks = -(-depth // block)
    constants = {"codes": generator.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)}
    constants["scales"] = generator.uniform(0.5, 1, columns * blocks).astype(np.float32)

    def product(level):
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level}
        nodes = [node("MatMulNBits", "x codes scales", "y", domain="com.microsoft", **sizes)]
        source = model(nodes, [value("x", ["rows", depth])], "y", constants)
        source.opset_import.add(domain="com.microsoft", version=1)
        return source

    rows = np.concatenate([random(21, depth), extreme_rows(generator, 6, depth)]).astype(np.float32)
    rows[1] *= 1e-35
    rows[2] *= 1e30
    rows[3, 5] = np.nan
    wanted = ingot.load(build(product(0), optimize=False)).run({"x": rows})[0]
    library, models = every_way(product(4), "f32")
    assert [layer["arithmetic"] for layer in layers_of(library)] == ["int8"]
    for loaded in models:
        got = loaded.run({"x": rows})[0]
        assert np.isnan(got[3]).all()
        assert np.delete(error(got, wanted.astype(np.float64), 1), 3).max() < 2e-2
        assert_same(loaded.run({"x": rows[4:5]}), [got[4:5]], 0)
    assert [layer["arithmetic"] for layer in layers_of(build(product(4), exact=True))] == ["float"]


@pytest.mark.parametrize("target", ["windows-x64", "windows-arm64", "macos-x64", "macos-arm64"])
def test_every_target_builds(target):
    suffix = {"windows": ".dll", "macos": ".dylib"}[target.split("-")[0]]
    feeds = {"x": random(30, 64)}
    source = model([node("MatMul", "x w", "y")], feeds, "y", {"w": random(64, 32)})
    library = ingot.compile(source, new_folder() / f"model{suffix}", target=target, precision="bf16")
    assert [layer["arithmetic"] for layer in layers_of(library)] == ["bfloat16"]
