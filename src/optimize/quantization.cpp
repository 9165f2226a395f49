
#include <algorithm>
#include <cmath>

#include "ir/graph/builder.h"
#include "ir/graph/views.h"
#include "ir/operations/quantized.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

using Kind = Expr::Kind;

bool is_per_tensor(const Scaling& operation) {
    return operation.zero_point->rank() == 0 && (operation.scale == nullptr || operation.scale->rank() == 0);
}

/// The value whose elements `value` only selects or rearranges, if there is one.
Value* viewed_source(const Value* value) {
    if (const auto* reshape = value->made_by<Reshape>()) {
        return reshape->source;
    }
    const auto* map = value->made_by<Map>();
    return map != nullptr && map->body.kind() == Kind::kLoad ? map->body->source : nullptr;
}

/// What `view` would be with `source` in the place of its own.
Value* same_view_of(Builder& builder, const Value* view, Value* source) {
    const auto* map = view->made_by<Map>();
    return map != nullptr ? builder.map(view->shape(), load(source, map->body->arguments))
                          : builder.reshape(source, view->shape());
}

/// A view of dequantized bytes becomes the dequantization of a view, which brings it next to its user.
Value* dequantize_later(Builder& builder, const Value* view) {
    const Value* source = viewed_source(view);
    const auto* floats = source != nullptr ? source->made_by<Dequantize>() : nullptr;
    if (floats == nullptr) {
        return nullptr;
    }
    const std::optional<Transposition> moved = as_transposition(view);
    if (!moved && !is_per_tensor(*floats)) {
        return nullptr;
    }
    const auto follow = [&](Value* parameter) {
        return moved && parameter != nullptr && parameter->rank() > 0 ? builder.transpose(parameter, moved->order)
                                                                      : parameter;
    };
    Value* bytes = same_view_of(builder, view, floats->source);
    Value* scale = follow(floats->scale);
    return dequantize(builder, bytes, scale, follow(floats->zero_point));
}

/// Whether quantizing gives back the bytes of `floats`, and keeps their order.
bool undoes(const Quantize& bytes, const Dequantize& floats) {
    if (floats.scale == nullptr || !is_per_tensor(floats) || !is_per_tensor(bytes)) {
        return false;
    }
    const Expr scale = load(floats.scale, Shape());
    const double step = scale.as_number().value_or(0);
    return step > 1e-30 && step < 1e30 && scale == load(bytes.scale, Shape()) &&
           load(floats.zero_point, Shape()) == load(bytes.zero_point, Shape());
}

Value* bytes_without_arithmetic(Builder& builder, const Quantize& target, Value* floats, i64 depth);

/// An element of a pooling window as an int32, if it is a dequantized byte or padding.
Expr pooled_byte(Builder& builder, const Quantize& target, const Expr& element, i64 depth) {
    if (element.as_number() == -HUGE_VAL) {
        return size_as(DType::kI32, byte_limits(target.zero_point->dtype()).low);
    }
    if (element.kind() == Kind::kGuard) {
        const Expr inside = pooled_byte(builder, target, element.argument(1), depth);
        const Expr outside = pooled_byte(builder, target, element.argument(2), depth);
        return inside && outside ? guard(element.argument(0), inside, outside) : Expr();
    }
    Value* bytes =
        element.kind() == Kind::kLoad ? bytes_without_arithmetic(builder, target, element->source, depth) : nullptr;
    return bytes != nullptr ? cast(DType::kI32, load(bytes, element->arguments)) : Expr();
}

/// `floats` quantized as `target` says, if they are views and maxima of bytes that were quantized the same way.
Value* bytes_without_arithmetic(Builder& builder, const Quantize& target, Value* floats, i64 depth) {
    constexpr i64 kDeepestSearch = 8;
    if (const auto* origin = floats->made_by<Dequantize>()) {
        return undoes(target, *origin) ? origin->source : nullptr;
    }
    if (depth == kDeepestSearch) {
        return nullptr;
    }
    if (Value* source = viewed_source(floats)) {
        Value* bytes = bytes_without_arithmetic(builder, target, source, depth + 1);
        return bytes != nullptr ? same_view_of(builder, floats, bytes) : nullptr;
    }
    const auto* pool = floats->made_by<Reduce>();
    if (pool == nullptr || pool->reduction != Reduction::kMax || pool->finish.kind() != Kind::kAccumulator ||
        !provably_at_most(1, product(pool->extents))) {
        return nullptr;
    }
    const DType dtype = target.zero_point->dtype();
    Reduce maxima = *pool;
    maxima.body = pooled_byte(builder, target, pool->body, depth + 1);
    maxima.finish = cast(dtype, accumulator(DType::kI32));
    return maxima.body ? builder.add(maxima, {.dtype = dtype, .shape = floats->shape()}) : nullptr;
}

