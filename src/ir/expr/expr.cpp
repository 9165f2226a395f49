// Making expressions, with folding. expr_analysis.cpp walks them.
#include "ir/expr/expr.h"

#include <algorithm>

#include "ir/operations/basic.h"
#include "support/error.h"

namespace ingot {
namespace {

using Kind = Expr::Kind;

bool is_constant(const Expr& expr) { return expr.kind() == Kind::kConstant; }

bool can_hold(DType dtype, Range range) {
    return with_type(dtype, [&]<class T>(T) {
        using Limits = std::numeric_limits<T>;
        if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, u64>) {
            return false;
        } else {
            return range.low >= i64{Limits::min()} && range.high <= i64{Limits::max()};
        }
    });
}

/// Sizes do not wrap around, so arithmetic on a number close to the ends of i64 stays an expression.
bool is_small(const Size& size) {
    const auto small = [](i64 number) { return number > -(i64{1} << 31) && number < i64{1} << 31; };
    return small(size.constant_term()) && std::ranges::all_of(size.terms(), small, &Term::coefficient);
}

/// Repeated products of long formulas would grow without end.
bool is_short_product(const Size& a, const Size& b) {
    constexpr i64 kMostTerms = 256;
    constexpr i64 kHighestDegree = 16;
    const auto degree = [](const Size& size) { return size.is_constant() ? 0 : length(size.terms().front().factors); };
    return length(a.terms()) * length(b.terms()) <= kMostTerms && degree(a) + degree(b) <= kHighestDegree;
}

/// The algebra lets a division by zero give any number, so that `n * m / n` is `m`. A model's own gives zero.
Size zero_if_by_zero(const Size& divisor, const Size& result) {
    const Atom* atom = result.as_atom();
    const bool already = atom != nullptr && atom->kind == Atom::Kind::kFloorDiv && atom->arguments[1] == divisor;
    return already ? result : select(equal(divisor, 0), 0, result);
}

std::optional<Size> fold_conditions(Function function, const Size& a, const Size& b) {
    switch (function) {
        case Function::kAnd: return both(a, b);
        case Function::kOr: return either(a, b);
        case Function::kXor: return b == 1 ? negation(a) : negation(equal(a, b));
        default: return std::nullopt;
    }
}

std::optional<Size> fold_arithmetic(Function function, const Size& a, const Size& b) {
    const bool natural = provably_at_most(0, a) && provably_at_most(0, b);
    switch (function) {
        case Function::kAdd: return a + b;
        case Function::kSubtract: return a - b;
        case Function::kMultiply: return is_short_product(a, b) ? std::optional(a * b) : std::nullopt;
        case Function::kNegate: return -a;
        case Function::kAbs: return max(a, -a);
        case Function::kDivide: return natural ? std::optional(zero_if_by_zero(b, floor_div(a, b))) : std::nullopt;
        case Function::kRemainder: return natural ? std::optional(zero_if_by_zero(b, floor_mod(a, b))) : std::nullopt;
        default: return std::nullopt;
    }
}

std::optional<Size> fold_sizes(Function function, DType dtype, const Size& a, const Size& b) {
    switch (function) {
        case Function::kLess: return less(a, b);
        case Function::kLessEqual: return at_most(a, b);
        case Function::kEqual: return equal(a, b);
        case Function::kMinimum: return min(a, b);
        case Function::kMaximum: return max(a, b);
        default: break;
    }
    if (dtype == DType::kBool) {
        return fold_conditions(function, a, b);
    }
    // Overflow wraps, which a size does not.
    const bool wide = dtype == DType::kI64 || dtype == DType::kI32;
    const std::optional<Size> result =
        wide && is_small(a) && is_small(b) ? fold_arithmetic(function, a, b) : std::nullopt;
    return result && can_hold(dtype, result->range()) ? result : std::nullopt;
}

/// The operand that is the result, where the other one changes nothing. Adding a float zero changes -0.
Expr drop_neutral(Function function, const Expr& a, const Expr& b) {
    const bool exact = !is_float(a.dtype());
    const bool logical = a.dtype() == DType::kBool;
    double neutral = 0;
    if (function == Function::kMultiply || function == Function::kDivide || (function == Function::kAnd && logical)) {
        neutral = 1;
    } else if (!exact || (function != Function::kAdd && function != Function::kSubtract && function != Function::kOr)) {
        return {};
    }
    if (b.as_number() == neutral) {
        return a;
    }
    return a.as_number() == neutral && function != Function::kDivide && function != Function::kSubtract ? b : Expr();
}

Expr choose(Kind kind, const Expr& condition, const Expr& if_true, const Expr& if_false) {
    if (condition.dtype() != DType::kBool || if_true.dtype() != if_false.dtype()) {
        fail("a choice needs a bool and two values of one type, not {}, {} and {}", condition.dtype(), if_true.dtype(),
             if_false.dtype());
    }
    if (is_constant(condition) || if_true == if_false) {
        return condition.as_number() == 0 ? if_false : if_true;
    }
    const std::optional<Size> test = condition.as_size();
    const std::optional<Size> first = if_true.as_size();
    const std::optional<Size> second = if_false.as_size();
    if (test && first && second) {
        return size_as(if_true.dtype(), select(*test, *first, *second));
    }
    return Expr({.kind = kind, .dtype = if_true.dtype(), .arguments = {condition, if_true, if_false}});
}

/// The element of a constant or of a tensor of sizes, where the position is known.
Expr known_element(const Value& source, const Exprs& indices) {
    const Tensor* tensor = constant_of(&source);
    const auto* sizes = source.made_by<SizeTensor>();
    if (tensor == nullptr && sizes == nullptr) {
        return {};
    }
    i64 position = 0;
    for (i64 axis = 0; axis < source.rank(); ++axis) {
        const i64 index = is_constant(indices[axis]) ? indices[axis]->constant.as<i64>() : -1;
        if (index < 0 || index >= source.dim(axis).value()) {
            return {};  // out of range only under a guard that will never pass
        }
        position = (position * source.dim(axis).value()) + index;
    }
    return tensor != nullptr ? literal(source.dtype(), tensor->scalar(position))
                             : size_as(source.dtype(), sizes->elements[position]);
}

}  // namespace

