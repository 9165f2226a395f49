"""A Hugging Face folder in the place of a model."""

import json
import shutil

import ingot
import numpy as np
import onnx
import pytest
import tokenizers
from commands import command, refusal, report
from graphs import model, node, random, value

NAMES = ["red", "grün", "blue"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture
def classifier(tmp_path):
    folder = tmp_path / "colours"
    (folder / "onnx").mkdir(parents=True)
    nodes = [node("GlobalAveragePool", "pixel_values", "means"), node("Flatten", "means", "logits")]
    onnx.save(model(nodes, [value("pixel_values", ["n", "c", "h", "w"])], "logits"), folder / "onnx/model.onnx")
    shutil.copy(folder / "onnx/model.onnx", folder / "onnx/model_quantized.onnx")
    write(folder / "preprocessor_config.json", {"image_processor_type": "ViTImageProcessor", "size": 8})
    labels = {str(at): name for at, name in reversed(list(enumerate(NAMES)))}
    write(folder / "config.json", {"architectures": ["ViTForImageClassification"], "id2label": labels})
    return folder


def test_a_classifier_s_files_are_found_and_flags_come_first(classifier, tmp_path):
    said = command("compile", classifier, "-o", tmp_path / "net.so", "--cpu=native", "--std=0.25").stdout
    for words in "onnx/model.onnx", "colours/preprocessor_config.json", "colours/config.json", "stretch to 8x8":
        assert words in said
    assert ingot.inspect(tmp_path / "net.so")["models"][0]["steps"][1] == {
        "step": "labels",
        "text": "3 names, from config.json",
    }
    loaded = ingot.load(tmp_path / "net.so")
    (scores,) = loaded.run({"pixel_values": np.full((5, 30, 3), [0, 255, 51], np.uint8)})
    assert loaded.top(scores, 2) == [("grün", pytest.approx(2), 1), ("blue", pytest.approx(-1.2), 2)]
    assert loaded.top([np.nan, 1]) == [(None, 1, 1)]
    with pytest.raises(ingot.Error, match="each row by itself"):
        loaded.top(np.zeros((2, 3)))
    np.save(tmp_path / "red.npy", np.full((2, 2, 3), [9, 0, 0], np.uint8))
    assert report("run", tmp_path / "net.so", "-i", tmp_path / "red.npy")["outputs"][0]["top"][0]["label"] == "red"


MODULES = [
    {"idx": at, "name": str(at), "path": f"{at}_{kind}" if at else "", "type": f"sentence_transformers.models.{kind}"}
    for at, kind in enumerate(["Transformer", "Pooling", "Normalize"])
]
VECTORS = random(4, 6)


@pytest.fixture
def embedder(tmp_path):
    folder = tmp_path / "sentences"
    write(folder / "modules.json", MODULES)
    write(folder / "1_Pooling/config.json", {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True})
    write(folder / "sentence_bert_config.json", {"max_seq_length": 3, "do_lower_case": False})
    write(folder / "config.json", {"architectures": ["BertModel"], "id2label": {"0": "LABEL_0"}})
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "a": 1, "b": 2, "c": 3}))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    inputs = [value(name, ["n", "length"], np.int64) for name in ("input_ids", "attention_mask")]
    nodes = [node("Gather", "vectors input_ids", "last_hidden_state")]
    onnx.save(model(nodes, inputs, "last_hidden_state", {"vectors": VECTORS}), folder / "encoder.onnx")
    return folder


def test_sentence_transformers_pool_and_normalize(embedder, tmp_path):
    made = report("compile", embedder, "-o", tmp_path / "net.so", "--cpu=native")
    assert [file["role"] for file in made["taken"]] == ["model", "tokenizer", "modules", "pooling"]
    assert [step["step"] for step in made["library"]["models"][0]["steps"]] == ["text"]
    sums = np.stack([VECTORS[[1, 2, 2]].sum(0), VECTORS[3]])
    (got,) = ingot.load(tmp_path / "net.so").run({"text": ["a b b c", "c"]})
    np.testing.assert_allclose(got, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("modules.json", [*MODULES[:2], {"type": "sentence_transformers.models.Dense"}], "models.Dense' is not supp"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "'max_tokens' is not supported"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "mean"]}, "choose one with --pool"),
        ("1_Pooling/config.json", {"pooling_mode": "mean", "power": 2}, "'power' is not supported"),
        ("config_sentence_transformers.json", {"truncate_dim": 1}, "'truncate_dim' is not"),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}, "'default_prompt_name' is not"),
    ],
)
def test_what_sentence_transformers_would_do_otherwise(embedder, tmp_path, file, content, words):
    write(embedder / file, content)
    assert words in refusal("compile", embedder, "-o", tmp_path / "net.so")


def test_folders_that_cannot_be_compiled(classifier, tmp_path):
    def complaint(*flags):
        return refusal("compile", classifier, "-o", tmp_path / "net.so", *flags)

    write(classifier / "config.json", {"id2label": {"0": "a", "1": "b"}})
    assert "has 2 labels, but the model gives scores for 3 classes" in complaint()
    write(classifier / "config.json", {"id2label": {"0": "a", "1": "b", "3": "c"}})
    assert "no name for class 2" in complaint()
    (classifier / "onnx/model.onnx").rename(classifier / "other.onnx")
    assert "'other.onnx', 'onnx/model_quantized.onnx'" in complaint()
    assert "has no 'model_q4.onnx'" in complaint("--variant=q4")
    assert "no name for class 2" in complaint("--variant=quantized")
    shutil.rmtree(classifier)
    classifier.mkdir()
    assert "no ONNX file" in complaint()
    write(classifier / "config.json", {})
    (classifier / "model.safetensors").touch()
    assert "optimum-cli export onnx" in complaint()
