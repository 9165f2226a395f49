// What the source of a custom operator sees. docs/guide/custom-operators.md is its manual.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "contract/task.h"
#include "kernels/math/scalar.h"

/// The compiler reads this from the text of the file.
#define INGOT_SIGNATURE(text) static_assert(true)

namespace ingot::INGOT_ISA::custom {

/// Compact, with the last axis innermost.
template <class Memory>
struct Tensor {
    Memory* memory;
    const i64* shape;
    i64 rank;

    /// A negative axis counts from the end.
    i64 size(i64 axis) const { return shape[axis < 0 ? axis + rank : axis]; }
    i64 count() const {
        i64 total = 1;
        for (i64 axis = 0; axis < rank; ++axis) {
            total *= shape[axis];
        }
        return total;
    }
    template <class T>
    auto* data() const {
        if constexpr (kSame<Memory, void>) {
            return static_cast<T*>(memory);
        } else {
            return static_cast<const T*>(memory);
        }
    }
};

using Input = Tensor<const void>;
using Output = Tensor<void>;

template <class T>
struct Items {
    const T* first = nullptr;
    i64 count = 0;

    const T* begin() const { return first; }
    const T* end() const { return first + count; }
    const T& operator[](i64 index) const { return first[index]; }
};

struct Attribute {
    const char* name;
    Items<i64> integers;
    Items<float> reals;
    const char* text;
};

/// One node of the model, in one run.
class Call {
public:
    Call(const Task& task, const Input* inputs, const Output* outputs, const Attribute* attributes)
        : task_(task), inputs_(inputs), outputs_(outputs), attributes_(attributes) {}

    const Input& input(i64 position) const { return inputs_[position]; }
    /// Not for `shape`, which runs before the outputs exist.
    const Output& output(i64 position) const { return outputs_[position]; }

    /// Empty if the node has no such attribute.
    Items<i64> integers(const char* name) const { return find(name).integers; }
    Items<float> reals(const char* name) const { return find(name).reals; }
    i64 integer(const char* name, i64 otherwise) const {
        return integers(name).count > 0 ? integers(name)[0] : otherwise;
    }
    float real(const char* name, float otherwise) const { return reals(name).count > 0 ? reals(name)[0] : otherwise; }
    const char* text(const char* name, const char* otherwise) const {
        return find(name).text != nullptr ? find(name).text : otherwise;
    }

    /// Makes the run fail once the function has returned. `message` is a literal; each "{}" stands for a number.
    void fail(const char* message, i64 first = 0, i64 second = 0) const { raise<bool>(task_, message, first, second); }

private:
    /// The list ends with an entry that has nothing.
    const Attribute& find(const char* name) const {
        for (const Attribute* attribute = attributes_;; ++attribute) {
            i64 same = 0;
            while (attribute->name != nullptr && name[same] != '\0' && name[same] == attribute->name[same]) {
                ++same;
            }
            if (attribute->name == nullptr || name[same] == attribute->name[same]) {
                return *attribute;
            }
        }
    }

    const Task& task_;
    const Input* inputs_;
    const Output* outputs_;
    const Attribute* attributes_;
};

/// A `compute` that takes a range shares the first output's rows with other threads. One that does not is called once.
inline void dispatch(void (*compute)(const Call&, i64, i64), const Call& call, i64 rows, i64 begin, i64 end) {
    compute(call, min(begin, rows), min(end, rows));
}
inline void dispatch(void (*compute)(const Call&), const Call& call, i64 /*rows*/, i64 begin, i64 /*end*/) {
    if (begin == 0) {
        compute(call);
    }
}

}  // namespace ingot::INGOT_ISA::custom
