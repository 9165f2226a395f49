"""Small models and inputs, to stand under the names that the guide uses."""

import json
import re
import shutil

import language_models
import numpy as np
import onnx
from commands import DIGITS
from graphs import model, node, random, value
from PIL import Image

CLASSES = ["cat", "dog", "ferry", "zebra"]


def saving(source):
    return lambda path: onnx.save(source, path)


def writing(text):
    return lambda path: path.write_text(text)


def copy_from_examples(path):
    shutil.copy(DIGITS.with_name(path.name), path)


def photo(path, seed=0):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (5, 7, 3), np.uint8)).resize((320, 240)).save(path)


def photos(folder):
    folder.mkdir()
    for seed in range(4):
        photo(folder / f"{seed}.png", seed)


def classifier(pixels, scores):
    nodes = [
        node("Conv", [pixels, "filters"], "features", strides=[8, 8]),
        node("ReduceMean", "features axes", "means", keepdims=0),
        node("MatMul", "means head", scores),
    ]
    constants = {"filters": abs(random(16, 3, 4, 4)), "axes": [2, 3], "head": abs(random(16, len(CLASSES)))}
    return model(nodes, [value(pixels, ["batch", 3, 224, 224])], scores, constants)


def classifier_folder(folder):
    folder.mkdir()
    onnx.save(classifier("pixel_values", "logits"), folder / "model.onnx")
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(CLASSES))}))
    preprocessor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 224}}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))


def keras_classifier():
    nodes = [node("Flatten", "input_layer", "row"), node("MatMul", "row head", "scores")]
    return model(nodes, [value("input_layer", ["batch", 28, 28, 1])], "scores", {"head": random(784, 10)})


def yolo():
    nodes = [node("Conv", "images filters", "cells", strides=[8, 8]), node("Reshape", "cells shape", "head")]
    constants = {"filters": abs(random(4 + len(CLASSES), 3, 1, 1)), "shape": [1, -1, 64]}
    return model(nodes, [value("images", [1, 3, 64, 64])], "head", constants)


def detector():
    """It finds one box, and its score is the brightest value."""
    nodes = [
        node("Identity", "box", "boxes"),
        node("Identity", "label", "labels"),
        node("ReduceMax", "image", "brightest"),
        node("Reshape", "brightest label", "scores"),
    ]
    constants = {"box": np.float32([[10, 10, 90, 60]]), "label": [1]}
    return model(nodes, [value("image", [3, "height", "width"])], "boxes labels scores", constants)


def embedder_folder(folder):
    inputs = [value("input_ids", ["batch", "tokens"], np.int64)]
    source = model([node("Gather", "table input_ids", "states")], inputs, "states", {"table": random(260, 8)})
    language_models.save(folder, {"model.onnx": source}, template=None)


def chat_folder(folder):
    table = language_models.chain_table([language_models.ASSISTANT, *b"Air."])
    language_models.save(folder, {"model.onnx": language_models.chain_decoder(table)})


def with_domain(source, domain):
    source.opset_import.append(onnx.helper.make_opsetid(domain, 2))
    return source


def churn():
    classes = {"domain": "ai.onnx.ml", "classlabels_strings": ["leaves", "stays"]}
    linear = {"coefficients": [0.1, 1.0, -0.1, -1.0], "intercepts": [0.0, 0.0], "post_transform": "SOFTMAX"}
    cities = {"domain": "ai.onnx.ml", "keys_strings": ["Oslo", "Lima"], "values_floats": [0.0, 1.0]}
    nodes = [
        node("LabelEncoder", "city", "code", **cities),
        node("Concat", "age code", "features", axis=1),
        node("LinearClassifier", "features", "label scores", **classes, **linear),
        node("ZipMap", "scores", "probabilities", **classes),
    ]
    inputs = [value("age", ["rows", 1]), value("city", ["rows", 1], object)]
    return with_domain(model(nodes, inputs, "label probabilities"), "ai.onnx.ml")


def custom_filter():
    return with_domain(model([node("Positive", "x", "y", domain="example")], [value("x", ["n"])], "y"), "example")


MAKERS = {
    "cat.jpg": photo,
    "churn.onnx": saving(churn()),
    "classes.txt": writing("\n".join(CLASSES)),
    "classifier.onnx": saving(keras_classifier()),
    "customers.csv": writing("name,age,city\nAda,34,Oslo\nBo,58,Lima\n"),
    "detector.onnx": saving(detector()),
    "digits.onnx": copy_from_examples,
    "filter.onnx": saving(custom_filter()),
    "minilm": embedder_folder,
    "net.onnx": saving(classifier("image", "scores")),
    "photos": photos,
    "resnet-50": classifier_folder,
    "seven.png": copy_from_examples,
    "smollm2-int4": chat_folder,
    "yolov8n.onnx": saving(yolo()),
}


def provide(folder, code):
    """Makes those that the code names."""
    for name in MAKERS.keys() & re.findall(r"[\w.-]+", code):
        MAKERS[name](folder / name)
