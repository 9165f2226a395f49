#include <numeric>

#include "ir/linear_operations.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void import_matmul(NodeImport& node) {
    node.set_output(numpy_matmul(node.builder(), node.input(0, 1), node.input(1, 1)));
}

void import_gemm(NodeImport& node) {
    Builder& builder = node.builder();
    const auto oriented = [&](Value* operand, const char* transposed) {
        if (!node.flag(transposed) || operand->rank() < 2) {
            return operand;
        }
        std::vector<i64> order(operand->rank());
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[order.size() - 2], order.back());
        return builder.transpose(operand, order);
    };
    Value* left = oriented(node.opset() < 29 ? node.input(0, 2, 2) : node.input(0, 1), "transA");
    Value* sums = numpy_matmul(builder, left, oriented(node.input(1, 2, 2), "transB"));
    const double alpha = node.real("alpha", 1);
    const double beta = node.real("beta", 1);
    Value* addend = node.has_input(2) && beta != 0 ? node.input(2, 0, sums->rank()) : nullptr;
    for (i64 back = 1; addend != nullptr && back <= addend->rank(); ++back) {
        builder.require(either(equal(addend->dim(-back), 1), equal(addend->dim(-back), sums->dim(-back))),
                        "the size {} of C cannot be broadcast to {}", {addend->dim(-back), sums->dim(-back)});
    }
    const DType dtype = sums->dtype();
    const DType scaled = is_float(dtype) || (alpha == 1 && beta == 1) ? dtype : DType::kF64;
    node.set_output(builder.map(sums->shape(), [&](const Shape& at) {
        const Expr sum = cast(scaled, load(sums, at)) * alpha;
        return cast(dtype,
                    addend != nullptr ? sum + cast(scaled, load_broadcast(addend, at, sums->shape())) * beta : sum);
    }));
}

}  // namespace

Operators matrix_operators() {
    return {
        {"Gemm", 7, import_gemm},
        {"MatMul", 1, import_matmul},
    };
}

}  // namespace ingot::onnx
