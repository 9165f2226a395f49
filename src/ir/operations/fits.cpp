// What each operation needs of its operands and results. The verifier asks after every pass.
#include <algorithm>

#include "ir/operations/attention.h"
#include "ir/operations/control_flow.h"
#include "ir/operations/detection.h"
#include "ir/operations/normalization.h"
#include "ir/operations/numeric.h"
#include "ir/operations/quantized.h"
#include "ir/operations/selection.h"

namespace ingot {
namespace {

bool may_equal(const Size& a, const Size& b) { return a == b || equal(a, b) != 0; }

bool may_agree(std::span<const Size> a, std::span<const Size> b) { return std::ranges::equal(a, b, may_equal); }

bool is_like(const Value* a, const Value* b) { return a->dtype() == b->dtype() && may_agree(a->shape(), b->shape()); }

bool is_of_a_kind(const Value* a, const Value* b) { return a->dtype() == b->dtype() && a->rank() == b->rank(); }

bool are_of_a_kind(std::span<Value* const> a, std::span<Value* const> b) {
    return std::ranges::equal(a, b, is_of_a_kind);
}

}  // namespace

bool stores_result(const Expr& element, const Node& node) {
    return element.dtype() == node.result()->dtype() &&
           !has_part(element, [&](const Expr& part) { return part->size.uses_index(node.result()->rank()); });
}

bool Constant::fits(const Node& node) const {
    return tensor.dtype() == node.result()->dtype() && node.result()->count() == tensor.count();
}

bool SizeTensor::fits(const Node& node) const { return node.result()->count() == length(elements); }

bool Bind::fits(const Node& node) const {
    return source->dtype() == DType::kI64 && source->count() == length(node.binds);
}

bool Reshape::fits(const Node& node) const {
    return source->dtype() == node.result()->dtype() && may_equal(source->count(), node.result()->count());
}

bool Map::fits(const Node& node) const { return stores_result(body, node); }

bool Concat::fits(const Node& node) const {
    Size total = 0;
    for (const Value* part : parts) {
        if (!is_of_a_kind(part, node.result())) {
            return false;
        }
        total += part->dim(axis);
    }
    return may_equal(total, node.result()->dim(axis));
}

bool Scatter::fits(const Node& node) const {
    return is_like(base, node.result()) && update.dtype() == base->dtype() && position.dtype() == DType::kI64;
}

bool MatMul::fits(const Node& node) const {
    const Value* result = node.result();
    return std::min(left->rank(), right->rank()) >= 2 && std::max(left->rank(), right->rank()) == result->rank() &&
           may_equal(left->dim(-1), right->dim(-2)) && may_equal(left->dim(-2), result->dim(-2)) &&
           may_equal(right->dim(-1), result->dim(-1));
}

bool Conv::fits(const Node& node) const {
    const Value* result = node.result();
    const i64 rank = length(window.strides) + 2;
    return input->rank() == rank && weights->rank() == rank && result->rank() == rank &&
           may_equal(input->dim(0), result->dim(0)) &&
           may_equal(weights->dim(0), (transposed ? input : result)->dim(-1)) &&
           may_equal(weights->dim(1) * groups, (transposed ? result : input)->dim(-1));
}

bool Normalize::fits(const Node& node) const { return is_like(input, node.result()); }

bool NormalizeRows::fits(const Node& node) const { return may_agree(input->shape(), node.result()->shape()); }

bool Attention::fits(const Node& node) const {
    return may_equal(product(heads) * query_count * width, node.result()->count());
}

bool If::fits(const Node& node) const {
    return std::ranges::all_of(node.bodies(), [&](const Graph* body) {
        return are_of_a_kind(body->parameters(), arguments) && are_of_a_kind(body->results(), node.results());
    });
}

bool Loop::fits(const Node& node) const {
    const std::span parameters = body->parameters();
    return parameters.size() == initial.size() + arguments.size() &&
           are_of_a_kind(parameters.first(initial.size()), initial) &&
           are_of_a_kind(parameters.last(arguments.size()), arguments) && are_of_a_kind(body->results(), initial) &&
           are_of_a_kind(node.results(), initial);
}

bool Cumulative::fits(const Node& node) const { return source->rank() == 3 && is_like(source, node.result()); }

bool Determinant::fits(const Node& node) const {
    return matrices->rank() == node.result()->rank() + 2 && may_equal(matrices->dim(-1), matrices->dim(-2));
}

bool Fourier::fits(const Node& node) const {
    Shape shape = signals->shape();
    shape.back() = 2;
    return may_agree(with_entry(shape, length(shape) - 2, node.result()->dim(-2)), node.result()->shape());
}

bool Scaling::fits(const Node& node) const { return may_agree(source->shape(), node.result()->shape()); }

bool TopK::fits(const Node& node) const {
    return source->rank() == 3 &&
           may_agree(Shape{source->dim(0), node.result()->dim(1), source->dim(2)}, node.result()->shape());
}

bool Suppress::fits(const Node& node) const {
    return may_agree(boxes->shape(), Shape{scores->dim(0), scores->dim(2), 4}) &&
           may_agree(std::span(scores->shape()).first(2), std::span(node.result()->shape()).first(2));
}

bool PoolRegions::fits(const Node& node) const {
    return may_agree(regions->shape(), Shape{node.result()->dim(0), 5}) &&
           may_equal(images->dim(3), node.result()->dim(3));
}

}  // namespace ingot
