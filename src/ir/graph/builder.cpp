#include "ir/graph/builder.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/graph/limits.h"
#include "ir/graph/views.h"

namespace ingot {
namespace {

// Larger constants wait for the folding pass, so that patterns on weights can be recognised first.
constexpr i64 kEagerFoldingLimit = 1024;
constexpr i64 kLargestSizeTensor = 64;

bool can_be_size_tensor(const Type& type) {
    const std::optional<i64> count = product(type.shape).constant();
    return !is_float(type.dtype) && count && *count <= kLargestSizeTensor && constants_of(type.shape);
}

/// Some exporters do their shape arithmetic in int32. It stays symbolic, at the price of a check.
void require_int32(Builder& builder, const Shape& sizes) {
    using Limits = std::numeric_limits<i32>;
    for (const Size& size : sizes) {
        builder.require(both(at_most(Limits::min(), size), at_most(size, Limits::max())),
                        "the size {} does not fit in int32", {size});
    }
}

/// Folds the int32 arithmetic on sizes that could wrap, and adds to `unchecked` the results that must not.
Expr assuming_no_overflow(const Expr& expr, Shape& unchecked) {
    return transform(expr, [&](const Expr& part) {
        if (part.kind() != Expr::Kind::kApply || part.dtype() != DType::kI32) {
            return part;
        }
        Exprs wide;
        for (const Expr& operand : part->arguments) {
            const std::optional<Size> size = operand.as_size();
            wide.push_back(size ? Expr(*size) : ingot::cast(DType::kI64, operand));
        }
        const std::optional<Size> result = apply(part->function, wide).as_size();
        return result && !result->is_constant() ? size_as(DType::kI32, unchecked.emplace_back(*result)) : part;
    });
}

/// The elements of a map, if each of them folds to a size.
std::optional<Shape> elements_as_sizes(Builder& builder, const Shape& shape, const Expr& body) {
    const auto is_known = [](const Expr& element) {
        return element->source->made_by<SizeTensor>() || constant_of(element->source);
    };
    if (!can_be_size_tensor({.dtype = body.dtype(), .shape = shape}) ||
        !std::ranges::all_of(loads_in(body), is_known)) {
        return std::nullopt;
    }
    Shape elements;
    Shape unchecked;
    for (i64 position = 0; position < product(shape).value(); ++position) {
        const std::optional<Size> element =
            assuming_no_overflow(substitute_indices(body, delinearize(position, shape)), unchecked).as_size();
        if (!element) {
            return std::nullopt;
        }
        elements.push_back(*element);
    }
    require_int32(builder, unchecked);
    return elements;
}

/// The source of a map that copies it in order.
Value* copied_source(const Shape& shape, const Expr& body) {
    if (body.kind() != Expr::Kind::kLoad || body->source->count() != product(shape)) {
        return nullptr;
    }
    const Address address = address_of(body);
    return address.data_terms.empty() && address.offset == linearize(indices_of(shape), shape) ? body->source : nullptr;
}

/// The same element, loaded from the part of a concatenation that has it. Empty if the parts' sizes are not fixed.
Expr element_of_part(const Concat& concat, Shape at) {
    for (Value* part : concat.parts) {
        const std::optional<i64> extent = part->dim(concat.axis).constant();
        if (!extent || at[concat.axis].value() < *extent) {
            return extent ? load(part, at) : Expr();
        }
        at[concat.axis] += -*extent;
    }
    return {};
}

/// Follows loads at fixed places back through maps, reshapes and concatenations, for at most `steps`. That finds the
/// sizes that are known in a shape whose others come from data.
Expr traced(const Expr& expr, i64& steps) {
    return transform(expr, [&](const Expr& part) {
        const std::optional<Shape> at = part.kind() == Expr::Kind::kLoad ? static_indices(part) : std::nullopt;
        const auto is_inside = [](const Size& index, const Size& extent) {
            return index.is_constant() && extent.is_constant() && index.value() >= 0 && index.value() < extent.value();
        };
        if (!at || !std::ranges::equal(*at, part->source->shape(), is_inside) || --steps < 0) {
            return part;
        }
        Expr earlier;
        if (const auto* map = part->source->made_by<Map>()) {
            earlier = substitute_indices(map->body, *at);
        } else if (const auto* concat = part->source->made_by<Concat>()) {
            earlier = element_of_part(*concat, *at);
        } else if (part->source->made_by<Reshape>() != nullptr) {
            earlier = through_reshapes(part);
        }
        return earlier ? traced(earlier, steps) : part;
    });
}

/// `symbols`, which are bound to the elements of `value`, with the sizes that are known in their places.
Shape with_known_sizes(Shape symbols, Value* value) {
    constexpr i64 kMostSteps = 24;
    for (i64 position = 0; position < std::min(length(symbols), kLargestSizeTensor); ++position) {
        i64 steps = kMostSteps;
        symbols[position] =
            traced(load(value, delinearize(position, value->shape())), steps).as_size().value_or(symbols[position]);
    }
    return symbols;
}

std::string origins_of(const Size& size) {
    std::set<std::string> origins;
    for_each_symbol(size, [&](const Atom& symbol) { origins.insert(symbol.origin); });
    return join(origins, " and ");
}

std::string with_values(std::string message, const Shape& shown) {
    std::size_t position = 0;
    for (const Size& size : shown) {
        position = message.find("{}", position);
        INGOT_ASSERT(position != std::string::npos);
        message.replace(position, 2, size.is_constant() ? to_string(size) : "a size from " + origins_of(size));
    }
    return message;
}

}  // namespace

Function combiner_of(Reduction reduction) {
    switch (reduction) {
        case Reduction::kSum: return Function::kAdd;
        case Reduction::kProduct: return Function::kMultiply;
        case Reduction::kMin:
        case Reduction::kFirstMin:
        case Reduction::kLastMin: return Function::kMinimum;
        default: return Function::kMaximum;
    }
}

Expr identity_of(Reduction reduction, DType dtype) {
    if (reduction == Reduction::kSum || reduction == Reduction::kProduct) {
        return literal(dtype, reduction == Reduction::kSum ? 0 : 1);
    }
    const bool smallest = combiner_of(reduction) == Function::kMaximum;
    return with_type(dtype, [&]<class T>(T) {
        using Limits = std::numeric_limits<T>;
        if constexpr (Limits::has_infinity) {
            return literal(dtype, Scalar::of(smallest ? -Limits::infinity() : Limits::infinity()));
        } else {
            return literal(dtype, Scalar::of(smallest ? Limits::min() : Limits::max()));
        }
    });
}

Size Builder::new_symbol(std::string origin, Range range) {
    return Size::symbol(graph_->new_id(), std::move(origin), range);
}

Value* Builder::constant(Tensor tensor) {
    const Type type = tensor.type();
    return add(Constant(std::move(tensor)), type);
}

Value* Builder::scalar(const Expr& element) { return map({}, element); }

Value* Builder::sizes(const Shape& elements) {
    return sizes(elements, {.dtype = DType::kI64, .shape = {length(elements)}});
}

Value* Builder::sizes(const Shape& elements, const Type& type) {
    const std::optional<std::vector<i64>> numbers = constants_of(elements);
    if (!numbers) {
        return add(SizeTensor(elements), type);
    }
    return constant(
        Tensor::of_scalars(type.dtype, constants_of(type.shape).value(), mapped(*numbers, Scalar::of<i64>)));
}

Shape Builder::read_sizes(Value* value) {
    if (is_float(value->dtype())) {
        fail("it needs integers where it is given {}", value->type());
    }
    const std::optional<i64> count = value->count().constant();
    if (count > limits::kMostSizeOperands) {
        fail("one of its operands holds {} sizes, and the limit is {}", *count, limits::kMostSizeOperands);
    }
    if (std::optional<Shape> known = known_sizes(value)) {
        return *known;
    }
    if (!count) {
        fail("the length of one of its size operands depends on {}; fix that size with --shape or --dim",
             origins_of(value->count()));
    }
    if (*count == 0) {
        return {};
    }
    for (const Node* user : value->users()) {
        if (user->as<Bind>() != nullptr && before_ == nullptr) {
            return with_known_sizes(user->binds, value);
        }
    }
    const Range range = value->dtype() == DType::kBool ? Range{.low = 0, .high = 1} : Range{};
    Node& node = add_node(Bind(cast(value, DType::kI64)), {});
    for (i64 position = 0; position < *count; ++position) {
        node.binds.push_back(new_symbol("an operand of node " + in_quotes(name_), range));
    }
    return with_known_sizes(node.binds, value);
}

void Builder::require(const Size& condition, const std::string& message, const Shape& shown) {
    if (condition == 0) {
        fail("{}", with_values(message, shown));
    }
    if (!condition.is_constant()) {
        Check check;
        check.condition = condition;
        check.message = fmt::format("{}; this depends on {}", message, origins_of(condition));
        check.shown = shown;
        add_node(check, {});
    }
}

Size Builder::require_equal(const Size& a, const Size& b, const std::string& what) {
    require(equal(a, b), what + " differ: {} and {}", {a, b});
    return b.is_constant() || (b.as_atom() != nullptr && b.as_atom()->arguments.empty() && !a.is_constant()) ? b : a;
}

Size Builder::require_extent(const Size& size, const std::string& what) {
    for (const Term& term : size.as_atom() == nullptr ? size.terms() : std::span<const Term>()) {
        Shape factors{term.coefficient};
        std::ranges::transform(term.factors, std::back_inserter(factors), [](auto& atom) { return Size(atom); });
        require(limits::is_representable_product(factors), what + " would not fit in 64 bits");
    }
    // A sum of a few extents may exceed the largest one on paper, but no memory could hold it.
    const bool bounded = size.range().high < std::numeric_limits<i64>::max() || size.range().low >= 0;
    const Size limit = bounded && !size.is_constant() ? std::numeric_limits<i64>::max() : kLargestExtent;
    require(both(at_most(0, size), at_most(size, limit)), what + " would be {}", {size});
    return clamp(size, 0, limit);
}

Shape Builder::require_extents(const Shape& sizes, const std::string& what) {
    return mapped(sizes, [&](const Size& size) { return require_extent(size, what); });
}

Shape Builder::broadcast_shapes(const Shape& a, const Shape& b) {
    Shape result = a.size() >= b.size() ? a : b;
    for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
        const Size& first = a[a.size() - back];
        const Size& second = b[b.size() - back];
        require(either(equal(first, second), either(equal(first, 1), equal(second, 1))),
                "sizes {} and {} cannot be broadcast", {first, second});
        result[result.size() - back] = broadcast(first, second);
    }
    return result;
}