Expr::Expr(const Size& size) : Expr(size_as(DType::kI64, size)) {}

Expr::Expr(ExprNode node) {
    u64 hash = mix_hash(static_cast<u64>(node.kind), static_cast<u64>(node.dtype));
    hash = mix_hash(hash, static_cast<u64>(node.function));
    hash = mix_hash(hash, node.constant.as<u64>());
    hash = mix_hash(hash, node.size.hash());
    hash = mix_hash(hash, node.source != nullptr ? node.source->id() : 0);
    for (const Expr& argument : node.arguments) {
        hash = mix_hash(hash, argument.hash());
    }
    node.hash = hash;
    node_ = std::make_shared<const ExprNode>(std::move(node));
}

Kind Expr::kind() const { return node_->kind; }
DType Expr::dtype() const { return node_->dtype; }
u64 Expr::hash() const { return node_ ? node_->hash : 0; }
const Expr& Expr::argument(i64 position) const { return node_->arguments.at(position); }
bool Expr::is(Function function) const { return kind() == Kind::kApply && node_->function == function; }

std::optional<Size> Expr::as_size() const {
    if (kind() == Kind::kSize) {
        return node_->size;
    }
    if (is_constant(*this) && !is_float(dtype()) && dtype() != DType::kU64) {
        return node_->constant.as<i64>();
    }
    return std::nullopt;
}

std::optional<double> Expr::as_number() const {
    if (!is_constant(*this)) {
        return std::nullopt;
    }
    return with_type(dtype(), [&]<class T>(T) { return static_cast<double>(node_->constant.as<T>()); });
}

bool operator==(const Expr& a, const Expr& b) {
    if (a.node_ == b.node_ || !a || !b) {
        return a.node_ == b.node_;
    }
    return a->hash == b->hash && a->kind == b->kind && a->dtype == b->dtype && a->function == b->function &&
           a->constant == b->constant && a->source == b->source && a->size == b->size && a->message == b->message &&
           a->arguments == b->arguments;
}

Expr literal(DType dtype, Scalar value) { return Expr({.kind = Kind::kConstant, .dtype = dtype, .constant = value}); }

Expr literal(DType dtype, double number) {
    Scalar value = Scalar::of(number);
    convert({&value, 1}, DType::kF64, dtype);
    return literal(dtype, value);
}

Expr size_as(DType dtype, const Size& size) {
    if (size.is_constant()) {
        Scalar value = Scalar::of(size.value());
        convert({&value, 1}, DType::kI64, dtype);
        return literal(dtype, value);
    }
    return is_float(dtype) ? cast(dtype, Expr(size)) : Expr({.kind = Kind::kSize, .dtype = dtype, .size = size});
}

Expr accumulator(DType dtype) { return Expr({.kind = Kind::kAccumulator, .dtype = dtype}); }

