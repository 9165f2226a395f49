// The layers that stand in for attention with a state of fixed size.
#include <array>

#include "onnx/common/axes.h"
#include "onnx/common/heads.h"
#include "onnx/control/loop_builder.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// The operands, each `[batch, length, heads, size]` in float32. The last two may be null.
struct Sequences {
    Value* queries = nullptr;
    Value* keys = nullptr;
    Value* values = nullptr;
    Value* decay = nullptr;
    Value* rates = nullptr;

    std::array<Value**, 5> all() { return {&queries, &keys, &values, &decay, &rates}; }
};

/// One token's work on the state `[batch, heads, key size, value size]`.
struct TimeStep {
    Builder& builder;
    Sequences in;
    Size time;

    /// Element `column` of the head of `sequence` that serves `head`, which is one of `heads`.
    Expr element(Value* sequence, const Size& batch, const Size& head, const Size& heads, const Size& column) const {
        return load(sequence, Shape{batch, time, floor_div(head, floor_div(heads, sequence->dim(2))), column});
    }

    /// `[batch, heads, value size]`: each head's vector of `sequence` times its matrix in the state.
    Value* look_up(Value* state, Value* sequence, const Size& heads) const {
        return builder.reduce(Reduction::kSum, {state->dim(0), heads, state->dim(3)}, {state->dim(2)},
                              [&](const Shape& at, const Shape& row) {
                                  const Size shared = floor_div(at[1], floor_div(heads, state->dim(1)));
                                  return element(sequence, at[0], at[1], heads, row[0]) *
                                         load(state, Shape{at[0], shared, row[0], at[2]});
                              });
    }

    Value* next_state(Value* state) const {
        const Size heads = state->dim(1);
        Value* decayed = in.decay == nullptr ? state : builder.map(state->shape(), [&](const Shape& at) {
            const Size row = broadcast_index(at[2], in.decay->dim(3));
            return load(state, at) * exp(element(in.decay, at[0], at[1], heads, row));
        });
        Value* recalled = in.rates != nullptr ? look_up(decayed, in.keys, heads) : nullptr;
        return builder.map(state->shape(), [&](const Shape& at) {
            Expr update = element(in.values, at[0], at[1], heads, at[3]);
            if (recalled != nullptr) {
                update =
                    element(in.rates, at[0], at[1], heads, 0) * (update - load(recalled, Shape{at[0], at[1], at[3]}));
            }
            return load(decayed, at) + element(in.keys, at[0], at[1], heads, at[2]) * update;
        });
    }
};

Value* gate(NodeImport& node, i64 position, const char* name, bool wanted) {
    if (node.has_input(position) != wanted) {
        fail("its update_rule {} the input {}", wanted ? "needs" : "does not take", name);
    }
    return wanted ? node.input(position, 3, 3) : nullptr;
}

Sequences read_sequences(NodeImport& node) {
    Builder& builder = node.builder();
    const i64 query_heads = node.integer("q_num_heads");
    const i64 key_heads = node.integer("kv_num_heads");
    const i64 given = node.integer("v_num_heads", 0);
    const i64 value_heads = given != 0 ? given : key_heads;
    Sequences in{.queries = split_heads(builder, node.input(0, 3, 3), query_heads),
                 .keys = split_heads(builder, node.input(1, 3, 3), key_heads),
                 .values = split_heads(builder, node.input(2, 3, 3), value_heads)};
    if (query_heads % key_heads != 0 || value_heads % key_heads != 0 || (given != 0 && query_heads != key_heads)) {
        fail("{} query heads and {} value heads cannot share {} key heads", query_heads, value_heads, key_heads);
    }
    const Size depth = builder.require_equal(in.queries->dim(3), in.keys->dim(3), "the head sizes of query and key");
    const std::string rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
    if (Value* decay = gate(node, 4, "decay", rule.starts_with("gated"))) {
        in.decay = split_heads(builder, decay, value_heads);
        builder.require(broadcasts_to(in.decay->dim(3), depth),
                        "decay has {} elements for each head, but needs 1 or {}", {in.decay->dim(3), depth});
    }
    if (Value* rates = gate(node, 5, "beta", rule.ends_with("delta"))) {
        builder.require(broadcasts_to(rates->dim(2), value_heads),
                        "beta has {} elements for each token, but needs 1 or {}", {rates->dim(2), value_heads});
        in.rates = builder.reshape(rates, {rates->dim(0), rates->dim(1), rates->dim(2), 1});
    }
    for (Value** sequence : in.all()) {
        if (*sequence != nullptr) {
            builder.require_equal((*sequence)->dim(0), in.queries->dim(0), "the batch sizes of its operands");
            builder.require_equal((*sequence)->dim(1), in.queries->dim(1), "the lengths of its operands");
            *sequence = builder.cast(*sequence, DType::kF32);
        }
    }
    return in;
}

