"""A .wasm library in Node: its answers, its threads, its memory, and where it loads from."""

import re

import graphs
import numpy as np
from graphs import model, node, value
from hosts import ROOT
from javascript import FEEDS, assert_messages, build, in_node, network, network_library


def test_any_number_of_threads_gives_onnx_runtimes_answer_in_the_same_bits():
    body = """const results = [];
        for (const threads of [1, 2, 5]) {
          const model = await create({ threads });  // which is not destroyed, and yet Node must end
          const runs = await Promise.all(Array.from({ length: 10 }, () => model.run(feeds)));
          results.push([model.threads, runs[0], runs[9]]);
        }
        return results;"""
    results = in_node(network_library(), body, feeds=FEEDS)
    assert [threads for threads, _, _ in results] == [1, 2, 5]
    graphs.assert_same(results[0][1], graphs.reference(network(), FEEDS))
    for _, *runs in results:
        for outputs in runs:
            graphs.assert_same(outputs, results[0][1], 0)


def test_runs_that_overlap_read_their_inputs_at_once_and_keep_their_outputs():
    body = """const model = await create({ threads: 2 });
        const first = model.run(feeds);
        feeds.image.data.reverse();
        const second = model.run(feeds);
        model.destroy();
        const outputs = [await first, await second];
        return [outputs, outputs[0][0].data.buffer.constructor.name, await failure(() => model.run(feeds))];"""
    (first, second), buffer, late = in_node(network_library(), body, feeds=FEEDS)
    graphs.assert_same(first, graphs.reference(network(), FEEDS))
    graphs.assert_same(second, graphs.reference(network(), {**FEEDS, "image": np.flip(FEEDS["image"]).copy()}))
    assert (buffer, late) == ("ArrayBuffer", "the model is destroyed; create it again")


def test_each_mistake_is_an_error_and_the_model_stays_usable():
    mistakes = {
        "model.run()": "run takes an object with the inputs 'image', 'bytes', not Undefined",
        "model.run({ image })": "input 'bytes' is missing",
        "model.run({ ...feeds, other: image })": "no input 'other'",
        "given(image.data)": "input 'image' must be { data, shape }, but this Float32Array has no data",
        "given({ ...image, data: [...image.data] })": "whose data is Float32Array, not Array",
        "given({ ...image, dtype: 'int32' })": "must be float32, not int32",
        "given({ ...image, data: image.data.subarray(1) })": "7379 elements, but the shape [2, 3, 30, 41] has 7380",
        "given({ data: image.data })": "needs a shape",
        "given({ ...image, shape: [-2, -3, 30, 41] })": "none of them negative",
        "given({ ...image, shape: [2, 3, 41, 30] })": "axis 2 differs",
        "given({ ...image, shape: [7380] })": "must have 4 axes",
        "model.rewind()": "keeps no state",
        "model.top(image)": "one score for each class",
        "create({ thread: 1 })": "unknown option 'thread'",
        "create({ threads: 1.5 })": "threads must be a whole number",
        "create({ model: 'other' })": "with the option model: net",
        "create({ instructionSet: 'avx2' })": "no avx2 code",
    }
    body = f"""const model = await create({{ threads: 1 }});
        const {{ image }} = feeds;
        const given = (image) => model.run({{ ...feeds, image }});
        const messages = await Promise.all([{", ".join(f"failure(() => {call})" for call in mistakes)}]);
        return [messages, await model.run(feeds)];"""
    messages, outputs = in_node(network_library(), body, feeds=FEEDS)
    assert_messages(messages, mistakes.values())
    graphs.assert_same(outputs, graphs.reference(network(), FEEDS))


def test_it_loads_from_each_kind_of_source_and_explains_a_bad_one():
    bad = {
        "'absent.wasm'": "cannot load 'absent.wasm': ENOENT",
        "bytes.subarray(0, -1)": "it is truncated",
        "bytes.subarray(0, 9000)": "it is truncated",
        "new Response('<!doctype html><title>Not found</title>')": "it is not WebAssembly",
        "new Response('', { status: 404 })": "status 404",
        "Buffer.concat([bytes.subarray(0, 8), Buffer.alloc(40, 1)])": "was not made by Ingot",
        "Buffer.from(bytes.toString('latin1').replace('n\":1', 'n\":2'), 'latin1')": "another release",
        "42": "must be a URL, a Response, a Blob or bytes, not Number",
    }
    body = f"""const bytes = (await import("node:fs")).readFileSync("net.wasm");
        let at = 0;  // chunks of one byte at first, and then ever longer
        const pull = (stream) =>
          at < bytes.length ? stream.enqueue(bytes.subarray(at, (at += 1 + (at >> 7)))) : stream.close();
        const outputs = [];
        for (const source of ["net.wasm", new URL(address), bytes, new Uint8Array(bytes).buffer, new Blob([bytes]),
                              Promise.resolve(new Response(new ReadableStream({{ pull }})))]) {{
          outputs.push(await (await create({{ source, threads: 1 }})).run(feeds));
        }}
        const messages = await Promise.all([{", ".join(bad)}].map((source) => failure(() => create({{ source }}))));
        return [outputs, messages, WebAssembly.validate(bytes)];"""
    outputs, messages, is_valid = in_node(network_library(), body, feeds=FEEDS, address=network_library().as_uri())
    for each in outputs:
        graphs.assert_same(each, graphs.reference(network(), FEEDS))
    assert_messages(messages, bad.values())
    assert is_valid


