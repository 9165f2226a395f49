#pragma once

#include "contract/base.h"
#include "include/ingot/abi.h"

namespace ingot::runtime {

/// A view of a braced list, which is how generated code passes a few numbers or pointers.
template <class T>
struct List {
    const T* items = nullptr;
    i64 count = 0;

    List() = default;
    constexpr List(const T* first, i64 length) : items(first), count(length) {}
    template <u64 Count>
    constexpr List(const T (&array)[Count]) : items(array), count(Count) {}  // NOLINT(google-explicit-constructor)

    const T* begin() const { return items; }
    const T* end() const { return items + count; }
    List last(i64 length) const { return {end() - length, length}; }
};

bool same_text(const char* a, const char* b);

/// Writes text into a fixed buffer, and cuts what does not fit.
class TextWriter {
public:
    TextWriter(char* buffer, u64 capacity) : next_(buffer), last_(buffer + capacity - 1) { *next_ = '\0'; }

    TextWriter& operator<<(const char* text);
    TextWriter& operator<<(i64 number);
    TextWriter& operator<<(ingot_dtype dtype);
    /// As "[1, 3, ?]".
    TextWriter& operator<<(List<i64> shape);
    /// `text` with one of `numbers` for each "{}".
    TextWriter& fill_in(const char* text, List<i64> numbers);

    /// So that a function that fails can `return status.fail(code) << "why";`.
    operator bool() const { return false; }  // NOLINT(google-explicit-constructor)

private:
    void put(char letter);

    char* next_;
    char* last_;
};

}  // namespace ingot::runtime
