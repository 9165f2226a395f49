// Symbolic integers: the sizes of tensors, the results of shape arithmetic, and loop indices.
//
// A Size is a polynomial over atoms, kept in one canonical order, so `(n + 1) * 4` and `4 * n + 4` are equal objects.
// Whatever is not a polynomial (a symbol, a quotient, a minimum) is an atom. Every atom knows a range, which is what
// lets `min(n, 2^63 - 1)` become `n` and `(8 * i + j) / 8` become `i` where `j < 8`.
//
// Equal objects have equal values. Objects that differ may still have equal values.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/basics.h"

namespace ingot {

constexpr i64 kLowest = std::numeric_limits<i64>::min();
constexpr i64 kHighest = std::numeric_limits<i64>::max();

/// Inclusive bounds. The extreme values of i64 stand for "unbounded".
struct Range {
    i64 low = kLowest;
    i64 high = kHighest;
};

/// No axis is longer, so that sums of sizes cannot overflow.
constexpr i64 kLargestExtent = i64{1} << 48;
constexpr Range kExtentRange{.low = 0, .high = kLargestExtent};

struct Atom;
using AtomPointer = std::shared_ptr<const Atom>;

struct Term {
    i64 coefficient = 1;
    std::vector<AtomPointer> factors;
};

class Size {
public:
    Size(i64 constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor): a constant is a size
    explicit Size(AtomPointer atom);

    /// A value that is bound at run time. `origin` tells the user where it comes from. See `Builder::new_symbol`.
    static Size symbol(i64 id, std::string origin, Range range = kExtentRange);

    /// A loop index that runs from 0 to `extent - 1`.
    static Size index(i64 id, const Size& extent);

    bool is_constant() const { return terms_ == nullptr; }
    std::optional<i64> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
    /// The value of a size that must be constant.
    i64 value() const;

    i64 constant_term() const { return constant_; }
    std::span<const Term> terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }
    /// The atom, if the size is exactly one atom.
    const Atom* as_atom() const;

    Range range() const;
    u64 hash() const;
    bool has_index() const;
    bool uses_index(i64 id) const;

    friend bool operator==(const Size& a, const Size& b);
    /// Arithmetic throws `Error` when a coefficient leaves 64 bits.
    friend Size operator+(const Size& a, const Size& b);
    friend Size operator*(const Size& a, const Size& b);
    friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
    friend Size operator-(const Size& a) { return a * -1; }
    Size& operator+=(const Size& other) { return *this = *this + other; }
    Size& operator*=(const Size& other) { return *this = *this * other; }

    /// Sorts and merges the terms. Each term's factors must be in order already.
    static Size from_terms(i64 constant, std::vector<Term> terms);

private:
    i64 constant_ = 0;
    std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
    enum class Kind : u8 { kSymbol, kIndex, kFloorDiv, kMin, kMax, kLess, kEqual, kSelect, kBroadcast };

    Kind kind = Kind::kSymbol;
    i64 id = 0;                   // of a symbol or an index
    std::string origin;           // of a symbol
    std::vector<Size> arguments;  // an index has one: its extent
    Range range;
    u64 hash = 0;
    u64 index_mask = 0;  // bit `id` for each index inside
    int depth = 0;       // of the atoms inside each other

    /// An atom as it stands. The functions below simplify first.
    static Size make(Kind kind, std::vector<Size> arguments, Range range);
};

/// Rounds towards minus infinity. The result for a divisor of zero is some number, never a trap.
Size floor_div(const Size& a, const Size& b);
Size ceil_div(const Size& a, const Size& b);
Size floor_mod(const Size& a, const Size& b);
Size round_up(const Size& a, const Size& multiple);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size clamp(const Size& a, const Size& low, const Size& high);

/// Conditions are sizes that are 0 or 1.
Size less(const Size& a, const Size& b);
Size at_most(const Size& a, const Size& b);
Size equal(const Size& a, const Size& b);
inline Size both(const Size& a, const Size& b) { return min(a, b); }
inline Size either(const Size& a, const Size& b) { return max(a, b); }
inline Size negation(const Size& a) { return 1 - a; }
Size select(const Size& condition, const Size& if_true, const Size& if_false);

/// Where an operand's axis of `extent`, which may be 1, is read for `index`. It stays one term however often it nests.
inline Size broadcast_index(const Size& index, const Size& extent) { return index * less(1, extent); }

inline Size broadcasts_to(const Size& extent, const Size& wanted) {
    return either(equal(extent, 1), equal(extent, wanted));
}

/// The extent that `a` and `b` broadcast to, given that they can.
Size broadcast(const Size& a, const Size& b);

/// True only if `a <= b` for all values of the symbols.
bool provably_at_most(const Size& a, const Size& b);

/// Replaces the symbols and indices for which `replacement` has an answer, and simplifies.
using Replacement = std::function<std::optional<Size>(const Atom&)>;
Size substitute(const Size& size, const Replacement& replacement);

/// Replaces index `k` by `indices[k]`. Indices past the end of the list stay.
Size substitute_indices(const Size& size, const std::vector<Size>& indices);

/// The polynomial in the arithmetic of `Number`, with `value_of` each atom.
template <class Number, class ValueOf>
Number evaluated(const Size& size, ValueOf value_of) {
    auto total = static_cast<Number>(size.constant_term());
    for (const Term& term : size.terms()) {
        auto part = static_cast<Number>(term.coefficient);
        for (const AtomPointer& factor : term.factors) {
            part *= value_of(factor);
        }
        total += part;
    }
    return total;
}

/// Calls `visit` for each symbol inside, perhaps more than once.
void for_each_symbol(const Size& size, const std::function<void(const Atom&)>& visit);

/// The `stride` for which `size` is `stride * index + rest` and neither part uses that index, if there is one.
std::optional<Size> stride_along(const Size& size, i64 index_id);

/// A guess for cost models, which takes every symbol to be a few hundred. Never a basis for correctness.
double estimate(const Size& size);

std::string to_string(const Size& size);

using Shape = std::vector<Size>;

inline Shape with_entry(Shape shape, i64 axis, const Size& entry) {
    shape[axis] = entry;
    return shape;
}

/// With "?" for each size that is not a constant.
std::string fixed_sizes_text(const Shape& sizes, std::string_view separator);

Size product(std::span<const Size> sizes);
/// The strides, in elements, of a compact tensor whose last axis is innermost.
Shape compact_strides(std::span<const Size> shape);
/// One index for each axis, numbered from `first_id`.
Shape indices_of(std::span<const Size> shape, i64 first_id = 0);
Size linearize(std::span<const Size> indices, std::span<const Size> shape);
/// The inverse of `linearize`, in a form whose quotients cancel when it is linearized again.
Shape delinearize(const Size& offset, std::span<const Size> shape);
std::optional<std::vector<i64>> constants_of(std::span<const Size> sizes);

}  // namespace ingot

template <>
struct std::hash<ingot::Size> {
    std::size_t operator()(const ingot::Size& size) const { return size.hash(); }
};
