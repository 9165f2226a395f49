// Maps and reductions: a loop over the rows and columns of the result, with the expression as its body.
#include <algorithm>

#include "ir/graph/views.h"
#include "ir/operations/basic.h"

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {
namespace {

constexpr double kWorthTuning = 4096;     // elements visited
constexpr double kWorthTuningMap = 1024;  // operations, since a small map may run at each step of a loop
constexpr double kElementsPerUnit = 4096;
constexpr i64 kWidestVector = 16;

/// A result seen as a matrix, with as many trailing axes in a row as can be read with one stride.
struct Matrix {
    Size rows;
    Size columns;
    Shape indices;  // of the result's own axes

    Matrix(const Shape& shape, const Exprs& expressions) {
        const i64 last = shape.empty() ? 0 : innermost_axis(shape);
        for (i64 split = 0; split <= last; ++split) {
            const std::span<const Size> leading(shape.begin(), shape.begin() + split);
            const std::span<const Size> trailing(shape.begin() + split, shape.end());
            rows = product(leading);
            columns = product(trailing);
            indices = delinearize(Size::index(kRowIndex, rows), leading);
            std::ranges::copy(delinearize(Size::index(kColumnIndex, columns), trailing), std::back_inserter(indices));
            if (std::ranges::all_of(expressions,
                                    [&](const Expr& expr) { return is_linear_in(at(expr), kColumnIndex); })) {
                return;
            }
        }
    }

    Expr at(const Expr& expr) const { return substitute_indices(expr, indices); }
};

/// Writes the loops over a result, around the statements that `element` writes.
Launch emit_matrix_loop(CpuWriter& out, const Node& node, const Matrix& matrix, bool in_lanes, const Expr& hoisted,
                        const Size& depth, i64 cost, const std::function<std::string()>& element) {
    const i64 step = in_lanes ? kWidestVector : 1;
    const i64 piece =
        std::max<i64>(1, static_cast<i64>(kElementsPerUnit / std::max(1.0, estimate(depth))) / step) * step;
    const std::string columns = out.size(matrix.columns);
    const std::string result = out.output(node.result());
    out.open(fmt::format("for_each_piece(begin, end, {}, {}, [&](i64 row, i64 first, i64 last) {{", columns, piece));
    out.name_index(kRowIndex, "row");
    out.hoist(hoisted);
    out.open(in_lanes ? "for_each_vector(first, last, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {"
                      : "for (i64 column = first; column < last; ++column) {");
    out.name_index(kColumnIndex, "column");
    if (in_lanes) {
        out.use_lanes(kColumnIndex);
        out.line("store(lanes, {} + row * {} + column, {});", result, columns, element());
    } else {
        out.line("{}[row * {} + column] = {};", result, columns, element());
    }
    out.close(in_lanes ? "});" : "}");
    out.close("});");
    return out.finish({.units = matrix.rows * ceil_div(matrix.columns, piece),
                       .operations = node.result()->count() * max(depth, 1) * std::max<i64>(cost, 1)});
}

class ReductionWriter {
public:
    enum class Lanes : u8 { kNone, kAcrossResults, kAlongReduction };

    ReductionWriter(CpuWriter& out, const Reduce& reduce, Expr body, i64 first_index, Lanes lanes)
        : out_(out), reduce_(reduce), body_(std::move(body)), first_index_(first_index), lanes_(lanes) {}

    std::string write() { return gives_position(reduce_.reduction) ? write_position() : write_axis(0); }

private:
    std::string write_position() {
        const Reduction kind = reduce_.reduction;
        const Size count = product(reduce_.extents);
        const Shape indices =
            joined({Shape(first_index_, 0), delinearize(Size::index(first_index_, count), reduce_.extents)});
        out_.open(fmt::format("const i64 position = position_of_extreme<{}, {}>({}, [&](i64 r) {{",
                              combiner_of(kind) == Function::kMaximum,
                              kind == Reduction::kLastMin || kind == Reduction::kLastMax, out_.size(count)));
        out_.name_index(first_index_, "r");
        out_.line("return {};", out_.expression(substitute_indices(body_, indices)));
        out_.close("});");
        return "position";
    }

    std::string write_axis(i64 axis) {
        if (axis == length(reduce_.extents)) {
            return out_.expression(body_);
        }
        const bool in_lanes = lanes_ == Lanes::kAlongReduction && axis == innermost_axis(reduce_.extents);
        if (reduce_.extents[axis] == 1 && !in_lanes) {
            return write_axis(axis + 1);
        }
        const std::string identity = out_.expression(identity_of(reduce_.reduction, body_.dtype()));
        out_.open(
            fmt::format("const auto total{0} = {1}({2}, {3}, [](auto a, auto b) {{ return {4}(a, b); }}, [&]({5}i64 "
                        "r{0}) INGOT_INLINE_LAMBDA {{",
                        axis, in_lanes ? "reduce_in_lanes" : "reduce", out_.size(reduce_.extents[axis]), identity,
                        traits(combiner_of(reduce_.reduction)).name, in_lanes ? "auto lanes, " : ""));
        out_.name_index(first_index_ + axis, fmt::format("r{}", axis));
        if (in_lanes) {
            out_.use_lanes(first_index_ + axis);
        }
        out_.line("return {};", write_axis(axis + 1));
        out_.close("});");
        return fmt::format("total{}", axis);
    }

    CpuWriter& out_;
    const Reduce& reduce_;
    Expr body_;
    i64 first_index_;
    Lanes lanes_;
};

template <bool InLanes>
Answer offer_map(const Node& node, const Request& request) {
    const Expr& original = node.as<Map>()->body;
    const double count = estimate(node.result()->count());
    const double operations = count * static_cast<double>(std::max<i64>(cost_of(original), 1));
    Cost cost{.scalar_operations = 2 * operations};
    if (InLanes) {
        if (!request.optimize || operations < kWorthTuningMap) {
            return "it is small, or not to be optimized";
        }
        const Matrix matrix(node.result()->shape(), {original});
        if (estimate(matrix.columns) < 4 || !is_vectorizable(matrix.at(original), kColumnIndex)) {
            return "its rows are short, or cannot be computed in lanes";
        }
        cost = {.vector_operations = operations,
                .scalar_operations = reads_neighbours(matrix.at(original), kColumnIndex) ? 0 : count};
    }
    return as_it_stands(node, cost, [](const Node& same) -> Launches {
        const Matrix matrix(same.result()->shape(), {same.as<Map>()->body});
        const Expr body = matrix.at(same.as<Map>()->body);
        CpuWriter out(InLanes ? "map.vector" : "map.general", InLanes ? Tuning::kTuned : Tuning::kGeneral,
                      "general/loops.h");
        return {
            emit_matrix_loop(out, same, matrix, InLanes, body, 1, cost_of(body), [&] { return out.expression(body); })};
    });
}

using Lanes = ReductionWriter::Lanes;

Answer offer_reduction(const Node& node, Lanes lanes) {
    const double terms = estimate(node.result()->count() * product(node.as<Reduce>()->extents));
    const bool tuned = lanes != Lanes::kNone;
    return as_it_stands(
        node, tuned ? Cost{.vector_operations = terms} : Cost{.scalar_operations = terms},
        [=](const Node& same) -> Launches {
            const Reduce& reduce = *same.as<Reduce>();
            const Matrix matrix(same.result()->shape(), {reduce.body, reduce.finish});
            const Expr body = matrix.at(reduce.body);
            const Expr finish = matrix.at(reduce.finish);
            CpuWriter out(tuned ? "reduce.vector" : "reduce.general", tuned ? Tuning::kTuned : Tuning::kGeneral,
                          "general/loops.h");
            return {emit_matrix_loop(
                out, same, matrix, lanes == Lanes::kAcrossResults, finish, product(reduce.extents), cost_of(body), [&] {
                    out.name_accumulator(gives_position(reduce.reduction) ? DType::kI64 : body.dtype(),
                                         ReductionWriter(out, reduce, body, same.result()->rank(), lanes).write());
                    return out.expression(finish);
                })};
        });
}

Answer offer_general_reduction(const Node& node, const Request& /*request*/) {
    return offer_reduction(node, Lanes::kNone);
}

Answer offer_vector_reduction(const Node& node, const Request& request) {
    const Reduce& reduce = *node.as<Reduce>();
    if (!request.optimize || reduce.extents.empty() ||
        estimate(node.result()->count() * product(reduce.extents)) < kWorthTuning) {
        return "it is small, or not to be optimized";
    }
    if (gives_position(reduce.reduction) || byte_width(reduce.body.dtype()) != 4 ||
        reduce.body.dtype() == DType::kU32) {
        return "it is for values of float32 and int32";
    }
    const Matrix matrix(node.result()->shape(), {reduce.body, reduce.finish});
    const Expr body = matrix.at(reduce.body);
    const i64 axis = innermost_axis(reduce.extents);
    const i64 inner = node.result()->rank() + axis;
    if (estimate(reduce.extents[axis]) >= 8 && is_vectorizable(body, inner) && reads_neighbours(body, inner)) {
        return offer_reduction(node, Lanes::kAlongReduction);
    }
    if (estimate(matrix.columns) >= 3 && is_vectorizable(body, kColumnIndex) &&
        is_vectorizable(matrix.at(reduce.finish), kColumnIndex)) {
        return offer_reduction(node, Lanes::kAcrossResults);
    }
    return "neither its terms nor its results can fill the lanes";
}

}  // namespace

Methods loops_methods() {
    return {{"map.general", "map", offer_map<false>},
            {"map.vector", "map", offer_map<true>},
            {"reduce.general", "reduce", offer_general_reduction},
            {"reduce.vector", "reduce", offer_vector_reduction}};
}

}  // namespace ingot::cpu
