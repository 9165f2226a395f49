"""Steps with the operators of ai.onnx.ml, and with strings. Each starts and ends in numbers."""

import forests
import numpy as np
import onnx

from differential.arithmetic import floats
from differential.builder import F32, ONE, Tensor, fixed, need
from differential.foreign import same_as
from differential.microsoft import beside, some

ML = "ai.onnx.ml"
THRESHOLDS = [step / 4 for step in range(-8, 9)]
WORDS = ["a", "b", "ab", "The", "the", "Größe", "東京", "x1", "", "-7", "12"]
TEXTS = ["", "the The a", "a b  ab, a;b", " Größe 東京 x1 ", "ab\nb a b", "12", "a,,b,", "THE END"]


def ml(g, op, *inputs, **attributes):
    return g.op(op, *inputs, domain=ML, **attributes)


def numbers(g, *shape):
    """A matrix becomes the weights of a product, which `--weights` rounds."""
    data = g.data(shape)
    return (np.sign(data) if g.coarse_weights and len(shape) == 2 else data).ravel().tolist()


def rows_of(g, x):
    x = g.with_rank(floats(g, x), 2)
    need(min(x.shape[0]) > 0 and x.static(1) <= 200)
    return x, x.static(1)


def scores_of(x, name, count):
    return x.then(name, [x.shape[0], fixed(count)], F32, exact=False)


def beside_one(g, scores, attributes):
    """ONNX Runtime's probabilities are right to seven places, not to seven digits, and Ingot's softmax gives no
    denormals."""
    are_probabilities = attributes.get("post_transform") in ("LOGISTIC", "SOFTMAX") or "prob_a" in attributes
    return g.op("Add", scores, 1.0) if are_probabilities else scores