Expr load(Value* source, Exprs indices) {
    INGOT_ASSERT(length(indices) == source->rank());
    for (i64 axis = 0; axis < source->rank(); ++axis) {
        indices[axis] = source->dim(axis) == 1 && indices[axis].as_size() ? Size(0) : cast(DType::kI64, indices[axis]);
    }
    if (Expr known = known_element(*source, indices)) {
        return known;
    }
    return Expr({.kind = Kind::kLoad, .dtype = source->dtype(), .arguments = std::move(indices), .source = source});
}

Expr load(Value* source, const Shape& indices) { return load(source, Exprs(indices.begin(), indices.end())); }

Expr load_broadcast(Value* source, const Shape& indices, const Shape& shape) {
    INGOT_ASSERT(source->rank() <= length(shape));
    const i64 skipped = length(shape) - source->rank();
    Shape own;
    for (i64 axis = 0; axis < source->rank(); ++axis) {
        const Size& extent = source->dim(axis);
        const bool whole = extent == shape[skipped + axis] || broadcast(extent, shape[skipped + axis]) == extent;
        own.push_back(whole ? indices[skipped + axis] : broadcast_index(indices[skipped + axis], extent));
    }
    return load(source, own);
}

Expr apply(Function function, Exprs operands) {
    const FunctionTraits& about = traits(function);
    INGOT_ASSERT(length(operands) == about.arity);
    const Expr& first = operands.front();
    const Expr& last = operands.back();
    if (first.dtype() != last.dtype()) {
        fail("its operands have different types, {} and {}; cast one of them", first.dtype(), last.dtype());
    }
    if (!about.accepts(first.dtype())) {
        fail("{} is not defined for {}; cast the operand", about.name, first.dtype());
    }
    const DType dtype = about.operands == OperandTypes::kCompared ? DType::kBool : first.dtype();
    if (is_constant(first) && is_constant(last)) {
        Scalar result;
        evaluate(function, first.dtype(), &first->constant, &last->constant, {&result, 1});
        return literal(dtype, result);
    }
    if (const auto [a, b] = std::pair(first.as_size(), last.as_size()); a && b) {
        if (const std::optional<Size> result = fold_sizes(function, first.dtype(), *a, *b)) {
            return size_as(dtype, *result);
        }
    }
    if (Expr unchanged = drop_neutral(function, first, last)) {
        return unchanged;
    }
    return Expr({.kind = Kind::kApply, .dtype = dtype, .arguments = std::move(operands), .function = function});
}

Expr cast(DType dtype, const Expr& operand) {
    if (operand.dtype() == dtype) {
        return operand;
    }
    if (is_constant(operand)) {
        Scalar value = operand->constant;
        convert({&value, 1}, operand.dtype(), dtype);
        return literal(dtype, value);
    }
    if (operand.kind() == Kind::kSize && dtype == DType::kBool) {
        return holds(negation(equal(operand->size, 0)));
    }
    if (operand.kind() == Kind::kSize && can_hold(dtype, operand->size.range())) {
        return size_as(dtype, operand->size);
    }
    return Expr({.kind = Kind::kCast, .dtype = dtype, .arguments = {operand}});
}

Expr bit_cast(DType dtype, const Expr& operand) {
    INGOT_ASSERT(byte_width(dtype) == byte_width(operand.dtype()));
    if (!is_float(dtype) && !is_float(operand.dtype())) {
        return cast(dtype, operand);
    }
    if (is_constant(operand)) {
        return with_type(dtype, [&]<class T>(T) { return literal(dtype, Scalar::of(operand->constant.as<T>())); });
    }
    return operand.dtype() == dtype ? operand : Expr({.kind = Kind::kBitCast, .dtype = dtype, .arguments = {operand}});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
    return choose(Kind::kSelect, condition, if_true, if_false);
}

Expr guard(const Expr& condition, const Expr& if_true, const Expr& if_false) {
    return choose(Kind::kGuard, condition, if_true, if_false);
}

Expr fault(DType dtype, std::string message, const Exprs& shown) {
    INGOT_ASSERT(shown.size() <= 2);
    const Exprs numbers = mapped(shown, [](const Expr& number) { return cast(DType::kI64, number); });
    return Expr({.kind = Kind::kFault, .dtype = dtype, .arguments = numbers, .message = std::move(message)});
}

Expr with_checked_index(const Expr& index, const Size& extent, const std::function<Expr(const Expr&)>& use) {
    if (!is_integer(index.dtype())) {
        fail("indices must be integers, not {}", index.dtype());
    }
    const Expr given = cast(DType::kI64, index);
    const Expr position = select(less(given, 0), given + Expr(extent), given);
    const Expr used = use(position);
    return guard(at_most(0, position) & less(position, Expr(extent)), used,
                 fault(used.dtype(), "index {} is out of range for an axis of size {}", {given, extent}));
}

}  // namespace ingot