def test_models_and_workers_share_one_copy_of_the_weights_and_reuse_what_is_freed():
    body = """const memories = [];
        WebAssembly.Memory = class extends WebAssembly.Memory {
          constructor(limits) { memories.push(super(limits)); }
        };
        const kept = await create({ threads: 1 });
        const sizes = [memories[0].buffer.byteLength];
        for (let round = 0; round < 6; ++round) {
          const model = await create({ threads: 2 });
          await model.run(feeds);
          await failure(() => model.run({ ...feeds, bytes: feeds.image }));
          model.destroy();
          sizes.push(memories[0].buffer.byteLength);
        }
        kept.destroy();
        const [first, second] = await Promise.all([create(), create({ source: "./net.wasm" })]);
        return [sizes, memories.length, await first.run(feeds), await second.run(feeds)];"""
    sizes, count, *later = in_node(network_library(), body, feeds=FEEDS)
    assert sizes[0] < network().ByteSize() * 1.1 + 1.3e6  # the stack is one megabyte
    assert (len(set(sizes[1:])), count) == (1, 2)  # one of the last two has the memory that was left
    for outputs in later:
        graphs.assert_same(outputs, graphs.reference(network(), FEEDS))


def test_blocks_never_overlap_and_come_zeroed():
    body = """const { Memory } = await import(address);
        const memory = new Memory(new WebAssembly.Memory({ initial: 1, maximum: 64 }), 65536);
        const blocks = new Map();
        let [seed, faults, refusals] = [1, 0, 0];
        const draw = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
        const free = (start) => {
          faults += memory.bytes(start, blocks.get(start)).some((byte) => byte !== 1 + (start / 256) % 255);
          memory.release(start);
          blocks.delete(start);
        };
        for (let step = 0; step < 3000; ++step) {
          const size = draw(2 ** (1 + draw(19)));
          const start = memory.allocate(size, true);
          if (start !== 0) {
            faults += start % 256 !== 0 || blocks.has(start) || memory.bytes(start, size).some(Boolean);
            memory.bytes(start, size).fill(1 + (start / 256) % 255);
            blocks.set(start, size);
          }
          refusals += start === 0;
          for (let count = start === 0 ? 40 : draw(2); count > 0 && blocks.size > 0; --count) {
            free([...blocks.keys()][draw(blocks.size)]);
          }
        }
        [...blocks.keys()].forEach(free);
        return [faults, refusals > 0, memory.allocate(63 * 65536, false), memory.allocate(1, false)];"""
    assert in_node(network_library(), body, address=(ROOT / "runtime/web/memory.mjs").as_uri()) == [0, True, 65536, 0]


def test_a_stack_that_overflows_traps_and_ends_the_library(tmp_path):
    (tmp_path / "deep.cpp").write_text("""INGOT_SIGNATURE("int64[1] -> int64[1]");
        i64 descend(i64 depth) {
            volatile i64 frame[2048];
            frame[depth % 2048] = depth;
            return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 2048];
        }
        void compute(const Call& call) { *call.output(0).data<i64>() = descend(*call.input(0).data<i64>()); }""")
    source = model([node("Deep", "x", "y", domain="own")], [value("x", [1], np.int64)], "y")
    source.opset_import.add(domain="own", version=1)
    body = """const model = await create({ threads: 2 });
        const run = (model, depth) => model.run({ x: { data: BigInt64Array.of(depth) } });
        return [await run(model, 50n), await failure(() => run(model, 100n)), await failure(() => run(model, 1n)),
                await run(await create(), 3n), model.destroy()];"""
    [deep], trap, later, [anew], _ = in_node(build(source, op={"own::Deep": tmp_path / "deep.cpp"}), body)
    assert (deep.tolist(), anew.tolist()) == ([1275], [6])
    assert re.fullmatch(r"the library has crashed \(.*out of bounds.*\); create the model again", trap)
    assert later == trap
