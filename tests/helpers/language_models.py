"""Folders of tiny language models, laid out as the exporters do, and what ONNX Runtime makes of them."""

import json
import shutil
from pathlib import Path

import graphs
import numpy as np
import onnx
import tokenizers
from graphs import node, random, value

SPECIAL = ["<|end|>", "<|user|>", "<|assistant|>", "<|start|>"]
END, USER, ASSISTANT, START = range(256, 260)
TEMPLATE = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|assistant|>"
WIDTH, HEADS, SHARED_HEADS, HEAD, LAYERS = 64, 4, 2, 16, 2


def byte_tokenizer(special=SPECIAL):
    """A byte's id is its value."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    stand_ins = iter(letter for letter in letters if ord(letter) > 255)
    vocabulary = {chr(byte) if chr(byte) in letters else next(stand_ins): byte for byte in range(256)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    return tokenizer


def save(folder, models, tokenizer=None, template=TEMPLATE, **config):
    """`models` is by file name. `tokenizer` may be the path of a tokenizer.json."""
    folder = Path(folder)
    for name, source in models.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(source, folder / name)
    if isinstance(tokenizer, str | Path):
        shutil.copy(tokenizer, folder / "tokenizer.json")
    else:
        (tokenizer or byte_tokenizer()).save(str(folder / "tokenizer.json"))
    if template:
        (folder / "chat_template.jinja").write_text(template)
    (folder / "config.json").write_text(json.dumps({"eos_token_id": END, "max_position_embeddings": 600, **config}))
    return folder


class Network:
    """Collects nodes. Each method returns the name of its result."""

    def __init__(self):
        self.nodes, self.constants, self.inputs, self.outputs = [], {}, [], []

    def constant(self, array):
        self.constants[name := f"constant{len(self.constants)}"] = array
        return name

    def op(self, op, *inputs, to_name=None, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(node(op, names, [to_name or f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(value(name, shape, dtype))
        return name

    def output(self, name, result):
        self.outputs.append(self.op("Identity", result, to_name=name))
        return name

    def project(self, x, rows, columns):
        return self.op("MatMul", x, random(rows, columns, seed=len(self.nodes)) / rows**0.5)

    def heads(self, x, count):
        return self.op("Transpose", self.op("Reshape", x, np.int64([0, 0, count, HEAD])), perm=[0, 2, 1, 3])

    def cached(self, name, rows, dtype=np.float32):
        past = self.input(f"past_key_values.{name}", ["batch", SHARED_HEADS, "past", HEAD], dtype)
        stored = self.op("Cast", rows, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        return self.op("Cast", self.output(f"present.{name}", self.op("Concat", past, stored, axis=2)), to=1)

    def attend(self, x, keys, values, mask=None):
        def repeated(shared):
            twice = self.op("Expand", self.op("Unsqueeze", shared, [2]), np.int64([1, 1, HEADS // SHARED_HEADS, 1, 1]))
            return self.op("Reshape", twice, np.int64([0, HEADS, -1, HEAD]))

        queries = self.heads(self.project(x, WIDTH, WIDTH), HEADS)
        scores = self.op("MatMul", queries, self.op("Transpose", repeated(keys), perm=[0, 1, 3, 2]))
        scores = self.op("Mul", scores, np.float32(HEAD**-0.5))
        weights = self.op("Softmax", self.op("Add", scores, mask) if mask else scores)
        mixed = self.op("Transpose", self.op("MatMul", weights, repeated(values)), perm=[0, 2, 1, 3])
        return self.op("Add", x, self.op("Reshape", mixed, np.int64([0, 0, WIDTH])))

    def shared_heads(self, x):
        return self.heads(self.project(x, WIDTH, SHARED_HEADS * HEAD), SHARED_HEADS)

    def feed_forward(self, x):
        normal = self.op("LayerNormalization", x, np.ones(WIDTH, np.float32))
        return self.op("Add", x, self.project(self.op("Tanh", self.project(normal, WIDTH, 96)), 96, WIDTH))

    def embedded(self, vocabulary, shape=("batch", "count")):
        return self.op("Gather", random(vocabulary, WIDTH), self.input("input_ids", shape, np.int64))

    def model(self):
        source = graphs.model(self.nodes, self.inputs, " ".join(self.outputs), self.constants)
        source.opset_import.add(domain="com.microsoft", version=1)
        return source


class FourBits(Network):
    def __init__(self, accuracy_level):
        super().__init__()
        self.level = accuracy_level

    def project(self, x, rows, columns):
        chance = np.random.default_rng(len(self.nodes))
        codes = chance.integers(0, 256, (columns, rows // 32, 16), np.uint8)
        scales = chance.uniform(0.1, 0.3, (columns, rows // 32)).astype(np.float16).astype(np.float32) / 8
        sizes = {"K": rows, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": self.level}
        return self.op("MatMulNBits", x, codes, scales, domain="com.microsoft", **sizes)


def genai_decoder(accuracy_level=0, vocabulary=260):
    """With GroupQueryAttention and its rotary embedding. The second layer has a sliding window."""
    net = FourBits(accuracy_level)
    x = net.embedded(vocabulary)
    mask = net.input("attention_mask", ["batch", "total"], np.int64)
    last = net.op("Cast", net.op("Sub", net.op("ReduceSum", mask, [1], keepdims=0), [1]), to=6)
    total = net.op("Cast", net.op("Gather", net.op("Shape", mask), 1), to=6)
    angles = np.outer(np.arange(600), 0.5 ** np.arange(HEAD // 2))
    tables = [net.constant(function(angles).astype(np.float32)) for function in (np.cos, np.sin)]
    for layer in range(LAYERS):
        shape = ["batch", SHARED_HEADS, "past", "kv_cache_dim"]
        pasts = [net.input(f"past_key_values.{layer}.{kind}", shape) for kind in ("key", "value")]
        packed = net.project(x, WIDTH, (HEADS + 2 * SHARED_HEADS) * HEAD)
        form = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "do_rotary": 1, "local_window_size": [-1, 100][layer]}
        mixed = net.op(
            "GroupQueryAttention", packed, "", "", *pasts, last, total, *tables, domain="com.microsoft", **form
        )
        net.outputs += [f"present.{layer}.key", f"present.{layer}.value"]
        net.nodes[-1].output.extend(net.outputs[-2:])
        x = net.feed_forward(net.op("Add", x, mixed))
    net.output("logits", net.project(x, WIDTH, vocabulary))
    return net.model()


def optimum_decoder(cache=np.float32, recurrent=False):
    """With attention spelled out. If `recurrent`, it also adds a running sum, which is a state that cannot be cut."""
    net = Network()
    positions = net.input("position_ids", ["batch", "count"], np.int64)
    x = net.op("Add", net.embedded(260), net.op("Gather", random(600, WIDTH), positions))
    mask = net.input("attention_mask", ["batch", "total"], np.int64)
    keys = net.op("Range", 0, net.op("Gather", net.op("Shape", mask), 1), 1)
    is_earlier = net.op("LessOrEqual", keys, net.op("Unsqueeze", positions, [1, 3]))
    is_seen = net.op("And", is_earlier, net.op("Unsqueeze", net.op("Cast", mask, to=9), [1, 2]))
    causal = net.op("Where", is_seen, np.float32(0), np.finfo(np.float32).min)
    if recurrent:
        sums = net.op("Add", net.op("CumSum", x, 1), net.input("past_sum", ["batch", 1, WIDTH]))
        net.output("present_sum", net.op("Slice", sums, [-1], [2**40], [1]))
        x = net.op("Add", x, net.op("Mul", sums, np.float32(0.05)))
    for layer in range(LAYERS):
        both = [net.cached(f"{layer}.{kind}", net.shared_heads(x), cache) for kind in ("key", "value")]
        x = net.feed_forward(net.attend(x, *both, causal))
    net.output("logits", net.project(x, WIDTH, 260))
    return net.model()


def merged(later, first):
    """One graph, in which `use_cache_branch` chooses."""
    names = [output.name for output in first.graph.output]
    given = {output.name for output in later.graph.output}
    later.graph.node.extend(node("Constant", "", name, value_floats=[0.0]) for name in names if name not in given)
    branches = {
        side: onnx.helper.make_graph(
            graph.node, side, [], [onnx.ValueInfoProto(name=n) for n in names], graph.initializer
        )
        for side, graph in (("then_branch", later.graph), ("else_branch", first.graph))
    }
    inputs = {each.name: each for each in (*first.graph.input, *later.graph.input)}
    condition = value("use_cache_branch", [1], bool)
    return graphs.model(
        [node("If", "use_cache_branch", names, **branches)], [*inputs.values(), condition], " ".join(names)
    )


def all_logits(source, ids, **more):
    """At each position, in one run without a past."""
    row = np.int64([ids])
    feeds = {"input_ids": row, "attention_mask": np.ones_like(row), "position_ids": np.arange(len(ids))[None], **more}
    for port in source.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        shape = (1, 1, WIDTH) if port.name == "past_sum" else (1, SHARED_HEADS, 0, HEAD)
        feeds.setdefault(port.name, np.zeros(shape, dtype))
    outputs = graphs.reference(source, {port.name: feeds[port.name] for port in source.graph.input})
    return outputs[[port.name for port in source.graph.output].index("logits")][0]


def chain_decoder(table):
    """The logits after a token are its row of the table, whatever came before."""
    net = Network()
    ids = net.input("input_ids", ["batch", "count"], np.int64)
    net.output("present.0", net.op("Concat", net.input("past.0", ["batch", "past"], np.int64), ids, axis=1))
    net.output("logits", net.op("Gather", np.float32(table), ids))
    return net.model()


def chain_table(*chains, vocabulary=260):
    """In which each token is followed by the next of its chain, and any other by the end."""
    table = np.full((vocabulary, vocabulary), -50, np.float32)
    table[:, END] = -25
    for chain in chains:
        table[list(chain)[:-1], list(chain)[1:]] = 0
    return table


def tiny_decoder(folder, tokenizer_json):
    """The least that carries a tokenizer."""
    return save(folder, {"model.onnx": chain_decoder(np.eye(4))}, tokenizer_json, None)


ENGLISH, GERMAN, TRANSCRIBE, NO_TIMES, TIME = range(260, 265)
FRAMES = 100  # a window of one second


def whisper_folder():
    """It hears German in silence, and otherwise English. With times it says "ab", and then starts on "c"."""
    encoder = Network()
    features = encoder.input("input_features", ["batch", 80, FRAMES])
    encoder.output("last_hidden_state", encoder.op("Transpose", features, perm=[0, 2, 1]))

    vocabulary = TIME + FRAMES // 2 + 1
    chains = [NO_TIMES, *b"ok"], [TRANSCRIBE, TIME], [TIME, *b"ab", TIME + 20], [TIME + 20, TIME + 21, ord("c")]
    table = chain_table(*chains, vocabulary=vocabulary)
    table[NO_TIMES, list(b"! ")] = 9  # which are suppressed
    table[START, ENGLISH] = table[START, GERMAN] = 0
    net = Network()
    ids = net.input("input_ids", ["batch", 1], np.int64)
    said = net.output("present.0", net.op("Concat", net.input("past.0", ["batch", "past"], np.int64), ids, axis=1))
    loudest = net.op("ReduceMax", net.input("encoder_hidden_states", ["batch", "source", 80]), keepdims=0)
    is_german = net.op(
        "Cast", net.op("ReduceMax", net.op("Cast", net.op("Equal", said, GERMAN), to=6), keepdims=0), to=1
    )
    leaning = net.op("Mul", loudest, np.eye(vocabulary, dtype=np.float32)[ENGLISH])
    is_saying_k = net.op("Cast", net.op("Equal", ids, ord("o")), to=1)
    accent = net.op("Mul", net.op("Mul", is_german, is_saying_k), 60 * np.eye(vocabulary, dtype=np.float32)[ord("h")])
    net.output("logits", net.op("Add", net.op("Add", net.op("Gather", table, ids), leaning), accent))

    special = [*SPECIAL, "<|en|>", "<|de|>", "<|transcribe|>", "<|notimestamps|>"]
    files = {"encoder_model.onnx": encoder.model(), "decoder_with_past_model.onnx": net.model()}
    folder = save(graphs.new_folder(), files, byte_tokenizer(special), None, model_type="whisper")
    generation = {
        "decoder_start_token_id": START,
        "suppress_tokens": [ord("!")],
        "begin_suppress_tokens": [ord(" ")],
    }
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return folder
