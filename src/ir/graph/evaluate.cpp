// An interpreter for folding. It computes a row of elements at a time, so that dispatch is cheap even for large
// weights.

#include <algorithm>
#include <unordered_map>

#include "ir/graph/builder.h"
#include "ir/operations/basic.h"
#include "kernels/math/integers.h"
#include "support/error.h"

namespace ingot {
namespace {

using Kind = Expr::Kind;

constexpr i64 kBatch = 1024;
constexpr i64 kLongestReduction = i64{1} << 26;  // elements visited in all
constexpr i64 kFreeVisits = 4096;
constexpr i64 kVisitsPerElement = 64;  // of the operands

/// One part of an expression at each point of a batch.
struct Column {
    std::vector<Scalar> values;
    std::vector<u8> faulted;
};

class Interpreter {
public:
    Interpreter(const Expr& root, std::vector<i64> extents) : extents_(std::move(extents)), indices_(extents_.size()) {
        for_each_part(root, [&](const Expr& part) {
            steps_.push_back({part, mapped(part->arguments, [&](const Expr& one) { return positions_.at(one); })});
            positions_[part] = steps_.size() - 1;
            may_fault_ = may_fault_ || part.kind() == Kind::kFault;
        });
    }

    /// The values at `count` consecutive points from `first`, or null if one of them faults.
    const std::vector<Scalar>* run(i64 first, i64 count, std::span<const Scalar> accumulators = {}) {
        set_indices(first, count);
        for (Step& step : steps_) {
            step.column.values.resize(count);
            step.column.faulted.assign(count, step.expr.kind() == Kind::kFault);
            for (const std::size_t argument : std::span(step.arguments).first(may_fault_ ? step.arguments.size() : 0)) {
                std::ranges::transform(step.column.faulted, steps_[argument].column.faulted,
                                       step.column.faulted.begin(), std::bit_or<u8>());
            }
            compute(step, accumulators);
        }
        const Column& result = steps_.back().column;
        return std::ranges::count(result.faulted, 1) == 0 ? &result.values : nullptr;
    }

private:
    struct Step {
        Expr expr;
        std::vector<std::size_t> arguments;
        Column column;
    };

    void set_indices(i64 first, i64 count) {
        std::vector<i64> point(extents_.size());
        for (i64 axis = length(extents_) - 1; axis >= 0; --axis) {
            point[axis] = first % extents_[axis];
            first /= extents_[axis];
            indices_[axis].resize(count);
        }
        for (i64 lane = 0; lane < count; ++lane) {
            i64 carry = 1;
            for (i64 axis = length(extents_) - 1; axis >= 0; --axis) {
                indices_[axis][lane] = point[axis];
                point[axis] += carry;
                carry = static_cast<i64>(point[axis] == extents_[axis]);
                point[axis] -= carry * extents_[axis];
            }
        }
    }

    i64 value_of(const Size& size, std::size_t lane) const {
        return static_cast<i64>(evaluated<u64>(size, [&](const AtomPointer& atom) { return value_of(*atom, lane); }));
    }

    i64 value_of(const Atom& atom, std::size_t lane) const {
        const auto argument = [&](std::size_t position) { return value_of(atom.arguments[position], lane); };
        switch (atom.kind) {
            case Atom::Kind::kIndex: return indices_[atom.id][lane];
            case Atom::Kind::kFloorDiv: return host::floor_div(argument(0), argument(1));
            case Atom::Kind::kMin: return std::min(argument(0), argument(1));
            case Atom::Kind::kMax: return std::max(argument(0), argument(1));
            case Atom::Kind::kLess: return static_cast<i64>(argument(0) < argument(1));
            case Atom::Kind::kEqual: return static_cast<i64>(argument(0) == argument(1));
            case Atom::Kind::kSelect: return argument(argument(0) != 0 ? 1 : 2);
            default: fail<InternalError>("a constant expression holds a symbol");
        }
    }

    void compute(Step& step, std::span<const Scalar> accumulators) {
        const Expr& expr = step.expr;
        std::vector<Scalar>& values = step.column.values;
        const auto argument = [&](std::size_t position) -> Column& { return steps_[step.arguments[position]].column; };
        switch (expr.kind()) {
            case Kind::kConstant:
            case Kind::kFault: std::ranges::fill(values, expr->constant); break;
            case Kind::kAccumulator: values.assign(accumulators.begin(), accumulators.end()); break;
            case Kind::kSize:
                if (const Atom* atom = expr->size.as_atom(); atom != nullptr && atom->kind == Atom::Kind::kIndex) {
                    std::ranges::transform(indices_[atom->id], values.begin(),
                                           [](i64 index) { return Scalar::of(index); });
                    break;
                }
                for (std::size_t lane = 0; lane < values.size(); ++lane) {
                    values[lane] = Scalar::of(value_of(expr->size, lane));
                }
                break;
            case Kind::kLoad: read(step); break;
            case Kind::kApply:
                evaluate(expr->function, expr.argument(0).dtype(), argument(0).values.data(),
                         argument(step.arguments.size() - 1).values.data(), values);
                break;
            case Kind::kCast:
                values = argument(0).values;
                convert(values, expr.argument(0).dtype(), expr.dtype());
                break;
            case Kind::kBitCast:
                with_type(expr.dtype(), [&]<class T>(T) {
                    std::ranges::transform(argument(0).values, values.begin(),
                                           [](Scalar bits) { return Scalar::of(bits.as<T>()); });
                });
                break;
            case Kind::kSelect:
            case Kind::kGuard:
                for (std::size_t lane = 0; lane < values.size(); ++lane) {
                    const Column& chosen = argument(argument(0).values[lane].as<bool>() ? 1 : 2);
                    values[lane] = chosen.values[lane];
                    step.column.faulted[lane] = argument(0).faulted[lane] | chosen.faulted[lane];
                }
                break;
        }
    }

