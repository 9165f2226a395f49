#include "onnx/control/form.h"
#include "onnx/control/loop_builder.h"
#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr i64 kLongestSplitList = 256;  // more pieces are cut in a loop

const Sequence& sequence_input(const NodeImport& node, i64 position) {
    const Binding& binding = node.any_binding(position);
    if (!binding.sequence || binding.present) {
        fail("input {} must be a sequence, not {}", position, binding.present ? "an optional" : "a tensor");
    }
    return *binding.sequence;
}

void set_sequence(NodeImport& node, Sequence sequence) {
    node.set_output(0, sequence_binding(node.any_binding(0).type, std::move(sequence)));
}

const Binding& item_input(const NodeImport& node, i64 position) {
    if (node.input_type(position) != node.any_binding(0).type) {
        fail("a sequence of {} cannot hold a tensor of {}", node.any_binding(0).type, node.input_type(position));
    }
    return node.any_tensor(position);
}

/// `given`, counted from the start. `last` is the highest that it may be.
Size checked_position(const NodeImport& node, const Size& given, const Size& count, const Size& last) {
    node.builder().require(both(at_most(-count, given), at_most(given, last)) * at_most(0, last),
                           "position {} is out of range for a sequence of {} items", {given, count});
    return max(select(less(given, 0), given + count, given), 0);
}

/// The same for an operand that defaults to `last`.
Size position_input(const NodeImport& node, i64 input, const Size& count, const Size& last) {
    return checked_position(node, node.has_input(input) ? node.size(input) : last, count, last);
}

Binding appended(Builder& builder, const Binding& list, const Binding& item) {
    return sequence_binding(list.type, with_item(builder, *list.sequence, list.sequence->count(), item));
}

void import_empty(NodeImport& node) { node.set_output(0, empty_sequence(element_type(node.integer("dtype", 1)))); }

void import_construct(NodeImport& node) {
    Sequence sequence{.dtype = node.any_tensor(0).value->dtype()};
    for (i64 position = 0; position < node.input_count(); ++position) {
        sequence = with_item(node.builder(), std::move(sequence), position, item_input(node, position));
    }
    set_sequence(node, sequence);
}

void import_length(NodeImport& node) { node.set_output(node.builder().scalar(sequence_input(node, 0).count())); }

void import_at(NodeImport& node) {
    const Sequence& sequence = sequence_input(node, 0);
    const Size position = checked_position(node, node.size(1), sequence.count(), sequence.count() - 1);
    node.set_output(0, item_at(node.builder(), node.any_binding(0), position));
}

void import_insert(NodeImport& node) {
    const Sequence& sequence = sequence_input(node, 0);
    const Size position = position_input(node, 2, sequence.count(), sequence.count());
    set_sequence(node, with_item(node.builder(), sequence, position, item_input(node, 1)));
}

void import_erase(NodeImport& node) {
    const Sequence& sequence = sequence_input(node, 0);
    const Size position = position_input(node, 1, sequence.count(), sequence.count() - 1);
    set_sequence(node, without_item(node.builder(), sequence, position));
}

void import_concat(NodeImport& node) {
    Value* joined = join_items(node, sequence_input(node, 0), node.integer("axis"), node.flag("new_axis"));
    node.set_output(0, {.value = joined, .type = node.any_binding(0).type});
}

/// How SplitToSequence cuts its input: by a list of `lengths`, or else into pieces of one length and a rest.
struct Cutter {
    i64 axis = 0;
    Size extent;
    Value* lengths = nullptr;
    Size even_length = 1;
    bool drops_axis = false;

    Size count() const { return lengths != nullptr ? lengths->dim(0) : ceil_div(extent, even_length); }

    /// The piece numbered `index`. With `lengths`, it begins at `start`, which is moved past it.
    Value* cut(Builder& builder, Value* whole, const Size& index, Size& start) const {
        Size size = even_length == 1 ? 1 : clamp(extent - index * even_length, 0, even_length);
        const Size from = lengths != nullptr ? start : index * even_length;
        if (lengths != nullptr) {
            size = builder.read_sizes(builder.slice(lengths, 0, index, 1))[0];
            builder.require(both(at_most(0, size), at_most(size, extent - start)),
                            "a piece of length {} does not fit in an axis of size {}", {size, extent});
            size = clamp(size, 0, kLargestExtent);
            start += size;
        }
        Value* piece = builder.slice(whole, axis, from, size);
        Shape shape = piece->shape();
        shape.erase(shape.begin() + axis);
        return drops_axis ? builder.reshape(piece, shape) : piece;
    }
};

Cutter cutter_of(NodeImport& node) {
    Cutter cutter{.axis = node.axis("axis", node.input(0)->rank(), 0)};
    cutter.extent = node.input(0)->dim(cutter.axis);
    cutter.drops_axis = !node.flag("keepdims", true) && !node.has_input(1);
    if (node.has_input(1) && node.input(1, 0, 1)->rank() == 1) {
        cutter.lengths = node.input(1);
        // PyTorch splits a dynamic axis by a list of ones. The pieces then have a fixed size.
        const auto* filled = cutter.lengths->made_by<Map>();
        if (filled != nullptr && filled->body.as_number() == 1) {
            node.builder().require_equal(cutter.count(), cutter.extent,
                                         "the sum of the lengths and the size of the axis");
            cutter.lengths = nullptr;
        }
    } else if (node.has_input(1)) {
        const Size given = node.size(1);
        node.builder().require(less(0, given), "the length of the pieces is {}, but must be positive", {given});
        cutter.even_length = clamp(given, 1, kLargestExtent);
    }
    return cutter;
}

