#include "ir/expr/tensor.h"

#include "support/error.h"

namespace ingot {
namespace {

template <class T>
std::vector<T> converted(const Tensor& tensor) {
    std::vector<T> values;
    for (i64 position = 0; position < tensor.count(); ++position) {
        Scalar value = tensor.scalar(position);
        convert({&value, 1}, tensor.dtype(), dtype_of<T>());
        values.push_back(value.as<T>());
    }
    return values;
}

}  // namespace

Tensor::Tensor(DType dtype, std::vector<i64> shape, Bytes bytes)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(std::move(bytes)) {
    INGOT_ASSERT(product(type().shape) * byte_width(dtype) == length(bytes_));
}

Tensor Tensor::of_scalars(DType dtype, std::vector<i64> shape, std::span<const Scalar> values) {
    std::string bytes(values.size() * byte_width(dtype), '\0');
    store_scalars(values, dtype, bytes.data());
    return {dtype, std::move(shape), Bytes(std::move(bytes))};
}

Scalar Tensor::scalar(i64 position) const {
    if (dtype_ == DType::kBool) {
        return Scalar::of(at<u8>(position) != 0);
    }
    return with_type(dtype_, [&]<class T>(T) { return Scalar::of(at<T>(position)); });
}

std::vector<i64> Tensor::integers() const { return converted<i64>(*this); }

std::vector<double> Tensor::reals() const { return converted<double>(*this); }

void store_scalars(std::span<const Scalar> values, DType dtype, char* destination) {
    with_type(dtype, [&]<class T>(T) {
        for (std::size_t index = 0; index < values.size(); ++index) {
            const T value = values[index].as<T>();
            std::memcpy(destination + (index * sizeof(T)), &value, sizeof(T));
        }
    });
}

}  // namespace ingot
