#include "ir/operations/normalization.h"

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {
namespace {

struct RowKernel {
    const char* name;
    i64 operations;  // for each element
    bool takes_epsilon;
};

RowKernel row_kernel(Normalization kind) {
    switch (kind) {
        case Normalization::kSoftmax: return {.name = "softmax", .operations = 24, .takes_epsilon = false};
        case Normalization::kLogSoftmax: return {.name = "log_softmax", .operations = 24, .takes_epsilon = false};
        case Normalization::kStandardScore: return {.name = "standard_score", .operations = 12, .takes_epsilon = true};
        case Normalization::kRootMeanSquare: break;
    }
    return {.name = "root_mean_square", .operations = 8, .takes_epsilon = true};
}

Launches emit_normalize_rows(const Node& node, Tuning /*tuning*/) {
    const NormalizeRows& rows = *node.as<NormalizeRows>();
    const Shape& shape = node.result()->shape();
    const RowKernel kernel = row_kernel(rows.kind);
    CpuWriter out(fmt::format("normalize.{}", kernel.name), Tuning::kTuned, "general/normalize.h");
    const std::string input = out.input(rows.input);
    const std::string output = out.output(node.result());
    const std::string epsilon = kernel.takes_epsilon ? out.expression(literal(DType::kF32, rows.epsilon)) + ", " : "";
    out.epilogue("finish", rows.finish, shape);
    out.open("for (i64 row = begin; row < end; ++row) {");
    out.line("{}_row({}, {}, {}, row, {}finish);", kernel.name, input, output, out.size(shape.back()), epsilon);
    out.close();
    return {out.finish({.units = product(std::span(shape).first(shape.size() - 1)),
                        .operations = node.result()->count() * (kernel.operations + cost_of(rows.finish))})};
}

}  // namespace

Methods normalize_methods() { return {plain_method("normalize.rows", "normalize_rows", emit_normalize_rows)}; }

}  // namespace ingot::cpu