    // Both sides of a guard are computed here, so a position may be out of range; its value is never chosen.
    void read(Step& step) {
        const Tensor& tensor = *constant_of(step.expr->source);
        std::vector<Scalar>& values = step.column.values;
        std::ranges::fill(values, Scalar());
        for (std::size_t axis = 0; axis < step.arguments.size(); ++axis) {
            const std::vector<Scalar>& indices = steps_[step.arguments[axis]].column.values;
            for (std::size_t lane = 0; lane < values.size(); ++lane) {
                values[lane] = Scalar::of((values[lane].as<u64>() * tensor.shape()[axis]) + indices[lane].as<u64>());
            }
        }
        const auto count = static_cast<u64>(tensor.count());
        with_type(tensor.dtype(), [&]<class T>(T) {
            using Stored = std::conditional_t<std::is_same_v<T, bool>, u8, T>;
            for (Scalar& value : values) {
                value =
                    value.as<u64>() < count ? Scalar::of(static_cast<T>(tensor.at<Stored>(value.as<i64>()))) : Scalar();
            }
        });
    }

    std::vector<i64> extents_;
    std::vector<std::vector<i64>> indices_;
    std::vector<Step> steps_;
    bool may_fault_ = false;
    std::unordered_map<Expr, std::size_t> positions_;
};

std::optional<Tensor> run_map(const Expr& body, const std::vector<i64>& shape, i64 count,
                              std::span<const Scalar> accumulators = {}) {
    const i64 width = byte_width(body.dtype());
    std::string bytes(count * width, '\0');
    Interpreter interpreter(body, shape);
    for (i64 first = 0; first < count; first += kBatch) {
        const i64 batch = std::min(kBatch, count - first);
        const auto* values =
            interpreter.run(first, batch, accumulators.empty() ? accumulators : accumulators.subspan(first, batch));
        if (values == nullptr) {
            return std::nullopt;
        }
        store_scalars(*values, body.dtype(), bytes.data() + (first * width));
    }
    return Tensor(body.dtype(), shape, Bytes(std::move(bytes)));
}

std::optional<Tensor> run_reduce(const Node& node, const std::vector<i64>& shape, i64 count) {
    const Reduce& reduce = *node.as<Reduce>();
    i64 visits = kFreeVisits;
    for (const Value* operand : node.operands()) {
        visits += kVisitsPerElement * operand->count().value();
    }
    const i64 depth = product(reduce.extents).value();
    const DType dtype = reduce.body.dtype();
    if (gives_position(reduce.reduction) || dtype == DType::kBool ||
        depth > std::min(visits, kLongestReduction) / std::max<i64>(count, 1)) {
        return std::nullopt;
    }
    const std::vector<i64> extents = joined({shape, mapped(reduce.extents, &Size::value)});
    const Function combine = combiner_of(reduce.reduction);

    // Long float sums would lose digits if they were added one by one in single precision.
    const DType wide = reduce.reduction == Reduction::kSum && is_float(dtype) ? DType::kF64 : dtype;
    std::vector<Scalar> totals(count, identity_of(reduce.reduction, wide)->constant);
    Interpreter interpreter(cast(wide, reduce.body), extents);
    for (i64 first = 0; first < count * depth; first += kBatch) {
        const auto* values = interpreter.run(first, std::min(kBatch, (count * depth) - first));
        if (values == nullptr) {
            return std::nullopt;
        }
        for (i64 lane = 0; lane < length(*values); ++lane) {
            Scalar& total = totals[(first + lane) / depth];
            evaluate(combine, wide, &total, &(*values)[lane], {&total, 1});
        }
    }
    convert(totals, wide, dtype);
    return run_map(reduce.finish, shape, count, totals);
}

Tensor run_concat(const Concat& concat, const Value& result, const std::vector<i64>& shape) {
    const i64 rows = product(std::span(result.shape()).first(concat.axis)).value();
    std::string bytes;
    for (i64 row = 0; row < rows && result.count() != 0; ++row) {
        for (const Value* part : concat.parts) {
            const std::string_view data = constant_of(part)->bytes().view();
            bytes += data.substr(row * (data.size() / rows), data.size() / rows);
        }
    }
    return {result.dtype(), shape, Bytes(std::move(bytes))};
}

}  // namespace

std::optional<Tensor> evaluate(const Node& node) {
    bool constant = node.results().size() == 1 && std::ranges::all_of(node.operands(), constant_of);
    if (constant) {
        for_each_size(node, [&](const Size& size) { for_each_symbol(size, [&](const Atom&) { constant = false; }); });
    }
    if (!constant) {
        return std::nullopt;
    }
    const Value& result = *node.result();
    const std::vector<i64> shape = constants_of(result.shape()).value();
    if (const auto* map = node.as<Map>()) {
        return run_map(map->body, shape, result.count().value());
    }
    if (node.as<Reduce>() != nullptr) {
        return run_reduce(node, shape, result.count().value());
    }
    if (const auto* concat = node.as<Concat>()) {
        return run_concat(*concat, result, shape);
    }
    return std::nullopt;
}

}  // namespace ingot
