#include "onnx/common/axes.h"
#include "onnx/control/form.h"
#include "onnx/control/loop_builder.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// Splits a body's outputs, from `first` on, into `carried_count` carried values and the scan outputs.
LoopResults sorted_outputs(const Bindings& outputs, i64 first, i64 carried_count) {
    if (length(outputs) < first + carried_count) {
        fail("its body has {} outputs, but needs at least {}", outputs.size(), first + carried_count);
    }
    const auto middle = outputs.begin() + first + carried_count;
    return {.carried = {outputs.begin() + first, middle}, .collected = {middle, outputs.end()}};
}

Bindings all_of(const LoopResults& results) { return joined({results.carried, results.collected}); }

/// The iteration or the condition, as a scalar or with the one axis that the body declares for it.
Binding loop_variable(Body& body, const GraphProto& graph, i64 position, const Expr& value) {
    const bool has_axis = position < length(graph.inputs) && graph.inputs[position].type.shape &&
                          graph.inputs[position].type.shape->size() == 1;
    return {.value = body.builder().map(has_axis ? Shape{1} : Shape(), value), .type = element_type_of(value.dtype())};
}

void import_loop(NodeImport& node) {
    const GraphProto& graph = node.graph("body");
    const Size trips = node.has_input(0) ? node.size(0) : kLargestExtent;
    const Size limit = select(node.has_input(1) ? node.condition(1) : 1, trips, 0);
    Bindings initial;
    for (i64 position = 2; position < node.input_count(); ++position) {
        initial.push_back(node.any_binding(position));
    }
    const LoopStep step = [&](Body& body, const Size& iteration, const Bindings& carried) {
        Bindings inputs{loop_variable(body, graph, 0, iteration), loop_variable(body, graph, 1, holds(1))};
        append(inputs, carried);
        const Bindings outputs = import_body(node.scope(), body, graph, inputs);
        LoopResults results = sorted_outputs(outputs, 1, length(carried));
        results.proceed = read_condition(body.builder(), outputs[0]);
        return results;
    };
    node.set_outputs(all_of(add_loop(node.builder(), limit, initial, step)));
}

/// One element along `axis`, without that axis.
Binding slice_at(Body& body, const Binding& outer, i64 axis, const Size& position) {
    Value* whole = body.capture(outer.value);
    Shape shape = whole->shape();
    shape.erase(shape.begin() + axis);
    const auto element = [&](Shape at) {
        at.insert(at.begin() + axis, position);
        return load(whole, at);
    };
    return {.value = body.builder().map(shape, element), .type = outer.type};
}

Value* reversed(Builder& builder, Value* stack) {
    return builder.map(stack->shape(), [&](Shape at) {
        at[0] = stack->dim(0) - 1 - at[0];
        return load(stack, at);
    });
}

/// An attribute with one entry for each scanned input or output, all zero by default.
std::vector<i64> per_operand(NodeImport& node, const std::string& name, i64 count) {
    std::vector<i64> entries = node.integers(name, std::vector<i64>(count, 0));
    if (length(entries) != count) {
        fail("the attribute {} has {} entries, but needs {}", in_quotes(name), entries.size(), count);
    }
    return entries;
}

struct Scan {
    const GraphProto* graph = nullptr;
    std::vector<i64> axes;
    std::vector<i64> backwards;

    /// `operands` are the initial state and then the scanned inputs, of which only the first `used` steps count.
    LoopResults add(Scope& scope, const Bindings& operands, const std::optional<Size>& used = std::nullopt) const {
        const i64 state_count = length(operands) - length(axes);
        const auto axis_of = [&](i64 input) {
            return normalized_axis(axes[input], operands[state_count + input].value->rank());
        };
        const auto length_of = [&](i64 input) { return operands[state_count + input].value->dim(axis_of(input)); };
        Size steps = length_of(0);
        for (i64 input = 1; input < length(axes); ++input) {
            steps = scope.builder().require_equal(steps, length_of(input), "the lengths of the scanned inputs");
        }
        if (used) {
            scope.builder().require(both(at_most(0, *used), at_most(*used, steps)),
                                    "a sequence length is {}, but the input has {} steps", {*used, steps});
            steps = clamp(*used, 0, steps);
        }
        const LoopStep step = [&](Body& body, const Size& iteration, Bindings inputs) {
            for (i64 input = 0; input < length(axes); ++input) {
                const Size position = backwards[input] != 0 ? steps - 1 - iteration : iteration;
                inputs.push_back(slice_at(body, operands[state_count + input], axis_of(input), position));
            }
            return sorted_outputs(import_body(scope, body, *graph, inputs), 0, state_count);
        };
        return add_loop(scope.builder(), steps, {operands.begin(), operands.begin() + state_count}, step);
    }
};

