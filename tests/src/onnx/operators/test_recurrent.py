"""RNN, GRU and LSTM."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, load, model, node, random, reference, value

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
WIDTH, HIDDEN = 5, 19


def layer(op, tag, operands="b lengths h c p", hidden=HIDDEN, **attributes):
    """One node and its weights. `operands` says which of the optional ones it has."""
    directions, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * hidden
    shapes = {"w": (rows, WIDTH), "r": (rows, hidden), "b": (2 * rows,), "p": (3 * hidden,)}
    weights = {tag + name: random(directions, *shape) / 4 for name, shape in shapes.items()}
    names = {"b": tag + "b", "lengths": "lengths", "h": f"h{directions}", "c": f"c{directions}", "p": tag + "p"}
    optional = [name if key in operands.split() else "" for key, name in names.items()][: 5 if op == "LSTM" else 3]
    outputs = [tag + name for name in ["_y", "_h", "_c"][: 3 if op == "LSTM" else 2]]
    return node(op, ["x", tag + "w", tag + "r", *optional], outputs, hidden_size=hidden, **attributes), weights


def network(layers, batch_first=False):
    def ordered(first, second):
        return [second, first] if batch_first else [first, second]

    inputs = [value("x", [*ordered("time", "batch"), WIDTH]), value("lengths", ["batch"], np.int32)]
    inputs += [value(f"{name}{count}", [*ordered(count, "batch"), HIDDEN]) for name in "hc" for count in (1, 2)]
    nodes = [one for one, _ in layers]
    weights = {name: data for _, own in layers for name, data in own.items()}
    return model(nodes, inputs, " ".join(name for one in nodes for name in one.output), weights)


def feeds(time, lengths):
    states = {
        f"{name}{count}": random(count, len(lengths), HIDDEN, seed=ord(name)) for name in "hc" for count in (1, 2)
    }
    return states | {"x": random(time, len(lengths), WIDTH), "lengths": np.int32(lengths)}


FORMS = {
    "RNN": [{"activations": ["Softsign", "LeakyRelu"], "activation_alpha": [0.3], "direction": "bidirectional"}],
    "GRU": [
        {"linear_before_reset": 1, "direction": "bidirectional"},
        {"activations": ["HardSigmoid", "Elu"], "activation_alpha": [0.1, 0.7], "activation_beta": [0.4]},
    ],
    "LSTM": [
        {"direction": "bidirectional", "input_forget": 1},
        {"activations": ["Sigmoid", "Softplus", "ScaledTanh"], "activation_alpha": [0.9], "activation_beta": [1.3]},
    ],
}


@pytest.mark.parametrize("op", GATES)
def test_all_operands_and_attributes(op):
    layers = [layer(op, "bare", operands=""), layer(op, "back", direction="reverse", clip=0.8)]
    layers += [layer(op, f"form{number}", **form) for number, form in enumerate(FORMS[op])]
    loaded = ingot.load(check(network(layers), feeds(1, [1]), feeds(6, [6, 2, 5])))
    with pytest.raises(ingot.Error, match="sequence length is 7, but the input has 6 steps"):
        loaded.run(feeds(6, [7]))


def test_batch_first_is_the_same_transposed():
    given = feeds(4, [4, 1, 3])
    y, h, c = reference(network([layer("LSTM", "a", direction="bidirectional")]), given)
    loaded = load(network([layer("LSTM", "a", direction="bidirectional", layout=1)], batch_first=True))
    got = loaded.run({name: array.swapaxes(0, 1) if array.ndim == 3 else array for name, array in given.items()})
    assert_same(got, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


def test_both_products_are_tuned_and_no_weight_is_rearranged_at_run_time():
    library = check(network([layer("LSTM", "a", operands="b", hidden=64)]), feeds(9, [9, 9]))
    layers = ingot.inspect(library)["models"][0]["layers"]
    assert kernels(library).count("matmul.tiled") == 2
    assert not [one for one in layers if "64, 256]" in one["result"]]


def test_sequence_of_length_zero_ends_in_zeros():
    loaded = ingot.load(check(network([layer("GRU", "a"), layer("LSTM", "b")]), feeds(3, [0, 2])))
    assert not any(output.any() for output in loaded.run(feeds(0, [0, 0])))


def test_weights_of_the_wrong_size_are_refused():
    one, weights = layer("GRU", "a")
    with pytest.raises(ingot.Error, match="axis 1 of input 2 has size 19, but must have 57"):
        build(network([(one, weights | {"ar": random(1, HIDDEN, HIDDEN)})]))