Value* Builder::map(const Shape& shape, const ElementFunction& element) {
    return map(shape, element(indices_of(shape)));
}

Value* Builder::map(const Shape& shape, const Expr& body) {
    const Type type{.dtype = body.dtype(), .shape = shape};
    if (Value* source = copied_source(shape, body)) {
        return reshape(source, shape);
    }
    if (const std::optional<Shape> elements = elements_as_sizes(*this, shape, body)) {
        return sizes(*elements, type);
    }
    return folded(add(Map(body), type));
}

Value* Builder::elementwise(const Values& operands, const std::function<Expr(const Exprs&)>& element) {
    Shape shape;
    for (const Value* operand : operands) {
        shape = broadcast_shapes(shape, operand->shape());
    }
    return map(shape, [&](const Shape& at) {
        return element(mapped(operands, [&](Value* operand) { return load_broadcast(operand, at, shape); }));
    });
}

Value* Builder::each(Value* value, const std::function<Expr(const Expr&)>& function) {
    return map(value->shape(), function(load(value, indices_of(value->shape()))));
}

Value* Builder::cast(Value* value, DType dtype) {
    if (const auto* known = value->made_by<SizeTensor>(); known != nullptr && dtype == DType::kI32) {
        require_int32(*this, known->elements);
        return sizes(known->elements, {.dtype = dtype, .shape = value->shape()});
    }
    return each(value, [&](const Expr& element) { return ingot::cast(dtype, element); });
}