/// Quantizes the parts of a concatenation, so that bytes are joined and each producer can have its own epilogue.
Value* quantize_earlier(Builder& builder, const Quantize& target) {
    const auto* joined = target.source->made_by<Concat>();
    if (joined == nullptr || !is_per_tensor(target) || target.source->only_user() == nullptr) {
        return bytes_without_arithmetic(builder, target, target.source, 0);
    }
    Values parts;
    for (Value* part : joined->parts) {
        Value* bytes = bytes_without_arithmetic(builder, target, part, 0);
        parts.push_back(bytes != nullptr ? bytes : quantize(builder, part, target.scale, target.zero_point));
    }
    return builder.reshape(builder.concat(parts, joined->axis), target.source->shape());
}

void move_bytes(Graph& graph) {
    for (Node* node : graph.nodes()) {
        if (node->is_erased() || node->results().size() != 1) {
            continue;
        }
        Builder builder(graph, *node);
        const auto* target = node->as<Quantize>();
        if (Value* replacement =
                target != nullptr ? quantize_earlier(builder, *target) : dequantize_later(builder, node->result())) {
            replace_node(graph, *node, replacement);
        }
    }
}

Value* as_map(Builder& builder, const Scaling& operation, const Node& node) {
    return operation.decompose(builder, node).front();
}

/// Divides the constants of an expression that scales, adds and clamps. Empty for any other.
Expr divided(Builder& builder, const Expr& expr, const Expr& divisor) {
    if (expr.kind() == Kind::kConstant) {
        return expr / divisor;
    }
    if (const Tensor* tensor = expr.kind() == Kind::kLoad ? constant_of(expr->source) : nullptr) {
        std::vector<float> quotients(tensor->count());
        for (i64 position = 0; position < tensor->count(); ++position) {
            quotients[position] = tensor->at<float>(position) / divisor->constant.as<float>();
        }
        return load(builder.constant(Tensor::of(tensor->shape(), std::move(quotients))), expr->arguments);
    }
    if (expr.is(Function::kMultiply)) {
        const Expr factor = divided(builder, expr.argument(1), divisor);
        return factor ? expr.argument(0) * factor : Expr();
    }
    if (expr.is(Function::kAdd) || expr.is(Function::kMaximum) || expr.is(Function::kMinimum)) {
        const Expr first = divided(builder, expr.argument(0), divisor);
        const Expr second = first ? divided(builder, expr.argument(1), divisor) : Expr();
        return second ? apply(expr->function, {first, second}) : Expr();
    }
    return {};
}

/// Whether the sums reach `expr` before anything has rounded them to whole numbers.
bool holds_unrounded_sums(const Expr& expr) {
    return has_part(expr, Kind::kAccumulator) &&
           !has_part(expr, [](const Expr& part) { return part.kind() == Kind::kBitCast || part.is(Function::kRound); });
}

/// The epilogue with the output's scale divided into its constants.
Expr without_division(Builder& builder, const Expr& epilogue) {
    return transform(epilogue, [&](const Expr& part) {
        const bool requantizes = part.is(Function::kDivide) && part.dtype() == DType::kF32 &&
                                 part.argument(1).as_number().value_or(0) > 1e-20 &&
                                 holds_unrounded_sums(part.argument(0));
        const Expr quotient = requantizes ? divided(builder, part.argument(0), part.argument(1)) : Expr();
        return quotient ? quotient : part;
    });
}

template <class Op>
void fold_output_scale(Graph& graph, Node& node) {
    const Op* product = node.is_erased() ? nullptr : node.as<Op>();
    if (product != nullptr && product->bytes.zero_point != nullptr) {
        Builder builder(graph, node);
        auto refined = std::make_unique<Op>(*product);
        refined->finish =
            transform(product->bytes.replaces_floats ? without_division(builder, product->finish) : product->finish,
                      without_round_trip);
        Graph::set_operation(node, std::move(refined));
    }
}

}  // namespace

void keep_integers(Graph& graph, i64& folding_budget) {
    const auto is_quantization = [](const Node* node) { return node->as<Quantize>() || node->as<Dequantize>(); };
    if (std::ranges::none_of(graph.nodes(), is_quantization)) {
        return;
    }
    move_bytes(graph);
    // Weights that the model quantizes or transposes itself become constant bytes.
    rewrite_each<Quantize>(graph, as_map);
    fold_constants(graph, folding_budget);
    multiply_bytes(graph);
    rewrite_each<Dequantize>(graph, as_map);
}

void compute_in_floats(Graph& graph) {
    rewrite_each<Dequantize>(graph, as_map);
    rewrite_each<Quantize>(graph, as_map);
}

void fold_output_scales(Graph& graph) {
    for (Node* node : graph.nodes()) {
        fold_output_scale<Conv>(graph, *node);
        fold_output_scale<MatMul>(graph, *node);
    }
}

}  // namespace ingot
