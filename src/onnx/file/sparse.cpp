#include "onnx/file/sparse.h"

#include "ir/expr/tensor.h"
#include "onnx/import/element_types.h"

namespace ingot::onnx {
namespace {

std::vector<i64> numbers_in(const TensorProto& indices) {
    if (indices.data.size() == 0) {
        return {};
    }
    const ElementTraits& about = traits(element_type(indices.data_type));
    if (!is_integer(about.carrier) || about.is_narrow()) {
        fail("its indices are {}, but must be integers", about.type);
    }
    return Tensor(about.carrier, indices.dims, indices.data).integers();
}

}  // namespace

TensorProto densified(TensorProto dense, i64 count, const TensorProto& values, const TensorProto& indices) {
    const ElementTraits& about = traits(element_type(values.data_type));
    const i64 width = about.bits / 8;
    if (width == 0) {
        fail("its elements of {} are under a byte", about.type);
    }
    const std::vector<i64> extents = indices.dims.size() == 2 ? dense.dims : std::vector{count};
    const std::vector<i64> numbers = numbers_in(indices);
    const i64 listed = length(values.data) / width;
    if (length(numbers) != listed * length(extents)) {
        fail("it has {} values, but {} numbers for their places", listed, numbers.size());
    }
    std::string bytes(count * width, '\0');
    auto next = numbers.begin();
    for (i64 entry = 0; entry < listed; ++entry) {
        i64 position = 0;
        for (const i64 extent : extents) {
            if (*next < 0 || *next >= extent) {
                fail("its index {} is out of range for a size of {}", *next, extent);
            }
            position = (position * extent) + *next++;
        }
        bytes.replace(position * width, width, values.data.view(), entry * width, width);
    }
    dense.data_type = values.data_type;
    dense.data = Bytes(std::move(bytes));
    return dense;
}

}  // namespace ingot::onnx
