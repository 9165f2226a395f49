"""Libraries that take texts, against `tokenizers` and ONNX Runtime on each text alone."""

import functools
import json
import shutil

import ingot
import numpy as np
import onnx
import pytest
from commands import EXAMPLES, command, refusal
from graphs import assert_same, build, model, new_folder, node, random, reference, value
from small_tokenizers import added_token, numbered, part, tokenizer
from tokenizers import Tokenizer
from windows import mingw, wine

POSITIONS, WIDTH = 24, 8
VOCABULARY = numbered(["[UNK]", "[CLS]", "[SEP]", "[PAD]", *"abcdefg[]", "sep", *("##" + each for each in "abcdefg")])
TEXTS = [
    "a b",
    "",
    "fade cab",
    "A [SEP] 東",
    "b " * 40,
    "gab",
    "c",
    "ab " * 9,
    "a b",
    "dd e " * 4,
    "\ufdfa" * 3000 + " a",
]
ROBERTA = {"model_type": "roberta", "max_position_embeddings": 4}
WORD_PIECES = tokenizer(
    part("WordPiece", vocab=VOCABULARY, unk_token="[UNK]", continuing_subword_prefix="##", max_input_chars_per_word=9),
    added_tokens=[added_token(name) for name in list(VOCABULARY)[:4]],
    normalizer=part("Sequence", normalizers=[part("NFKC"), part("Lowercase")]),
    pre_tokenizer=part("BertPreTokenizer"),
    post_processor=part("BertProcessing", cls=["[CLS]", 1], sep=["[SEP]", 2]),
)


def tokenizer_file(source=WORD_PIECES, **neighbours):
    folder = new_folder()
    for name, content in {"tokenizer": source, **neighbours}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder / "tokenizer.json"


def encoder(shape=("batch", "tokens"), outputs="states", more_inputs=(), more_nodes=()):
    """Each token's state depends on its id, type and position, and on all other tokens that the mask shows."""
    nodes = [
        node("Gather", "words input_ids", "w"),
        node("Gather", "types token_type_ids", "t"),
        node("Shape", "input_ids", "length", start=1),
        node("Slice", "places zero length zero", "p"),
        node("Sum", "w t p", "x"),
        node("Cast", "attention_mask", "seen", to=onnx.TensorProto.FLOAT),
        node("Einsum", "x seen", "context", equation="bti,bt->bi"),
        node("Unsqueeze", "context one", "shared"),
        node("Add", "x shared", "states"),
        *more_nodes,
    ]
    inputs = [value(name, shape, np.int64) for name in ("input_ids", "attention_mask", "token_type_ids")]
    tables = {"words": random(len(VOCABULARY), WIDTH), "types": random(2, WIDTH), "places": random(POSITIONS, WIDTH)}
    return model(nodes, [*inputs, *more_inputs], outputs, {**tables, "zero": [0], "one": [1]})


def encodings(texts, limit, source=WORD_PIECES, padding=None, **truncation):
    peer = Tokenizer.from_str(json.dumps(source))
    peer.encode_special_tokens = True
    peer.enable_truncation(limit, **truncation)
    if padding is not None:
        peer.enable_padding(pad_id=3, **padding)
    return peer.encode_batch(texts)


def feeds_of(rows):
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.int64([getattr(row, field) for row in rows]) for name, field in fields.items()}


def states_of(row):
    return reference(encoder(), feeds_of([row]))[0][0]


@functools.cache
def embedding_library():
    return build(encoder(), tokenizer=tokenizer_file(), pool="mean", unit_length=True, device="opencl")


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
def test_pooled_texts_of_any_lengths(device):
    """The last text grows elevenfold, so that the tokenizer's first scratch is too small."""
    library = ingot.load(embedding_library(), threads=2, device=device)
    means = np.stack([states_of(row).mean(0) for row in encodings(TEXTS, POSITIONS)])
    wanted = means / np.linalg.norm(means, axis=1, keepdims=True)
    for picked in [0], [1], range(len(TEXTS)), [4, 0] * 150, []:
        assert_same(library.run({"text": np.array(TEXTS, object)[list(picked)]}), [wanted[list(picked)]])
    with pytest.raises(ingot.Error, match="not text"):
        library.run({"text": ["\udc80"]})


