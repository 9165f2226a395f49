#include "onnx/control/open_rank.h"

#include <algorithm>

namespace ingot::onnx {

Value* with_axes(Builder& builder, Value* value, i64 count) {
    Shape shape(count, 1);
    std::copy_n(value->shape().rbegin(), std::min(count, value->rank()), shape.rbegin());
    return builder.reshape(value, shape);
}

Value* padded(Builder& builder, const Binding& tensor, i64 count) {
    builder.require(at_most(rank_of(tensor), count), "a tensor has {} axes, but may have at most {}",
                    {rank_of(tensor), count});
    return with_axes(builder, tensor.value, count);
}

Binding with_rank(Builder& builder, Binding tensor, const Size& rank) {
    tensor.value = with_axes(builder, tensor.value, std::min(rank.range().high, tensor.value->rank()));
    tensor.rank = rank.is_constant() ? std::nullopt : std::optional(rank);
    return tensor;
}

Binding without_axes(Builder& builder, const Binding& tensor, const Shape& marks) {
    const i64 count = tensor.value->rank();
    Shape shape(count, 1);
    Size kept = 0;
    for (i64 axis = count - 1; axis >= 0; --axis) {
        for (i64 back = 0; back < count - axis; ++back) {
            Size& size = shape[count - 1 - back];
            size = select(marks[axis], size, select(equal(kept, back), tensor.value->dim(axis), size));
        }
        kept += negation(marks[axis]);
    }
    return with_rank(builder, {.value = builder.reshape(tensor.value, shape), .type = tensor.type}, kept);
}

}  // namespace ingot::onnx