/// `stack` with zeros after it, up to `count` items.
Value* filled_up(Builder& builder, Value* stack, const Size& count) {
    return builder.map(with_entry(stack->shape(), 0, count), [&](const Shape& at) {
        return guard(holds(less(at[0], stack->dim(0))), load(stack, at), literal(stack->dtype(), 0));
    });
}

/// In opset 8 every operand has a batch axis in front, and the first is the length of each sequence.
Bindings add_batched_scan(NodeImport& node, const Scan& scan, const Bindings& operands) {
    Value* lengths = node.has_input(0) ? integer_input(node, 0, 1, 1) : nullptr;
    Size batch = node.input(1, 1)->dim(0);
    for (i64 position = lengths != nullptr ? 0 : 1; position < node.input_count(); ++position) {
        batch = node.builder().require_equal(batch, node.input(position, 1)->dim(0), "the batch sizes");
    }
    const LoopStep step = [&](Body& body, const Size& item, const Bindings& /*carried*/) {
        const Bindings own = mapped(operands, [&](const Binding& operand) { return slice_at(body, operand, 0, item); });
        Scope scope(node.scope(), body);
        if (lengths == nullptr) {
            return LoopResults{.collected = all_of(scan.add(scope, own))};
        }
        Builder& inner = body.builder();
        LoopResults results = scan.add(scope, own, inner.read_sizes(inner.slice(body.capture(lengths), 0, item, 1))[0]);
        for (Binding& stack : results.collected) {
            if (stack.rank) {
                fail("with sequence lengths its scan outputs must have fixed ranks; reshape them in its body");
            }
            stack.value = filled_up(inner, stack.value, own.back().value->dim(0));
        }
        return LoopResults{.collected = all_of(results)};
    };
    return add_loop(node.builder(), batch, {}, step).collected;
}

void import_scan(NodeImport& node) {
    const bool batched = node.opset() < 9;
    Bindings operands;
    for (i64 position = batched ? 1 : 0; position < node.input_count(); ++position) {
        operands.push_back(node.binding(position));
    }
    const i64 count = node.integer("num_scan_inputs");
    if (count < 1 || count > length(operands)) {
        fail("num_scan_inputs is {}, but must be from 1 to {}", count, operands.size());
    }
    const Scan scan{.graph = &node.graph("body"),
                    .axes = per_operand(node, "scan_input_axes", count),
                    .backwards = per_operand(node, batched ? "directions" : "scan_input_directions", count)};
    if (batched) {
        node.set_outputs(add_batched_scan(node, scan, operands));
        return;
    }
    LoopResults results = scan.add(node.scope(), operands);
    const std::vector<i64> axes = per_operand(node, "scan_output_axes", length(results.collected));
    const std::vector<i64> backwards = per_operand(node, "scan_output_directions", length(results.collected));
    for (std::size_t output = 0; output < axes.size(); ++output) {
        if (axes[output] == 0 && backwards[output] == 0) {
            continue;
        }
        results.collected[output] =
            node.with_fixed_rank(fmt::format("scan output {}", output), results.collected[output]);
        Value*& stack = results.collected[output].value;
        stack = move_first_axis(node.builder(), backwards[output] != 0 ? reversed(node.builder(), stack) : stack,
                                normalized_axis(axes[output], stack->rank()));
    }
    node.set_outputs(all_of(results));
}

}  // namespace

Operators control_flow_operators() {
    return {
        {"If", 1, nullptr},
        {"Loop", 1, import_loop},
        {"Scan", 8, import_scan},
    };
}

}  // namespace ingot::onnx
