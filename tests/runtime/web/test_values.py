"""What goes into and comes out of a .wasm library: each type, strings, sequences, pictures and texts."""

import functools
import json

import graphs
import language_models
import numpy as np
import onnx
from graphs import model, new_folder, node, value
from javascript import assert_messages, build, in_node
from onnx import helper
from pictures import noise
from tokenizers import Tokenizer
from windows import run

TYPES = [
    helper.tensor_dtype_to_np_dtype(code)
    for name, code in onnx.TensorProto.DataType.items()
    if not name.startswith(("UNDEFINED", "STRING", "COMPLEX"))
]
ODD_NAME = 'a "b" */ `${c}` \\ \n\u2028</script> é'
TEXTS = np.array([["", "a\0b"], ["\ufeff東京", "🦆"]], object)


def numbers(dtype):
    bits = np.random.default_rng(0).integers(0, 256, (3, 3, dtype.itemsize), np.uint8)
    width = {"bool": 1, "int2": 2, "uint2": 2, "int4": 4, "uint4": 4}.get(dtype.name, 8)
    width = int(dtype.name[5]) if dtype.name.startswith(("float4", "float6_")) else width
    return (bits & (1 << width) - 1).view(dtype)[..., 0]


def models():
    floats = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, ["n"])
    zipping = node("ZipMap", "scores", "named", domain="ai.onnx.ml", classlabels_strings=["cat", ODD_NAME])
    made = {
        "types": model(
            [node("Identity", dtype.name, f"{dtype.name}_out") for dtype in TYPES],
            [value(dtype.name, ["rows", 3], dtype) for dtype in TYPES],
            " ".join(f"{dtype.name}_out" for dtype in TYPES),
            opset=25,
        ),
        "texts": model(
            [node("StringConcat", [ODD_NAME, "__proto__"], "joined")],
            [value(ODD_NAME, ["a", "b"], object), value("__proto__", [], object)],
            "joined",
            opset=20,
        ),
        "kinds": model(
            [node("SequenceInsert", "items last", "more"), node("Identity", "maybe", "same"), zipping],
            [
                helper.make_value_info("items", helper.make_sequence_type_proto(floats)),
                helper.make_value_info("maybe", helper.make_optional_type_proto(floats)),
                value("last", [2]),
                value("scores", [1, 2]),
            ],
            "more same named",
        ),
        "sums": model(
            [node("Add", "x past", "present"), node("Neg", "present", "y")],
            [value("x", [1]), value("past", [1])],
            "y present",
        ),
    }
    made["kinds"].opset_import.add(domain="ai.onnx.ml", version=3)
    helper.set_model_props(made["kinds"], {"author": ODD_NAME})
    return made


@functools.cache
def library():
    folder = new_folder()
    for name, source in models().items():
        onnx.save(source, folder / f"{name}.onnx")
    return build(sorted(folder.iterdir()), "a #1 100%?'é.wasm", state={"past": "present"})


def test_each_element_type_keeps_its_bits():
    feeds = {dtype.name: numbers(dtype) for dtype in TYPES}
    body = """const model = await create({ model: "types" });
        const run = (name, ...elements) =>
          model.run({ ...feeds, [name]: { data: feeds[name].data.constructor.from(elements), shape: [1, 3] } });
        const truths = (await run("bool", 0, 2, 255)).find(({ dtype }) => dtype === "bool");
        return [await model.run(feeds), truths, [await failure(() => run("int4", 7, -8, 8)), await failure(create)]];"""
    outputs, truths, messages = in_node(library(), body, feeds=feeds)
    assert len(TYPES) > 20
    assert [(each.dtype, each.tobytes()) for each in outputs] == [(x.dtype, x.tobytes()) for x in feeds.values()]
    assert truths.tobytes() == b"\0\1\1"
    assert_messages(messages, ["has 8 at position 2, which is no int4", "option model: kinds, sums, texts, types"])


def test_strings_with_names_that_look_like_code():
    body = r"""const model = await create({ model: "texts" });
        const run = (last) => model.run({ [name]: texts, ["__proto__"]: last });
        const mistakes = [() => run("\ud800"), () => run([1]), () => model.run({ [name]: texts }),
                          () => model.run({ [name]: { data: [], shape: [0, 2 ** 52] }, ["__proto__"]: "" })];
        return [await run("!"), await Promise.all(mistakes.map(failure)), model.inputs[0]];"""
    [joined], messages, port = in_node(library(), body, name=ODD_NAME, texts=TEXTS)
    assert joined.tolist() == (TEXTS + "!").tolist()
    assert_messages(
        messages, ["half a surrogate pair", "must be a string, not Number", "'__proto__' is missing", "impossible size"]
    )
    assert (port["name"], port["dtype"], port["shape"]) == (ODD_NAME, "string", ["a", "b"])


