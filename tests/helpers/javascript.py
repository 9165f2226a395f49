"""Running JavaScript against a .wasm library, with NumPy's arrays on this side and { data, shape } on the other."""

import functools
import json

import graphs
import ingot
import ml_dtypes  # noqa: F401 - gives NumPy the names of the narrow types
import numpy as np
from graphs import node, random, value
from hosts import PROGRAMS, Host, new_folder
from windows import run


def class_of(dtype):
    """The typed array that carries it. JavaScript has none for narrow floats and for integers under a byte."""
    if dtype in (np.float32, np.float64):
        return f"Float{8 * dtype.itemsize}Array"
    kind = "Int" if dtype.name.startswith("int") else "Uint"
    return f"{'Big' if dtype.itemsize == 8 else ''}{kind}{8 * dtype.itemsize}Array"


def as_tensor(array):
    if array.dtype.kind in "OU":
        return {"data": array.ravel().tolist(), "shape": array.shape}
    carried = array.astype(np.int8) if array.dtype.name in ("int2", "int4") else array
    return {"data": {"array": class_of(array.dtype), "hex": carried.tobytes().hex()}, "shape": array.shape}


def as_array(found):
    if found.keys() != {"data", "shape", "dtype"}:
        return found
    if found["dtype"] == "string":
        return np.array(found["data"], object).reshape(found["shape"])
    dtype = np.dtype(found["dtype"])
    assert found["data"]["array"] == class_of(dtype)
    carried = np.frombuffer(bytes.fromhex(found["data"]["hex"]), np.int8 if dtype.name in ("int2", "int4") else dtype)
    return carried.astype(dtype).reshape(found["shape"])


def as_program(body, given, script, helpers):
    """An expression whose promise gives JSON. The body sees `create`, `failure`, and each of `given` by its name."""
    return f"""(async () => {{
        const {{ create }} = await import({json.dumps(script)});
        const {{ failure, parse, stringify }} = await import({json.dumps(helpers)});
        const {{ {", ".join(given)} }} = parse({json.dumps(json.dumps(given, default=as_tensor))});
        return stringify(await (async () => {{ {body} }})());
    }})()"""


def from_json(text):
    return json.loads(text, object_hook=as_array)


def in_node(library, body, **given):
    """What the body of an async function returns. Node must then end by itself."""
    program = as_program(body, given, library.with_suffix(".mjs").as_uri(), (PROGRAMS / "tensors.mjs").as_uri())
    (main := new_folder() / "main.mjs").write_text(f"console.log(await {program});")
    return from_json(run("node", main, cwd=library.parent, timeout=120).stdout)


def build(source, name="model.wasm", cpu="baseline", **options):
    return ingot.compile(source, new_folder() / name, cpu=cpu, **options)


def assert_messages(got, wanted):
    for message, words in zip(got, wanted, strict=True):
        assert words in message, f"{message!r} lacks {words!r}"


class NodeHost(Host):
    def infer(self, library, inputs, like):
        body = """const model = await create({ threads: 2 });
            const feeds = Object.fromEntries(model.inputs.map(({ name }, index) => [name, inputs[index]]));
            return [await model.run(feeds), model.instructionSet];"""
        return in_node(library, body, inputs=list(inputs))


NODE = NodeHost("node", "wasm32", "wasm", bits=32)

FEEDS = {"image": random(2, 3, 30, 41), "bytes": np.arange(-96, 96, dtype=np.int8).reshape(3, 64)}


@functools.cache
def network():
    """Several kinds of kernel, with sizes that leave tails, and enough work for threads. Its weights are 4 MB."""
    nodes = [
        node("Conv", "image first", "a", pads=[1] * 4),
        node("Relu", "a", "b"),
        node("Conv", "b depthwise", "c", group=20, strides=[2, 2]),
        node("Flatten", "c", "d"),
        node("MatMul", "d matrix", "e"),
        node("Softmax", "e", "shares"),
        node("MatMulInteger", "bytes codes", "sums"),
    ]
    weights = {"first": random(20, 3, 3, 3) / 5, "depthwise": random(20, 1, 3, 3) / 3}
    weights |= {
        "matrix": random(20 * 14 * 20, 187) / 70,
        "codes": (random(64, 21) * 50).clip(-128, 127).astype(np.int8),
    }
    inputs = [value("image", ["batch", 3, 30, 41]), value("bytes", [3, 64], np.int8)]
    return graphs.model(nodes, inputs, "shares sums", weights)


@functools.cache
def network_library():
    return build(network(), "net.wasm", cpu="portable")