Value* Builder::transpose(Value* value, const std::vector<i64>& order) {
    return map(permuted(value->shape(), order),
               [&](const Shape& at) { return load(value, permuted(at, inverse_order(order))); });
}

Value* Builder::slice(Value* value, i64 axis, const Size& start, const Size& count) {
    return map(with_entry(value->shape(), axis, count),
               [&](const Shape& at) { return load(value, with_entry(at, axis, at[axis] + start)); });
}

Value* Builder::reshape(Value* value, const Shape& shape) {
    if (value->shape() == shape) {
        return value;
    }
    value = without_reshapes(value);
    const Type type{.dtype = value->dtype(), .shape = shape};
    if (const std::optional<std::vector<i64>> extents = constants_of(shape)) {
        if (const Tensor* tensor = constant_of(value)) {
            return constant({type.dtype, *extents, tensor->bytes()});
        }
        if (const auto* known = value->made_by<SizeTensor>()) {
            return sizes(known->elements, type);
        }
    }
    return value->shape() == shape ? value : add(Reshape(value), type);
}

Value* Builder::concat(const Values& parts, i64 axis) {
    Type type = parts.at(0)->type();
    type.shape[axis] = 0;
    Concat joined;
    joined.axis = axis;
    for (Value* part : parts) {
        if (part->dtype() != type.dtype || part->rank() != length(type.shape)) {
            fail("it cannot join {} and {}, which differ in type or rank", parts[0]->type(), part->type());
        }
        for (i64 other = 0; other < part->rank(); ++other) {
            Size& extent = type.shape[other];
            extent = other == axis ? extent + part->dim(axis)
                                   : require_equal(extent, part->dim(other), "the sizes of the joined tensors");
        }
        if (part->dim(axis) != 0) {
            joined.parts.push_back(part);
        }
    }
    if (joined.parts.size() <= 1) {
        return joined.parts.empty() ? map(type.shape, literal(type.dtype, 0)) : reshape(joined.parts[0], type.shape);
    }
    if (can_be_size_tensor(type) &&
        std::ranges::all_of(parts, [](Value* part) { return known_sizes(part).has_value(); })) {
        const i64 rows = product(std::span(type.shape).first(axis)).value();
        Shape elements;
        for (i64 row = 0; row < rows; ++row) {
            for (const Value* part : joined.parts) {
                const Shape known = known_sizes(part).value();
                const i64 width = length(known) / rows;
                elements.insert(elements.end(), known.begin() + (row * width), known.begin() + ((row + 1) * width));
            }
        }
        return sizes(elements, type);
    }
    return folded(add(joined, type));
}

