#include "ir/linear_operations.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void import_matmul(NodeImport& node) {
    node.set_output(numpy_matmul(node.builder(), node.input(0, 1), node.input(1, 1)));
}

void import_gemm(NodeImport& node) {
    Builder& builder = node.builder();
    const auto operand = [&](i64 position, const char* transposed) {
        Value* matrix = node.input(position, 2, 2);
        return node.flag(transposed) ? builder.transpose(matrix, {1, 0}) : matrix;
    };
    Value* left = operand(0, "transA");
    Value* sums = matmul(builder, left, operand(1, "transB"));
    const double alpha = node.real("alpha", 1);
    const double beta = node.real("beta", 1);
    Value* addend = node.has_input(2) && beta != 0 ? node.input(2, 0, 2) : nullptr;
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
