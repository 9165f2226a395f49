// Reductions, softmax and normalization. A team of threads shares each result or row.
#include <algorithm>

#include "ir/graph/views.h"
#include "ir/operations/normalization.h"
#include "ir/operations/quantized.h"
#include "plan/size_text.h"

#include "backends/gpu/gpu_writer.h"

namespace ingot::gpu {
namespace {

constexpr i64 kWarp = 32;

/// As many as it takes to fill the device, or for a warp to read neighbours, while each still has a few steps to do.
i64 team_size(const Size& results, const Size& depth, bool along_memory) {
    constexpr double kFewestSteps = 4;
    i64 team = 1;
    while (team < kThreads && estimate(depth) > kFewestSteps * static_cast<double>(team) &&
           (estimate(results * team) < kThreadsToFill || (along_memory && team < kWarp))) {
        team *= 2;
    }
    return team;
}

/// Defines the index of this thread's result. Spare threads repeat the last one, since they must reach every barrier.
Size share_out(GpuWriter& out, const Size& count, i64 teams, const std::string& own_team) {
    out.line("const {0} wanted = ({0})block_x() * {1} + {2};", GpuWriter::counter_type(count), teams, own_team);
    return out.define_index(kElementIndex, count, "element", fmt::format("GPU_MIN(wanted, {})", out.size(count - 1)));
}

bool runs_along_memory(const Reduce& reduce, i64 rank) {
    const i64 inner = rank + innermost_axis(reduce.extents);
    return std::ranges::any_of(loads_in(reduce.body), [&](const Expr& element) {
        return stride_along(address_of(element).offset, inner) == 1;
    });
}

class ReductionWriter {
public:
    ReductionWriter(const Node& node, const Reduce& reduce)
        : node_(node),
          reduce_(reduce),
          type_(gpu_type(reduce_.body.dtype())),
          depth_(product(reduce_.extents)),
          along_memory_(runs_along_memory(reduce_, node.result()->rank())),
          team_(team_size(node.result()->count(), depth_, along_memory_)),
          out_(team_ > 1 ? "reduce.teams" : "reduce", kThreads) {}

    Launch write() {
        const Size count = node_.result()->count();
        const i64 teams = kThreads / team_;
        const std::string inner = fmt::format("thread_index() % {}", along_memory_ ? team_ : teams);
        const std::string outer = fmt::format("thread_index() / {}", along_memory_ ? team_ : teams);
        out_.line("const i32 member = {};", team_ == 1 ? "0" : (along_memory_ ? inner : outer));
        const Shape indices =
            delinearize(share_out(out_, count, teams, along_memory_ ? outer : inner), node_.result()->shape());
        write_own_steps(indices);
        if (team_ > 1) {
            write_exchange(along_memory_ ? 1 : teams);
        }
        out_.open("if (member == 0 && wanted == element) {");
        out_.store(node_, reduce_.finish, indices, has_position() ? DType::kI64 : reduce_.body.dtype(),
                   has_position() ? "GPU_MAX(position, 0)" : "total");
        out_.close();
        return out_.finish(ceil_div(count, teams), count * max(depth_, 1) * std::max<i64>(cost_of(reduce_.body), 1));
    }

private:
    bool has_position() const { return gives_position(reduce_.reduction); }

    /// Takes `value`, which lies at `place` or is nothing if that is negative, into the variable `total`.
    void combine(const std::string& total, const std::string& value, const std::string& place) {
        const Reduction kind = reduce_.reduction;
        if (!has_position()) {
            out_.line("{0} = {1}_{2}({0}, {3});", total, traits(combiner_of(kind)).name, type_, value);
            return;
        }
        out_.line("if ({0} >= 0 && (position < 0 || wins_{1}({2}, {0}, {3}, position, {4:d}, {5:d}))) {{", place, type_,
                  value, total, combiner_of(kind) == Function::kMaximum,
                  kind == Reduction::kLastMin || kind == Reduction::kLastMax);
        out_.line("{} = {};\nposition = {};\n}}", total, value, place);
    }

    void write_own_steps(Shape indices) {
        constexpr i64 kChain = 256;  // a long sum goes a block at a time, so that it keeps its digits
        const bool in_blocks =
            reduce_.reduction == Reduction::kSum && type_ == "float" && !provably_at_most(depth_, kChain * team_);
        const std::string identity = out_.expression(identity_of(reduce_.reduction, reduce_.body.dtype()));
        const char* counter = GpuWriter::counter_type(depth_ + kChain * team_);
        const std::string depth = out_.size(depth_);
        out_.line("{} total = {};", type_, identity);
        if (has_position()) {
            out_.line("i64 position = -1;");
        }
        if (in_blocks) {
            out_.open(
                fmt::format("for ({} first = member; first < {}; first += {}) {{", counter, depth, kChain * team_));
            out_.line("const {} last = GPU_MIN(first + {}, {});\nfloat part = 0;", counter, kChain * team_, depth);
        }
        constexpr i64 kWholeWindow = 9;
        out_.line("#pragma unroll {}", provably_at_most(depth_, kWholeWindow * team_) ? kWholeWindow : 4);
        out_.open(fmt::format("for ({} step = {}; step < {}; step += {}) {{", counter, in_blocks ? "first" : "member",
                              in_blocks ? "last" : depth, team_));
        std::ranges::copy(delinearize(out_.name_index(kStepIndex, depth_, "step"), reduce_.extents),
                          std::back_inserter(indices));
        combine(in_blocks ? "part" : "total", out_.expression(substitute_indices(reduce_.body, indices)), "step");
        out_.close();
        if (in_blocks) {
            out_.line("total += part;");
            out_.close();
        }
    }