Value* Builder::scatter(Value* base, const Shape& extents, const Expr& position, const Expr& update) {
    Scatter scatter;
    scatter.base = base;
    scatter.extents = extents;
    scatter.position = position;
    scatter.update = update;
    return add(scatter, base->type());
}

Value* Builder::reduce(Reduction reduction, const Shape& shape, const Shape& extents, const ReducedFunction& element) {
    Reduce reduce;
    reduce.reduction = reduction;
    reduce.extents = extents;
    reduce.body = element(indices_of(shape), indices_of(extents, length(shape)));
    const DType dtype = gives_position(reduction) ? DType::kI64 : reduce.body.dtype();
    reduce.finish = accumulator(dtype);

    // Sizes that are summed or multiplied stay sizes.
    const std::optional<i64> count = product(extents).constant();
    if (!gives_position(reduction) && count && (*count <= 1 || (*count <= 8 && is_signed_integer(dtype)))) {
        Expr total = identity_of(reduction, dtype);
        for (i64 position = 0; position < *count; ++position) {
            const Expr next =
                substitute_indices(reduce.body, joined({indices_of(shape), delinearize(position, extents)}));
            total = position == 0 ? next : apply(combiner_of(reduction), {total, next});
        }
        return map(shape, total);
    }
    return folded(add(reduce, {.dtype = dtype, .shape = shape}));
}

Value* Builder::reduce_axes(Reduction reduction, Value* value, const Shape& reduced) {
    Shape shape;
    Shape extents;
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        shape.push_back(select(reduced[axis], 1, value->dim(axis)));
        if (reduced[axis] != 0) {
            extents.push_back(select(reduced[axis], value->dim(axis), 1));
        }
    }
    return reduce(reduction, shape, extents, [&](Shape at, const Shape& inner) {
        auto next = inner.begin();
        for (i64 axis = 0; axis < value->rank(); ++axis) {
            at[axis] += reduced[axis] != 0 ? *next++ : 0;
        }
        return load(value, at);
    });
}

Value* Builder::folded(Value* value) {
    const std::optional<i64> count = value->count().constant();
    std::optional<Tensor> tensor = count && *count <= kEagerFoldingLimit ? evaluate(*value->producer()) : std::nullopt;
    if (!tensor) {
        return value;
    }
    Graph::erase(*value->producer());
    return constant(std::move(*tensor));
}

std::optional<Shape> known_sizes(const Value* value) {
    if (const auto* known = value->made_by<SizeTensor>()) {
        return known->elements;
    }
    if (const Tensor* tensor = constant_of(value); tensor != nullptr && !is_float(tensor->dtype())) {
        const std::vector<i64> numbers = tensor->integers();
        return Shape(numbers.begin(), numbers.end());
    }
    return std::nullopt;
}

void replace_node(Graph& graph, Node& node, Value* replacement) {
    graph.replace_uses(node.result(), replacement);
    Graph::erase_if_unused(node);
}

std::vector<i64> inverse_order(const std::vector<i64>& order) {
    std::vector<i64> inverse(order.size());
    for (i64 axis = 0; axis < length(order); ++axis) {
        inverse[order[axis]] = axis;
    }
    return inverse;
}

std::vector<i64> axes_from(i64 first, i64 rank) {
    std::vector<i64> axes(rank - first);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

}  // namespace ingot