def any_transform(g):
    return some(g, post_transform=g.pick(["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]))


def classifier(g, op, x, classes, scores, integers, **attributes):
    """The label is an output only where rounding cannot choose it."""
    names = WORDS[:classes] if g.chance(0.5) else None
    attributes |= {"classlabels_strings": names} if names else {integers: [3 * n + 1 for n in range(classes)]}
    label, result = g.ops(2, op, x, domain=ML, **attributes)
    label = Tensor(numbered(g, label) if names else label, x.shape[:1], np.dtype(np.int64))
    is_sure = x.exact and attributes.get("kernel_type", "LINEAR") == "LINEAR"
    return beside(g, scores_of(x, beside_one(g, result, attributes), scores), *[label] * is_sure)


def tree_rows(g, x, op):
    """ONNX Runtime has the newest operator for trees, or the older ones, but not both in one model."""
    need(
        x.exact
        and not any(
            "Tree" in one.op_type and (one.op_type == "TreeEnsemble") != (op == "TreeEnsemble") for one in g.nodes
        )
    )
    x, features = rows_of(g, x)
    dtype, thresholds = g.pick([np.float32, np.float32, np.float64]), THRESHOLDS
    if op == "TreeEnsemble":  # ONNX Runtime's sets have whole numbers, and cut off a feature's fraction
        x, thresholds = x.then(g.op("Round", g.op("Clip", g.op("Mul", x, 2.0), -9.0, 9.0))), range(-4, 5)
    x = x if dtype == np.float32 else x.then(g.op("Cast", x, to=onnx.TensorProto.DOUBLE), dtype=dtype)

    def grow(weigh):
        sizes = [g.pick([2, 3, 9, 40]) for _ in range(g.pick([1, 3, 11]))]
        return [forests.grow(g.random, size, features, thresholds, weigh) for size in sizes]

    return x, dtype, grow


def tree_regressor(g, x):
    (x, dtype, grow), targets = tree_rows(g, x, "TreeEnsembleRegressor"), g.pick([1, 2, 7, 2500])
    trees = grow(lambda: forests.sixteenths(g.random, g.random.sample(range(targets), g.between(1, min(targets, 7))))())
    options = some(g, aggregate_function=g.pick(["SUM", "AVERAGE", "MIN", "MAX"]))
    options |= some(g, base_values=numbers(g, targets)) if dtype == np.float32 else {}
    options |= any_transform(g)
    trees += [forests.Leaf(dict.fromkeys(range(targets), 0.5))] * ("base_values" in options)  # or it drops some
    attributes = forests.named_attributes(trees, "target", dtype) | options
    return scores_of(x, ml(g, "TreeEnsembleRegressor", x, n_targets=targets, **attributes), targets)


def tree_classifier(g, x):
    (x, dtype, grow), classes = tree_rows(g, x, "TreeEnsembleClassifier"), g.pick([2, 3, 5])
    low, each = g.pick([0, -16]), g.pick([1, classes])
    trees = grow(
        lambda: forests.sixteenths(g.random, [0] if classes == 2 else g.random.sample(range(classes), each), low)()
    )
    options = some(g, base_values=numbers(g, 1 if classes == 2 else classes)) if dtype == np.float32 else {}
    trees += [forests.Leaf(dict.fromkeys(range(classes), 0.5))] * ("base_values" in options and classes > 2)
    attributes = forests.named_attributes(trees, "class", dtype) | options | any_transform(g)
    return classifier(g, "TreeEnsembleClassifier", x, classes, classes, "classlabels_int64s", **attributes)


def tree_ensemble(g, x):
    (x, dtype, grow), targets = tree_rows(g, x, "TreeEnsemble"), g.pick([1, 3])
    trees = grow(lambda: forests.sixteenths(g.random, [g.between(0, targets - 1)])())
    options = some(g, aggregate_function=g.between(0, 3), post_transform=g.between(0, 2))
    transform = options.pop("post_transform", 0)
    options |= forests.numbered_attributes(trees, dtype) | {"n_targets": targets}
    # Neither peer applies the transform that the standard names.
    with same_as(g, "TreeEnsemble", x, domain=ML, post_transform=transform, **options) as add:
        curve = ["Identity", "Softmax" if targets > 1 else "Identity", "Sigmoid"][transform]
        name = add(g.op(curve, ml(g, "TreeEnsemble", x, **options)))
    return x.then(name, [x.shape[0], fixed(targets)], exact=False)


def linear_model(g, x):
    (x, features), count = rows_of(g, x), g.pick([1, 2, 5])
    attributes = {"coefficients": numbers(g, count, features)} | some(g, post_transform=g.pick(["LOGISTIC", "SOFTMAX"]))
    if g.chance(0.5):
        attributes |= some(g, intercepts=numbers(g, count))
        return scores_of(x, beside_one(g, ml(g, "LinearRegressor", x, targets=count, **attributes), attributes), count)
    attributes |= some(g, multi_class=1) | {"intercepts": numbers(g, count)}
    return classifier(g, "LinearClassifier", x, max(count, 2), max(count, 2), "classlabels_ints", **attributes)


def support_vector_machine(g, x):
    (x, features), counts = rows_of(g, x), [g.between(1, 6) for _ in range(g.pick([2, 3, 5]))]
    classes, total, pairs = len(counts), sum(counts), len(counts) * (len(counts) - 1) // 2
    kernel = {"kernel_params": [g.pick([0.25, 64]) / features, 0.5, float(g.pick([2, 3, 4]))]}
    if g.chance(0.15):
        if g.chance(0.5):
            return scores_of(x, ml(g, "SVMRegressor", x, coefficients=numbers(g, features), rho=[0.5], **kernel), 1)
        linear = {"coefficients": numbers(g, 3, features), "rho": [0.5]}
        return classifier(g, "SVMClassifier", x, 3, 3, "classlabels_ints", **linear, **kernel)
    kernel |= {
        "kernel_type": g.pick(["LINEAR", "POLY", "RBF", "SIGMOID"]),
        "support_vectors": numbers(g, total, features),
    }
    if g.chance(0.3):
        kernel |= some(g, one_class=1) if x.exact and kernel["kernel_type"] == "LINEAR" else {}
        name = ml(g, "SVMRegressor", x, n_supports=total, coefficients=numbers(g, total), rho=[0.5], **kernel)
        return scores_of(x, name, 1)
    kernel |= {"vectors_per_class": counts, "coefficients": numbers(g, classes - 1, total), "rho": numbers(g, pairs)}
    if x.exact and kernel["kernel_type"] != "POLY" and g.chance(0.5):
        kernel |= {"prob_a": [-0.5] * pairs, "prob_b": numbers(g, pairs)}
    kernel |= some(g, post_transform=g.pick(["LOGISTIC", "SOFTMAX"]))
    scores = classes if "prob_a" in kernel else max(pairs, 2)
    return classifier(g, "SVMClassifier", x, classes, scores, "classlabels_ints", **kernel)


def feature_step(g, x):
    (x, features), kind = rows_of(g, x), g.between(0, 5)
    count = g.pick([1, features])
    if kind == 0:
        return x.then(ml(g, "Scaler", x, offset=numbers(g, count), scale=numbers(g, count)), exact=False)
    if kind == 1:
        return x.then(ml(g, "Normalizer", x, norm=g.pick(["L1", "L2"] + ["MAX"] * x.exact)), exact=False)
    if kind == 2:
        picked = [g.between(0, features - 1) for _ in range(g.between(1, 4))]
        return x.then(ml(g, "ArrayFeatureExtractor", x, g.integers(picked)), x.resized(1, fixed(len(picked))))
    if kind == 3:
        widths = [features + 2, max(features - 1, 1)]
        return x.then(ml(g, "FeatureVectorizer", x, x, inputdimensions=widths), x.resized(1, fixed(sum(widths))))
    need(x.exact)
    replaced = g.pick([np.nan, 0.5]) if kind == 4 else np.nan
    x = x.then(ml(g, "Imputer", x, imputed_value_floats=numbers(g, count), replaced_value_float=replaced))
    return x if kind == 4 else x.then(ml(g, "Binarizer", x, **some(g, threshold=0.25)))


def choices(g, x, count):
    """Whole numbers below `count`, which follow the data."""
    need(x.exact and min(x.count) > 0 and max(x.count) <= 4000)
    x = floats(g, x)
    edges = [
        g.op("Cast", g.op("Greater", x, step * 4 / count - 2), to=onnx.TensorProto.INT64) for step in range(1, count)
    ]
    while len(edges) > 1:
        edges.append(g.op("Add", edges.pop(0), edges.pop(0)))
    return x.then(edges[0], dtype=np.int64)


def strings_from(g, x, table):
    x = choices(g, x, len(table))
    if g.chance(0.5):
        return x.then(g.op("Gather", np.array(table, object), x))
    return x.then(
        ml(g, "CategoryMapper", x, cats_strings=table[1:], cats_int64s=range(1, len(table)), default_string=table[0])
    )


def numbered(g, strings):
    known = list(
        dict.fromkeys(
            form
            for word in WORDS + TEXTS + ["#", "\x02", "\x03", "aa", "ba"]
            for form in (word, word.lower(), word.upper())
        )
    )
    if g.chance(0.3):
        return ml(
            g, "CategoryMapper", strings, cats_strings=known, cats_int64s=range(len(known)), **some(g, default_int64=-5)
        )
    return ml(
        g, "LabelEncoder", strings, keys_strings=known, values_int64s=range(len(known)), **some(g, default_int64=-5)
    )


def category_step(g, x):
    kind = g.between(0, 2)
    if kind == 0:
        need(x.exact)
        x, keys = floats(g, x), [0.0, 0.5, -1.0, np.nan, 0.5]
        return x.then(
            ml(g, "LabelEncoder", x, keys_floats=keys, values_floats=numbers(g, 5), **some(g, default_float=3.0))
        )
    x = strings_from(g, x, WORDS) if kind == 1 else choices(g, x, 6)
    categories = {"cats_strings": WORDS[3:8]} if kind == 1 else {"cats_int64s": [4, 0, 1, 9, 3]}
    return x.then(ml(g, "OneHotEncoder", x, **categories, **some(g, zeros=1)), [*x.shape, fixed(5)], F32)


def string_step(g, x):
    first, kind = strings_from(g, x, WORDS), g.between(0, 5)
    other = np.array(g.pick(WORDS), object) if g.chance(0.5) else strings_from(g, x, WORDS[::-1][:4] + WORDS[:2])
    if kind == 0:
        return first.then(g.op("Equal", first, other), dtype=bool)
    if kind == 1:
        return first.then(g.op("RegexFullMatch", first, pattern=g.pick(["(?i)the|a?b", r"\pL+", r"-?\d*"])), dtype=bool)
    if kind == 2:
        return first.then(numbered(g, g.op("StringConcat", first, other)))
    if kind == 3:
        return first.then(numbered(g, g.op("Where", g.op("Greater", floats(g, x), 0.25), first, other)))
    if kind == 4:
        text = g.op("Cast", g.op("Sub", choices(g, x, 8), 4), to=onnx.TensorProto.STRING)
        return first.then(
            g.op("Cast", g.op("StringConcat", text, np.array(".25", object)), to=onnx.TensorProto.FLOAT), dtype=F32
        )
    joined = g.op("Concat", g.op("Reshape", first, [-1]), np.array(["the", "aa"], object), axis=0)
    options = some(g, stopwords=["the", "GRÖßE"], is_case_sensitive=1, case_change_action=g.pick(["LOWER", "UPPER"]))
    kept = numbered(g, g.op("StringNormalizer", joined, locale="C.UTF-8", **options))
    return Tensor(g.op("ReduceSum", g.op("CumSum", kept, 0)), (ONE,), np.dtype(np.int64))


def hash_step(g, x):
    keys = strings_from(g, x, TEXTS) if g.chance(0.5) else choices(g, x, 9)
    if g.chance(0.5) and g.nodes[-1].op_type == "Add":
        keys = keys.then(g.op("Cast", keys, to=g.pick([onnx.TensorProto.INT32, onnx.TensorProto.DOUBLE])))
    hashes = g.op("MurmurHash3", keys, domain="com.microsoft", **some(g, seed=-7, positive=0))
    return keys.then(g.op("Cast", hashes, to=onnx.TensorProto.INT64))


def text_step(g, x):
    texts = g.reshape(strings_from(g, x, TEXTS), list(range(x.rank))) if x.rank else need(False)
    if g.chance(0.3):
        tokens, counts = g.ops(2, "StringSplit", texts, **some(g, delimiter=g.pick([",", " ", ", "]), maxsplit=2))
        g.tensors.append(texts.then(counts))
    else:
        rule = g.pick([{"tokenexp": r"\w+"}, {"tokenexp": r"\b\pL"}, {"tokenexp": "."}, {"separators": [" ", "[,;]"]}])
        least = g.pick([1, 1, 2]) if rule != {"tokenexp": "."} else 1
        tokens = g.op(
            "Tokenizer", texts, domain="com.microsoft", mark=g.between(0, 1), pad_value="#", mincharnum=least, **rule
        )
    pool = ["a", "b", "the", "東京", "a", "b", "b", "a", "\x02", "a", "a", "b", "ab"]
    lengths = sorted([g.between(1, 3), g.between(1, 3)])
    options = {"min_gram_length": lengths[0], "max_gram_length": lengths[1], "max_skip_count": g.pick([0, 0, 2])}
    options |= {"mode": g.pick(["TF", "IDF", "TFIDF"]), "ngram_counts": [0, 4, 10]} | some(g, weights=numbers(g, 8))
    if g.chance(0.3):
        tokens = ml(g, "LabelEncoder", tokens, keys_strings=sorted(set(pool)), values_int64s=range(len(set(pool))))
        options["pool_int64s"] = [sorted(set(pool)).index(word) for word in pool]
    else:
        options["pool_strings"] = pool
    counts = g.op("TfIdfVectorizer", tokens, ngram_indexes=g.random.sample(range(8), 8), **options)
    counts = texts.then(g.op("Mul", counts, g.data([8])) if g.chance(0.5) else counts, [texts.shape[0], fixed(8)], F32)
    counts = counts.then(ml(g, "Normalizer", counts, norm="L2"), exact=False) if g.chance(0.5) else counts
    return linear_model(g, counts) if g.chance(0.5) else counts


STEPS = [tree_regressor, tree_classifier, tree_ensemble, linear_model, support_vector_machine, support_vector_machine]
STEPS += [feature_step, feature_step, category_step, string_step, string_step, hash_step, text_step]
