#include <algorithm>

#include "ir/graph/builder.h"
#include "ir/operations/normalization.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

constexpr double kShortestRow = 8;

/// Whether each group lies in one piece of memory.
bool groups_are_rows(const Normalize& operation) {
    return !operation.axes.empty() &&
           std::ranges::all_of(axes_from(operation.axes.front(), operation.input->rank()), [&](i64 axis) {
               return operation.input->dim(axis) == 1 || std::ranges::binary_search(operation.axes, axis);
           });
}

Value* normalize_rows(Builder& builder, const Normalize& operation) {
    const Shape& shape = operation.input->shape();
    Shape matrix(shape.begin(), shape.begin() + operation.axes.front());
    matrix.push_back(product(std::span(shape).subspan(matrix.size())));
    NormalizeRows rows;
    rows.kind = operation.kind;
    rows.input = builder.reshape(operation.input, matrix);
    rows.epsilon = operation.epsilon;
    rows.finish = accumulator(DType::kF32);
    return builder.reshape(builder.add(rows, rows.input->type()), shape);
}

}  // namespace

void choose_row_kernels(Graph& graph) {
    rewrite_each<Normalize>(graph, [](Builder& builder, const Normalize& operation, const Node& node) {
        // Groups that run across memory, or are many and short, are better served by reductions with neighbouring
        // groups in their lanes.
        const bool are_short = estimate(product(permuted(operation.input->shape(), operation.axes))) < kShortestRow &&
                               estimate(operation.input->count()) >= 4096;
        const bool tuned = operation.input->dtype() == DType::kF32 && groups_are_rows(operation) && !are_short;
        return tuned ? normalize_rows(builder, operation) : operation.decompose(builder, node).front();
    });
}

}  // namespace ingot
