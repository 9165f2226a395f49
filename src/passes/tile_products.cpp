#include "ir/tiled_operations.h"
#include "passes/packing.h"
#include "passes/tiling.h"

namespace ingot {
namespace {

/// The offset of the matrix that a batch of the result reads, where `strides` are those of the operand's own axes.
Size batch_offset(const Value& operand, const Shape& strides, const Shape& batch, const Shape& batch_shape) {
    const i64 skipped = length(batch) - (operand.rank() - 2);
    Size offset = 0;
    for (i64 axis = 0; axis < operand.rank() - 2; ++axis) {
        const Size& extent = operand.dim(axis);
        const Size& index = batch[skipped + axis];
        offset += (extent == batch_shape[skipped + axis] ? index : broadcast_index(index, extent)) * strides[axis];
    }
    return offset;
}

/// The one stride with which a view steps through all its rows, batches included.
std::optional<Size> common_row_stride(const View& view, const Shape& shape) {
    const std::span<const Size> leading(shape.begin(), shape.end() - 1);
    const Shape indices = delinearize(Size::index(0, product(leading)), leading);
    Size offset = 0;
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
        offset += indices[axis] * view.strides[axis];
    }
    return stride_along(offset, 0);
}

TiledProduct tiled(Builder& builder, const MatMul& matmul, const Shape& shape) {
    View left = view_of(matmul.left);
    if (left.strides.back() != 1 && matmul.left->dim(-1) != 1) {
        left = compact_view(matmul.left);
    }
    TiledProduct result;
    result.depth = matmul.left->dim(-1);
    result.left = left.base;
    result.left_offset = left.offset;
    result.weights.data = pack_panels(builder, matmul.right, matmul.right->rank() - 2);
    result.finish = matmul.finish;

    const Shape batch_shape(shape.begin(), shape.end() - 2);
    const bool shared_weights = product(std::span(matmul.right->shape()).first(matmul.right->rank() - 2)) == 1;
    if (const auto stride = shared_weights ? common_row_stride(left, matmul.left->shape()) : std::nullopt) {
        result.batches = 1;
        result.rows = product(batch_shape) * matmul.left->dim(-2);
        result.row_stride = *stride;
        return result;
    }
    result.batches = product(batch_shape);
    result.rows = matmul.left->dim(-2);
    result.row_stride = left.strides[left.strides.size() - 2];
    const Shape batch = delinearize(Size::index(0, result.batches), batch_shape);
    result.left_offset += batch_offset(*matmul.left, left.strides, batch, batch_shape);
    result.weights_offset =
        batch_offset(*matmul.right, compact_strides(result.weights.data->shape()), batch, batch_shape);
    return result;
}

}  // namespace

void tile_products(Graph& graph, const TilingOptions& options) {
    for (Node* node : graph.nodes()) {
        const auto* matmul = node->is_erased() ? nullptr : node->as<MatMul>();
        if (matmul != nullptr && !matmul->hides_right && matmul->left->dtype() == DType::kF32 &&
            node->result()->dtype() == DType::kF32 &&
            estimate(node->result()->count()) * estimate(matmul->left->dim(-1)) >= worth_tiling(matmul->right)) {
            Builder builder(graph, *node);
            auto product = std::make_unique<TiledProduct>(tiled(builder, *matmul, node->result()->shape()));
            const std::string shape =
                "product " + tuning_text({product->batches, product->rows, product->depth, node->result()->dim(-1)});
            product->block_percent = options.choose(node->name, shape).block_percent;
            Graph::set_operation(*node, std::move(product));
        }
    }
}

}  // namespace ingot