def test_inspect_shows_the_steps():
    (described,) = ingot.inspect(embedding_library())["models"]
    assert [port["name"] for port in described["inputs"]] == ["text"]
    names = {layer["name"] for layer in described["layers"]}
    assert {"tokenize", "group texts by length", "pool: mean", "unit length"} <= names
    shown = command("inspect", embedding_library()).stdout
    assert f"WordPiece, at most {POSITIONS} tokens; pool mean; unit length, from tokenizer.json" in shown


def test_run_takes_texts_as_arguments_and_as_lines(tmp_path):
    wanted = ingot.load(embedding_library()).run({"text": ["a, b", "", "é c"]})
    (tmp_path / "lines.txt").write_bytes("a, b\r\n\r\né c\r\n".encode("utf-8-sig"))
    for flags in ["--text", "a, b", "--text", "", "--text", "é c"], ["--input", tmp_path / "lines.txt"]:
        command("run", embedding_library(), *flags, "-o", tmp_path / "out.npz")
        assert_same([np.load(tmp_path / "out.npz")["states"]], wanted, 0)
    (tmp_path / "lines.txt").write_bytes("é c".encode("cp1252"))
    assert "not UTF-8" in refusal("run", embedding_library(), "--input", tmp_path / "lines.txt")


def test_run_shows_an_embedding_by_its_values_and_not_as_classes():
    (vector,) = ingot.load(embedding_library()).run({"text": ["a b"]})[0]
    _, values = command("run", embedding_library(), "--text", "a b").stdout.splitlines()
    np.testing.assert_allclose(np.float32(values.split(",")), vector, rtol=1e-3)


def test_pairs_keep_a_vector_for_each_token_and_are_padded_only_a_little():
    nodes = [node("Shape", "input_ids", "sizes"), node("Slice", "sizes zero one", "rows")]
    nodes += [node("Expand", "length rows", "width")]
    library = build(
        encoder(outputs="states width", more_nodes=nodes), tokenizer=tokenizer_file(), pairs=True, max_tokens=20
    )
    pairs = [(first, second) for first in TEXTS[:8] for second in TEXTS[:8]]
    states, widths, counts = ingot.load(library).run({"text": pairs})
    rows = encodings(pairs, 20)
    assert counts.tolist() == [len(row) for row in rows]
    assert_same([states], [np.stack([np.pad(states_of(row), [(0, 20 - len(row)), (0, 0)]) for row in rows])])
    assert 0 < (widths - counts).max() <= 4


def test_fixed_sizes_with_padding_and_truncation_on_the_left():
    file = tokenizer_file(tokenizer_config={"padding_side": "left", "truncation_side": "left"})
    library = ingot.load(build(encoder([2, 9]), tokenizer=file, pool="last"))
    rows = encodings(TEXTS, 9, padding={"direction": "left", "length": 9}, direction="left")
    assert_same(library.run({"text": TEXTS}), [np.stack([states_of(row)[-1] for row in rows])])


def test_a_model_with_another_input_gets_the_whole_batch():
    nodes = [node("Einsum", "picture context", "scores", equation="pi,bi->pb")]
    source = encoder(outputs="states scores", more_inputs=[value("picture", ["n", WIDTH])], more_nodes=nodes)
    roberta = part("RobertaProcessing", cls=["[CLS]", 1], sep=["[SEP]", 2], trim_offsets=True, add_prefix_space=False)
    truncation = {"max_length": 14, "strategy": "OnlySecond", "direction": "Right", "stride": 0}
    words = WORD_PIECES | {"post_processor": roberta, "truncation": truncation}
    library = ingot.load(build(source, tokenizer=tokenizer_file(words), pool="first", pairs=True))
    picture, pairs = {"picture": random(3, WIDTH)}, [(first, second) for first in TEXTS[:4] for second in TEXTS[:6]]
    states, scores = reference(source, feeds_of(encodings(pairs, 14, words, {}, strategy="only_second")) | picture)
    assert_same(library.run({"text": pairs, **picture}), [states[:, 0], scores])
    with pytest.raises(ingot.Error, match="may not be cut has 40 tokens"):
        library.run({"text": [(TEXTS[4], "a")], **picture})


