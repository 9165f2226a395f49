"""Steps with subgraphs, which read and return the tensors around them."""

import numpy as np

from differential import arithmetic, layers, movement
from differential.arithmetic import floats
from differential.builder import FEEDS, ONE, Tensor, each, fixed, need

BOOL, INT64 = np.dtype(np.bool_), np.dtype(np.int64)


def square_layer(g, x):
    need(x.rank > 0)
    return layers.project(g, x, x.static(-1))


def inside(g, x):
    """A few steps that keep the shape; perhaps none, so that the body returns what it was given."""
    for _ in range(g.pick([0, 1, 1, 2])):
        g.tensors.append(x)
        x = g.pick([*arithmetic.SAME_SHAPE, square_layer, branch, loop])(g, x)
    return x


def branch(g, x):
    x = floats(g, x)
    if x.rank > 0 and g.chance(0.4):
        axis = g.axis(x)
        test = g.op("Greater", g.size(x, axis), [g.pick(x.shape[axis]) - g.between(0, 1)])
    else:
        test = g.input([], BOOL, g.random.sample([True, False, g.chance(0.5)], FEEDS))
    bodies, exact = {}, True
    for name in "then_branch", "else_branch":
        with g.body() as finish:
            result = inside(g, x)
            bodies[name], exact = finish(result), exact and result.exact
    return x.then(g.op("If", test, **bodies), exact=exact)


def loop_start(g, x, fewest):
    """The trip counts, their operand, and the parameters of a body that carries two tensors like `x`."""
    trips = g.pick([fixed(2), fixed(3), (fewest, 3, 1)])
    operand = trips[0] if len(set(trips)) == 1 else g.input([], INT64, trips)
    carried = [x.then(g.new_name(), exact=False) for _ in range(2)]
    return trips, operand, [Tensor(g.new_name(), (), INT64), Tensor(g.new_name(), (), BOOL), *carried]


def loop(g, x):
    """The carried tensors change places, start as the same memory, and may stop early."""
    x = floats(g, x)
    _, trips, (turn, proceed, first, second) = loop_start(g, x, 0)
    with g.body(turn, proceed, first, second) as finish:
        further = proceed.then(g.op("Less", turn, 1)) if g.chance(0.3) else proceed
        changed = inside(g, first.then(g.op("Sub", first, g.op("Mul", second, 0.5))))
        body = finish(further, *g.pick([(changed, first), (second, changed), (changed, changed), (changed, x)]))
    return x.then(g.pick(g.ops(2, "Loop", trips, np.True_, x, x, body=body)), exact=False)


def editing_loop(g, x):
    """Scatters onto a carried tensor, whose old state is read afterwards."""
    x = floats(g, x)
    _, trips, (turn, proceed, table, total) = loop_start(g, x, 0)
    with g.body(turn, proceed, table, total) as finish:
        half = g.op("Mul", table, 0.5)
        edited = movement.scattering(g, table)
        body = finish(proceed, edited, total.then(g.op("Sub", *g.pick([(total, table), (half, edited)]))))
    return x.then(g.pick(g.ops(2, "Loop", trips, np.True_, x, x, body=body)), exact=False)


def collecting_loop(g, x):
    """Stacks a tensor from each turn, or appends it to a carried one as a key-value cache does."""
    x, axis = floats(g, x), g.pick([0, g.axis(x)])
    need(min(x.count) > 0)
    trips, operand, (turn, proceed, state, cache) = loop_start(g, x, 1)
    cache = cache.then(cache.name, x.resized(axis, (1, 2, 3)))
    with g.body(turn, proceed, state, cache) as finish:
        changed = inside(g, state)
        body = finish(proceed, changed, cache.then(g.op("Concat", cache, changed, axis=axis)), changed)
    _, grown, stacked = g.ops(3, "Loop", operand, np.True_, x, x, body=body)
    if g.chance(0.5):
        return x.then(stacked, [trips, *x.shape], exact=False)
    return x.then(grown, x.resized(axis, each(lambda n, turns: n * (turns + 1), x.shape[axis], trips)), exact=False)


def scan(g, x):
    x = floats(g, x)
    need(x.rank > 1 and min(x.count) > 0 and max(x.shape[0]) <= 8)
    state, row = (x.then(g.new_name(), x.shape[1:], exact=False) for _ in range(2))
    with g.body(state, row) as finish:
        mixed = inside(g, state.then(g.op("Add", g.op("Mul", state, 0.25), row)))
        body = finish(state.then(g.op("Tanh", mixed)), mixed)
    start = g.op("Gather", x, 0)
    rows = g.ops(2, "Scan", start, x, body=body, num_scan_inputs=1, scan_input_directions=[g.between(0, 1)])[1]
    return x.then(rows, exact=False)


def sequence(g, x):
    x, axis = floats(g, x), g.axis(x)
    need(min(x.count) > 0)
    items = g.op("SplitToSequence", x, axis=axis)
    last = x.then(g.op("SequenceAt", items, -1), x.resized(axis, ONE))
    changed = inside(g, last)
    turned = g.op("SequenceInsert", g.op("SequenceErase", items), changed, 0)
    return x.then(g.op("ConcatFromSequence", turned, axis=axis), exact=changed.exact)


STEPS = [branch, loop] * 2 + [editing_loop, collecting_loop, scan, sequence]
