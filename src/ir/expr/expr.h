// Scalar expressions: what one element of a result is, in terms of loop indices and elements of other tensors.
//
//     load(x, {i1, i0})                                    a transpose
//     maximum(load(x, {i0, i1}) + load(bias, {i1}), 0)     bias and ReLU
//     guard(less(i0, n), load(x, {i0}), 0)                 padding
//
// Expressions are immutable and share their parts. The functions that make them fold constants and sizes.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "ir/expr/scalar.h"

namespace ingot {

class Value;
struct ExprNode;

class Expr {
public:
    enum class Kind : u8 {
        kConstant,
        kSize,         // a size or index, as an integer or a bool
        kLoad,         // an element of `source`; one argument for each axis, which must be in range
        kAccumulator,  // in an epilogue, the element that the operation has just computed
        kApply,
        kCast,
        kBitCast,
        kSelect,
        kGuard,  // a select that evaluates only the chosen side, so that the other may load out of range
        kFault,  // makes the run fail with `message`, whose "{}" stand for the arguments; its value is zero
    };

    Expr() = default;
    Expr(const Size& size);  // NOLINT(google-explicit-constructor): an index is an i64 expression
    explicit Expr(ExprNode node);

    explicit operator bool() const { return node_ != nullptr; }
    const ExprNode* operator->() const { return node_.get(); }
    const ExprNode& operator*() const { return *node_; }

    Kind kind() const;
    DType dtype() const;
    u64 hash() const;
    const Expr& argument(i64 position) const;
    bool is(Function function) const;
    /// The value of an integer or bool expression that reads no data.
    std::optional<Size> as_size() const;
    /// The value of a constant of any type.
    std::optional<double> as_number() const;