/// Runs over the tokens. Gives the last state, the results `[length, batch, heads, value size]`, and if asked every
/// state, also with the length first.
Values recur(Builder& builder, const Sequences& in, Value* initial, bool keeps_states) {
    const Size heads = max(in.queries->dim(2), in.values->dim(2));
    const auto as_floats = [](Value* value) { return Binding{.value = value}; };
    const LoopStep step = [&](Body& body, const Size& time, const Bindings& carried) {
        TimeStep token{.builder = body.builder(), .in = in, .time = time};
        for (Value** sequence : token.in.all()) {
            *sequence = *sequence != nullptr ? body.capture(*sequence) : nullptr;
        }
        Value* state = token.next_state(carried[0].value);
        Values recorded{token.look_up(state, token.in.queries, heads), state};
        recorded.resize(keeps_states ? 2 : 1);
        return LoopResults{.carried = {as_floats(state)}, .collected = mapped(recorded, as_floats)};
    };
    const LoopResults results = add_loop(builder, in.queries->dim(1), {as_floats(initial)}, step);
    return mapped(joined({results.carried, results.collected}), &Binding::value);
}

void import_linear_attention(NodeImport& node) {
    Builder& builder = node.builder();
    const Sequences in = read_sequences(node);
    const Shape state_shape{in.queries->dim(0), in.values->dim(2), in.queries->dim(3), in.values->dim(3)};
    Value* initial = node.has_input(3) ? builder.cast(node.input(3), DType::kF32)
                                       : builder.map(state_shape, literal(DType::kF32, 0));
    require_shape(builder, initial, state_shape, "past_state");
    node.ignore("chunk_size");
    const double scale = node.real("scale", 0);
    const Expr factor = scale != 0 ? literal(DType::kF32, scale) : 1 / sqrt(size_as(DType::kF32, state_shape[2]));
    const Values results = recur(builder, in, builder.reshape(initial, state_shape), node.wants_output(2));

    const auto batch_first = [&](Value* record, const Expr& multiplier) {
        Shape shape = record->shape();
        shape[0] = state_shape[0];
        shape[1] = in.queries->dim(1);
        return builder.map(shape, [&](Shape at) {
            std::swap(at[0], at[1]);
            return load(record, at) * multiplier;
        });
    };
    const auto give = [&](i64 position, Value* value, i64 like) {
        node.set_output(position,
                        {.value = builder.cast(value, node.input(like)->dtype()), .type = node.input_type(like)});
    };
    give(0, merge_heads(builder, batch_first(results[1], factor)), 0);
    give(1, results[0], node.has_input(3) ? 3 : 0);
    if (node.wants_output(2)) {
        give(2, batch_first(results[2], literal(DType::kF32, 1)), node.has_input(3) ? 3 : 0);
    }
}

void import_causal_convolution(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 3, 3);
    Value* weights = node.input(1, 3, 3);
    Value* bias = node.optional_input(2);
    const Size& taps = weights->dim(2);
    const i64 dilation = node.integer("dilation", 1);
    if (dilation < 1) {
        fail("dilation is {}, but must be at least 1", dilation);
    }
    require_shape(builder, weights, {input->dim(1), 1, taps}, "weight");
    if (bias != nullptr) {
        require_shape(builder, bias, {input->dim(1)}, "bias");
    }
    const Shape state{input->dim(0), input->dim(1), builder.require_extent((taps - 1) * dilation, "its history")};
    Value* past = node.has_input(3) ? node.input(3) : builder.map(state, literal(input->dtype(), 0));
    require_shape(builder, past, state, "past_state");
    Value* samples = builder.concat({builder.reshape(past, state), input}, 2);
    Value* sums = builder.reduce(Reduction::kSum, input->shape(), {taps}, [&](const Shape& at, const Shape& tap) {
        return load(weights, Shape{at[1], 0, tap[0]}) * load(samples, Shape{at[0], at[1], at[2] + tap[0] * dilation});
    });
    const bool activates = node.choice("activation", {"none", "silu", "swish"}) != "none";
    node.set_output(builder.map(input->shape(), [&](const Shape& at) {
        const Expr sum = bias != nullptr ? load(sums, at) + load(bias, Shape{at[1]}) : load(sums, at);
        return activates ? sum * apply(Function::kSigmoid, {sum}) : sum;
    }));
    node.set_output(1, builder.slice(samples, 2, input->dim(2), state[2]));
}

}  // namespace

Operators linear_attention_operators() {
    return {
        {"CausalConvWithState", 27, import_causal_convolution},
        {"LinearAttention", 27, import_linear_attention},
    };
}

}  // namespace ingot::onnx