def test_a_decoder_without_a_mask_is_never_padded_and_has_an_empty_past():
    nodes = [node("Add", "input_ids position_ids", "sum"), node("Cast", "sum", "x", to=onnx.TensorProto.FLOAT)]
    nodes += [node("Unsqueeze", "x axes", "new"), node("Concat", "past_key_values.0.key new", "present.0.key", axis=2)]
    nodes += [node("ReduceSum", "present.0.key last", "total", keepdims=0)]
    inputs = [value(name, ["batch", "tokens"], np.int32) for name in ("input_ids", "position_ids")]
    inputs += [value("past_key_values.0.key", ["batch", 1, "past", 1])]
    source = model(nodes, inputs, "total present.0.key", {"axes": [1, 3], "last": [2, 3]})
    library = ingot.load(build(source, tokenizer=tokenizer_file(config={"n_positions": 30})))
    wanted = np.float32([[sum(row.ids) + sum(range(len(row)))] for row in encodings(TEXTS, 30)])
    assert_same(library.run({"text": TEXTS}), [wanted])


def saved(source):
    onnx.save(source, file := new_folder() / "model.onnx")
    return file


@pytest.mark.parametrize(
    ("neighbours", "source"),
    [
        ({"sentence_bert_config": {"max_seq_length": 2}, "tokenizer_config": {"model_max_length": 1}}, "sentence_bert"),
        ({"tokenizer_config": {"model_max_length": 2}, "config": {"max_position_embeddings": 9}}, "tokenizer_config"),
        ({"tokenizer_config": {"model_max_length": 1e30}, "config": ROBERTA}, "config.json"),
        ({"tokenizer": WORD_PIECES | {"truncation": {"max_length": 2}}}, "the tokenizer"),
    ],
)
def test_the_limit_comes_from_the_files_beside_the_tokenizer(neighbours, source):
    message = refusal("inspect", saved(encoder()), "--tokenizer", tokenizer_file(**neighbours))
    assert f"a limit of 2 tokens, as {source}" in message


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (encoder(), ["--max-tokens=25"], "takes at most 24"),
        (encoder(), ["--max-tokens=2"], "no room beside the 2"),
        (encoder(), ["--unit-length"], "add --pool"),
        (encoder(outputs="context"), ["--pool=mean"], "pools by itself"),
        (model([node("Neg", "x", "y")], [value("x", [1, 2])], "y"), [], "input named input_ids"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refusal(source, flags, message):
    assert message in refusal("inspect", saved(source), "--tokenizer", tokenizer_file(), *flags)


def test_flags_that_need_a_tokenizer():
    assert "add --tokenizer" in refusal("inspect", saved(encoder()), "--pool=mean", status=2)
    assert "mean, first or last" in refusal("inspect", saved(encoder()), "--pool=max", status=2)


def test_the_search_example_under_wine(tmp_path):
    onnx.save(encoder(), tmp_path / "model.onnx")
    flags = ("--tokenizer", tokenizer_file(), "--pool=mean", "--unit-length", "--cpu=baseline")
    done = command("compile", tmp_path / "model.onnx", "-o", tmp_path / "embed.dll", *flags)
    assert f"Texts are cut to {POSITIONS} tokens, as the model says." in done.stderr
    (alone := tmp_path / "alone").mkdir()
    shutil.move(tmp_path / "embed.dll", alone)
    example = EXAMPLES / "c" / "search.c"
    program = mingw(alone / "search.exe", example, f"-I{tmp_path}", tmp_path / "embed.lib")
    assert wine(program, "fade cab", "gab", "CAB fade", "dd e").stdout == "1.000 CAB fade\n"
    assert len(example.read_text().splitlines()) < 30