    /// Whether two expressions have the same structure. `equal` makes the comparison of their values.
    friend bool operator==(const Expr& a, const Expr& b);

private:
    std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
    Expr::Kind kind = Expr::Kind::kConstant;
    DType dtype = DType::kF32;
    std::vector<Expr> arguments;
    Function function = Function::kAdd;
    Scalar constant;
    Size size;
    Value* source = nullptr;
    std::string message;
    u64 hash = 0;
};

using Exprs = std::vector<Expr>;

Expr literal(DType dtype, Scalar value);
/// `number`, converted to `dtype`.
Expr literal(DType dtype, double number);
Expr size_as(DType dtype, const Size& size);
/// A size that is 0 or 1, as a bool.
inline Expr holds(const Size& condition) { return size_as(DType::kBool, condition); }
Expr accumulator(DType dtype);

Expr load(Value* source, Exprs indices);
Expr load(Value* source, const Shape& indices);
inline Expr load(Value* source, std::initializer_list<Expr> indices) { return load(source, Exprs(indices)); }
/// Loads from `source` as if it were broadcast to `shape`, which `indices` range over.
Expr load_broadcast(Value* source, const Shape& indices, const Shape& shape);

/// Throws `Error` if the function does not take operands of that type, or their types differ.
Expr apply(Function function, Exprs operands);
Expr cast(DType dtype, const Expr& operand);
Expr bit_cast(DType dtype, const Expr& operand);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr guard(const Expr& condition, const Expr& if_true, const Expr& if_false);
/// `shown` is at most two integers.
Expr fault(DType dtype, std::string message, const Exprs& shown);

/// `use(position)` for an `index` that comes from data. A negative one counts from the end; one out of range is a
/// fault.
Expr with_checked_index(const Expr& index, const Size& extent, const std::function<Expr(const Expr&)>& use);

template <class T>
concept Number = std::is_arithmetic_v<T>;

// Each takes two expressions, or an expression and a plain number, which is given the expression's type.
#define INGOT_BINARY(name, function)                                                             \
    inline Expr name(const Expr& a, const Expr& b) { return apply(Function::function, {a, b}); } \
    template <std::same_as<Expr> E, Number N>                                                    \
    Expr name(const E& a, N b) {                                                                 \
        return name(a, literal(a.dtype(), static_cast<double>(b)));                              \
    }                                                                                            \
    template <Number N, std::same_as<Expr> E>                                                    \
    Expr name(N a, const E& b) {                                                                 \
        return name(literal(b.dtype(), static_cast<double>(a)), b);                              \
    }
INGOT_BINARY(operator+, kAdd)
INGOT_BINARY(operator-, kSubtract)
INGOT_BINARY(operator*, kMultiply)
INGOT_BINARY(operator/, kDivide)
INGOT_BINARY(operator&, kAnd)
INGOT_BINARY(operator|, kOr)
INGOT_BINARY(operator^, kXor)
INGOT_BINARY(minimum, kMinimum)
INGOT_BINARY(maximum, kMaximum)
INGOT_BINARY(less, kLess)
INGOT_BINARY(at_most, kLessEqual)
INGOT_BINARY(equal, kEqual)
#undef INGOT_BINARY

inline Expr operator-(const Expr& a) { return apply(Function::kNegate, {a}); }
inline Expr negation(const Expr& condition) { return condition ^ 1; }
inline Expr exp(const Expr& a) { return apply(Function::kExp, {a}); }
inline Expr log(const Expr& a) { return apply(Function::kLog, {a}); }
inline Expr sqrt(const Expr& a) { return apply(Function::kSqrt, {a}); }
inline Expr floor(const Expr& a) { return apply(Function::kFloor, {a}); }
inline Expr abs(const Expr& a) { return apply(Function::kAbs, {a}); }

/// The upper half of a float32, with a carry from the lower one. A NaN stays as it is.
inline Expr round_to_bfloat(const Expr& x) {
    const Expr bits = bit_cast(DType::kI32, x);
    const Expr odd = apply(Function::kShiftRight, {bits, literal(DType::kI32, 16)}) & 1;
    return select(equal(x, x), bit_cast(DType::kF32, (bits + odd + 0x7FFF) & -0x10000), x);
}

/// Calls `visit` once for each distinct part, arguments first.
void for_each_part(const Expr& root, const std::function<void(const Expr&)>& visit);
bool has_part(const Expr& root, const std::function<bool(const Expr&)>& matches);
bool has_part(const Expr& root, Expr::Kind kind);
Exprs loads_in(const Expr& root);

/// Rebuilds from the leaves up. `replace` sees each part with its new arguments, and returns it or another.
Expr transform(const Expr& root, const std::function<Expr(const Expr&)>& replace);
Expr with_part_replaced(const Expr& root, const Expr& part, const Expr& replacement);

/// Replaces index `k` by `indices[k]`. Indices past the end of the list stay.
Expr substitute_indices(const Expr& root, const Shape& indices);
Expr substitute_accumulator(const Expr& root, const Expr& replacement);

/// The indices of a load that depend on no data.
std::optional<Shape> static_indices(const Expr& load);

/// Where a load reads, in elements from the start of its source.
struct Address {
    Size offset;
    std::vector<std::pair<Expr, Size>> data_terms;  // indices that depend on data, and their strides
};
Address address_of(const Expr& load);

bool uses_index(const Expr& root, i64 index_id);

/// How far a loop of `extent` must run to give every value of `root`. If they are all alike that is once, but not at
/// all where the loop is empty, because the tensors that `root` reads may then be empty too.
inline Size needed_extent(const Expr& root, i64 index_id, const Size& extent) {
    return uses_index(root, index_id) ? extent : min(extent, 1);
}

/// Whether neighbouring values of an index can be computed together in the lanes of a vector.
bool is_vectorizable(const Expr& root, i64 index_id);

/// Whether a step of the index moves every load by a fixed stride, and changes nothing else.
bool is_linear_in(const Expr& root, i64 index_id);

/// Whether consecutive values of the index make every load read consecutive elements, or the same one.
bool reads_neighbours(const Expr& root, i64 index_id);

/// The number of distinct parts, leaving out indices and constants: roughly the cost of one element.
i64 cost_of(const Expr& root);

std::string to_string(const Expr& expr);

}  // namespace ingot

template <>
struct std::hash<ingot::Expr> {
    std::size_t operator()(const ingot::Expr& expr) const { return expr.hash(); }
};