void import_split(NodeImport& node) {
    Builder& builder = node.builder();
    const Cutter cutter = cutter_of(node);
    Binding pieces = empty_sequence(node.input_type(0));
    Size end = 0;
    if (const i64 count = cutter.count().constant().value_or(-1); count >= 0 && count <= kLongestSplitList) {
        for (i64 index = 0; index < count; ++index) {
            pieces = appended(builder, pieces, {.value = cutter.cut(builder, node.input(0), index, end)});
        }
    } else {
        const auto as_binding = [](Builder& into, const Size& size) {
            return Binding{.value = into.scalar(size), .type = ElementType::kInt64};
        };
        const LoopStep step = [&](Body& body, const Size& index, const Bindings& carried) {
            Builder& inner = body.builder();
            Cutter own = cutter;
            own.lengths = cutter.lengths != nullptr ? body.capture(cutter.lengths) : nullptr;
            Size start = inner.read_sizes(carried[1].value)[0];
            Value* piece = own.cut(inner, body.capture(node.input(0)), index, start);
            return LoopResults{.carried = {appended(inner, carried[0], {.value = piece}), as_binding(inner, start)}};
        };
        const Bindings results = add_loop(builder, cutter.count(), {pieces, as_binding(builder, 0)}, step).carried;
        pieces = results[0];
        end = builder.read_sizes(results[1].value)[0];
    }
    if (cutter.lengths != nullptr) {
        builder.require_equal(end, cutter.extent, "the sum of the lengths and the size of the axis");
    }
    node.set_output(0, pieces);
}

void import_map(NodeImport& node) {
    const GraphProto& graph = node.graph("body");
    Size count = sequence_input(node, 0).count();
    for (i64 position = 1; position < node.input_count(); ++position) {
        if (!node.any_binding(position).is_any_tensor()) {
            count = node.builder().require_equal(count, sequence_input(node, position).count(),
                                                 "the lengths of the sequences");
        }
    }
    const auto map_item = [&](Body& body, const Size& index) {
        Bindings inputs;
        for (i64 position = 0; position < node.input_count(); ++position) {
            Binding& input = inputs.emplace_back(body.capture(node.any_binding(position)));
            if (input.sequence) {
                input = item_at(body.builder(), input, index);
            }
        }
        return import_body(node.scope(), body, graph, inputs);
    };
    // Only the body can tell the types of the results.
    Body trial(node.builder());
    Bindings initial;
    for (const Binding& item : map_item(trial, node.builder().new_symbol("the position in the sequence"))) {
        if (!item.is_any_tensor()) {
            fail("the outputs of its body must be tensors");
        }
        initial.push_back(empty_sequence(item.type));
    }
    const LoopStep step = [&](Body& body, const Size& index, Bindings lists) {
        const Bindings items = map_item(body, index);
        for (std::size_t position = 0; position < lists.size(); ++position) {
            lists[position] = appended(body.builder(), lists[position], items[position]);
        }
        return LoopResults{.carried = lists};
    };
    node.set_outputs(add_loop(node.builder(), count, initial, step).carried);
}

void import_optional(NodeImport& node) {
    const Attribute* declared = node.attribute("type", Attribute::Kind::kType);
    Binding optional;
    if (node.has_input(0)) {
        optional = content_of(node.builder(), node.any_binding(0));
    } else if (declared == nullptr) {
        fail("it needs an input or the attribute 'type'");
    } else if (declared->type.kind == TypeProto::Kind::kSequence && declared->type.element) {
        optional = empty_sequence(element_type(declared->type.element->data_type));
    } else {
        optional.type = element_type(declared->type.data_type);
    }
    optional.present = node.has_input(0) ? 1 : 0;
    node.set_output(0, optional);
}

void import_has_element(NodeImport& node) {
    node.set_output(node.builder().scalar(holds(node.has_input(0) ? node.any_binding(0).present.value_or(1) : 0)));
}

void import_get_element(NodeImport& node) { node.set_output(0, content_of(node.builder(), node.any_binding(0))); }

}  // namespace

Operators sequence_operators() {
    return {
        {"ConcatFromSequence", 11, import_concat},
        {"Optional", 15, import_optional},
        {"OptionalGetElement", 15, import_get_element},
        {"OptionalHasElement", 15, import_has_element},
        {"SequenceAt", 11, import_at},
        {"SequenceConstruct", 11, import_construct},
        {"SequenceEmpty", 11, import_empty},
        {"SequenceErase", 11, import_erase},
        {"SequenceInsert", 11, import_insert},
        {"SequenceLength", 11, import_length},
        {"SequenceMap", 17, import_map},
        {"SplitToSequence", 11, import_split},
    };
}

}  // namespace ingot::onnx