def test_sequences_optionals_keys_and_metadata():
    items, last = [np.float32([1]), np.float32([]), np.float32([2, 3, 4])], np.float32([5, 6])
    body = """const model = await create({ model: "kinds" });
        const scores = { data: last.data };
        return [await model.run({ items, last, scores }), await model.run({ items: [], maybe: last, last, scores }),
                model.outputs[2].keys, model.metadata];"""
    without, with_one, keys, metadata = in_node(library(), body, items=items, last=last)
    graphs.assert_same([*without[0], without[2]], [*items, last, last[None]], 0)
    graphs.assert_same([*with_one[0], with_one[1]], [last, last], 0)
    assert (without[1], keys, metadata) == (None, ["cat", ODD_NAME], {"author": ODD_NAME})


def test_each_instance_has_its_own_state():
    body = """const [first, second] = await Promise.all([1, 2].map(() => create({ model: "sums", threads: 1 })));
        const add = async (model) => -(await model.run({ x: { data: Float32Array.of(2) } }))[0].data[0];
        return [await add(first), await add(first), await add(second), first.rewind(), await add(first)];"""
    assert in_node(library(), body) == [2, 4, 2, None, 2]


def test_typescript_knows_the_ports():
    script = json.dumps("./" + library().with_suffix(".mjs").name)
    (library().parent / "main.mts").write_text(f"""
        import {{ create }} from {script};
        const kinds = await create({{ model: "kinds", threads: 2, source: fetch("a.wasm") }});
        const last = {{ data: new Float32Array(2) }};
        const [more, same, named] = await kinds.run({{ items: [last], last, scores: last }});
        const floats: (Float32Array | undefined)[] = [more[0].data, same?.data, named.data];
        // @ts-expect-error
        same.data;
        // @ts-expect-error
        await kinds.run({{ items: [], last: {{ data: new Int32Array(2) }}, scores: last }});
        // @ts-expect-error
        await kinds.run({{ items: [], last }});
        // @ts-expect-error
        await create();
        const texts = await create({{ model: "texts", source: new URL("https://example.com/a.wasm") }});
        const joined: string[] = (await texts.run({{ {json.dumps(ODD_NAME)}: ["a"], __proto__: "b" }}))[0].data;
    """)
    flags = ("--noEmit", "--strict", "--target", "es2022", "--module", "node16", "--skipDefaultLibCheck")
    run("tsc", *flags, "main.mts", cwd=library().parent)


def test_pictures_and_labels(tmp_path):
    (tmp_path / "labels.txt").write_text("red\n<b>green</b>\nblue")
    nodes = [node("Identity", "image", "seen"), node("ReduceMean", "image sides", "means", keepdims=0)]
    source = model(nodes, [value("image", ["n", 3, 3, 5])], "seen means", {"sides": [2, 3]})
    rgb = noise(3, 5, 3) // np.uint8([4, 1, 2])
    rgba = np.dstack([rgb, rgb[..., 0]])
    # In the full range, chroma of 128 leaves the grey level as it is.
    grey, chroma = rgb[..., 1].ravel(), np.full(12, 128, np.uint8)
    body = """const model = await create();
        const picture = ({ data }, more) => ({ data, width: 5, height: 3, ...more });
        const run = (image) => model.run({ image });
        const [one, means] = await run(picture({ data: new Uint8ClampedArray(rgba.data) }));
        const planar = ["nv12", "i420"].map((format) => picture(planes, { format, colours: "bt601-full" }));
        const [batch] = await run([picture(rgb), picture(rgb, { format: "bgr" }), picture(grey), ...planar]);
        const bad = [rgb, picture(planes), picture(rgb, { format: "rgba" }), picture(rgb, { format: "png" }), []];
        return [one, batch, model.top(means, 2), await Promise.all(bad.map((image) => failure(() => run(image))))];"""
    library = build(source, picture="image", scale=255, labels=tmp_path / "labels.txt")
    one, batch, top, messages = in_node(library, body, rgb=rgb, rgba=rgba, grey=grey, planes=np.hstack([grey, chroma]))
    wanted = np.float32([rgb, rgb[..., ::-1], *[rgb[..., [1, 1, 1]]] * 3]).transpose(0, 3, 1, 2)
    graphs.assert_same([one, batch], [wanted[:1], wanted])
    assert [(entry["label"], entry["index"]) for entry in top] == [("<b>green</b>", 1), ("blue", 2)]
    words = ["must be an ImageData", "give 1, 3 or 4 for each", "of rgba have 60", "unknown format", "has no picture"]
    assert_messages(messages, words)


def test_a_library_with_a_tokenizer_embeds_texts(tmp_path):
    language_models.byte_tokenizer().save(str(tmp_path / "tokenizer.json"))
    table, texts = graphs.random(260, 8), ["one", "zwei 東"]
    inputs = [value(name, ["batch", "tokens"], np.int64) for name in ("input_ids", "attention_mask")]
    source = model([node("Gather", "table input_ids", "states")], inputs, "states", {"table": table})
    library = build(source, tokenizer=tmp_path / "tokenizer.json", pool="mean", max_tokens=50)
    got = in_node(library, "return (await create()).run({ text: texts });", texts=texts)
    peer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    graphs.assert_same(got, [np.stack([table[peer.encode(text).ids].mean(0) for text in texts])])
