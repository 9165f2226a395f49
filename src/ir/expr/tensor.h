#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "ir/expr/scalar.h"
#include "support/bytes.h"

namespace ingot {

/// Constant data of a known shape. Copies share the bytes, which may lie in the mapped model file at any alignment.
class Tensor {
public:
    Tensor() = default;
    Tensor(DType dtype, std::vector<i64> shape, Bytes bytes);

    template <class T>
    static Tensor of(std::vector<i64> shape, std::vector<T> values) {
        const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
        const std::string_view view(reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(T));
        return {dtype_of<T>(), std::move(shape), Bytes(owner, view)};
    }
    static Tensor of_scalars(DType dtype, std::vector<i64> shape, std::span<const Scalar> values);

    DType dtype() const { return dtype_; }
    const std::vector<i64>& shape() const { return shape_; }
    Type type() const { return {.dtype = dtype_, .shape = Shape(shape_.begin(), shape_.end())}; }
    i64 count() const { return length(bytes_) / byte_width(dtype_); }
    const Bytes& bytes() const { return bytes_; }

    /// The element at a flat position. `T` must be the tensor's own type.
    template <class T>
    T at(i64 position) const {
        T value{};
        std::memcpy(&value, bytes_.data() + (position * i64{sizeof(T)}), sizeof(T));
        return value;
    }
    Scalar scalar(i64 position) const;
    /// All elements, converted.
    std::vector<i64> integers() const;
    std::vector<double> reals() const;

private:
    DType dtype_ = DType::kF32;
    std::vector<i64> shape_;
    Bytes bytes_;
};

/// Writes `values` to `destination` as elements of `dtype`.
void store_scalars(std::span<const Scalar> values, DType dtype, char* destination);

}  // namespace ingot