    /// Combines the members' totals in pairs. Neighbouring members are `stride` threads apart.
    void write_exchange(i64 stride) {
        out_.line("GPU_SHARED {} totals[{}];", type_, kThreads);
        if (has_position()) {
            out_.line("GPU_SHARED i64 positions[{}];", kThreads);
        }
        out_.line("for (i32 distance = {}; distance > 0; distance /= 2) {{", team_ / 2);
        // Those who write are the next round's idle members, so one barrier in each round is enough.
        out_.line("if (member >= distance && member < 2 * distance) {{\ntotals[thread_index()] = total;");
        if (has_position()) {
            out_.line("positions[thread_index()] = position;");
        }
        out_.line("}}\nsynchronize_block();\nif (member < distance) {{");
        out_.line("const i32 other = thread_index() + distance * {};", stride);
        combine("total", "totals[other]", "positions[other]");
        out_.line("}}\n}}");
    }

    const Node& node_;
    const Reduce& reduce_;
    std::string type_;
    Size depth_;
    bool along_memory_;
    i64 team_;
    GpuWriter out_;
};

struct RowFormulas {
    const char* name;
    const char* origin;
    std::string statistic;
    const char* value;  // of `distance`, which is an element less the origin
};

RowFormulas formulas_of(Normalization kind, const std::string& epsilon) {
    const std::string deviation = fmt::format("inverse_deviation(&row, origin, {})", epsilon);
    switch (kind) {
        case Normalization::kSoftmax:
            return {"softmax", "row_maximum(&row)", "1.0F / row_sum(&row, origin, kPowers)",
                    "exp_float(distance) * statistic"};
        case Normalization::kLogSoftmax:
            return {"log_softmax", "row_maximum(&row)", "log_float(row_sum(&row, origin, kPowers))",
                    "distance - statistic"};
        case Normalization::kStandardScore:
            return {"standard_score", "row_sum(&row, 0, kElements) / (float)row.columns", deviation,
                    "distance * statistic"};
        case Normalization::kRootMeanSquare: break;
    }
    return {"root_mean_square", "0", deviation, "distance * statistic"};
}

Launches emit_reduce(const Node& node) { return {ReductionWriter(node, *node.as<Reduce>()).write()}; }

Launches emit_value_range(const Node& node) {
    Value* source = node.as<ValueRange>()->source;
    const Shape at = indices_of(Shape{node.result()->dim(0), 2, ValueRange::kPiece});
    const Size position = at[0] * ValueRange::kPiece + at[2];
    const Expr element = load(source, delinearize(position, source->shape()));
    const Expr reach = select(holds(at[1]), element, -element);
    const Expr zero = literal(DType::kF32, 0);
    Reduce reduce;
    reduce.reduction = Reduction::kMax;
    reduce.extents = {ValueRange::kPiece};
    reduce.body = guard(holds(less(position, source->count())), select(less(zero, reach), reach, zero), zero);
    reduce.finish = accumulator(DType::kF32);
    return {ReductionWriter(node, reduce).write()};
}

Launches emit_normalize_rows(const Node& node) {
    constexpr i64 kOperationsPerElement = 16;
    const NormalizeRows& operation = *node.as<NormalizeRows>();
    const std::span<const Size> leading = std::span(node.result()->shape()).first(node.result()->rank() - 1);
    const Size rows = product(leading);
    const Size& columns = node.result()->dim(-1);
    const i64 team = team_size(rows, columns, true);
    const RowFormulas formulas =
        formulas_of(operation.kind, literal_text(DType::kF32, Scalar::of(static_cast<float>(operation.epsilon))));

    GpuWriter out(fmt::format("normalize.{}", formulas.name), kThreads, "normalize.h");
    out.line("GPU_SHARED float shared[{}];", kThreads);
    const Size row = share_out(out, rows, kThreads / team, fmt::format("thread_index() / {}", team));
    const std::string start = out.size(row * columns);
    const std::string width = out.size(columns);
    const std::string data = out.input(operation.input) + " + " + start;
    const bool centres = operation.kind == Normalization::kStandardScore;
    out.line("const Row row = {{{}, {}, {}, shared, {}}};", data, width, team,
             centres ? fmt::format("pivot_of({}, {})", data, width) : "0");
    out.line("const float origin = {};\nconst float statistic = {};", formulas.origin, formulas.statistic);
    out.line("if (wanted != element) {{\nreturn;\n}}\n#pragma unroll 4");
    out.open(fmt::format("for ({0} column = thread_index() % {1}; column < {2}; column += {1}) {{",
                         GpuWriter::counter_type(columns), team, width));
    Shape indices = delinearize(row, leading);
    indices.push_back(out.name_index(kColumnIndex, columns, "column"));
    out.line("const float distance = row.data[column] - row.pivot - origin;");
    out.store(node, operation.finish, indices, DType::kF32, formulas.value);
    out.close();
    return {out.finish(ceil_div(rows, kThreads / team),
                       node.result()->count() * (kOperationsPerElement + cost_of(operation.finish)))};
}

}  // namespace

Methods reductions_methods() {
    return {device_method("reduce", "reduce", emit_reduce),
            device_method("value_range", "value_range", emit_value_range),
            device_method("normalize.rows", "normalize_rows", emit_normalize_rows)};
}

}  // namespace ingot::gpu
