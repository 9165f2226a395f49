
#include <array>

#include "ir/operations/numeric.h"
#include "kernels/general/fourier.h"
#include "kernels/general/random.h"

#include "backends/cpu/cpu_writer.h"
#include "ir/operations/quantized.h"

namespace ingot::cpu {
namespace {

Launches emit_cumulative(const Node& node, Tuning tuning) {
    constexpr i64 kColumnsPerUnit = 256;
    constexpr std::array kTotals = {"RunningSum", "RunningProduct", "RunningLogSumExp"};
    const Cumulative& cumulative = *node.as<Cumulative>();
    Value* source = cumulative.source;
    CpuWriter out("cumulative.general", tuning, "general/cumulative.h");
    const std::string from = out.input(source);
    const std::string to = out.output(node.result());
    out.line("accumulate<{}, {}, {}, {}>({}, {}, {}, begin, end);",
             kTotals.at(static_cast<std::size_t>(cumulative.total)), cumulative.reverse, cumulative.exclusive,
             kColumnsPerUnit, from, to, out.sizes({source->dim(1), source->dim(2)}));
    return {out.finish(
        {.units = source->dim(0) * ceil_div(source->dim(2), kColumnsPerUnit), .operations = source->count()})};
}

Launches emit_determinant(const Node& node, Tuning /*tuning*/) {
    Value* matrices = node.as<Determinant>()->matrices;
    const Size& order = matrices->dim(-1);
    CpuWriter out("determinant.general", Tuning::kGeneral, "general/determinant.h");
    out.call("determinants", {out.input(matrices), out.output(node.result()), out.size(order),
                              "static_cast<double*>(task.scratch), begin, end"});
    return {out.finish({.units = node.result()->count(),
                        .operations = matrices->count() * order,
                        .scratch_bytes = order * order * byte_width(DType::kF64)})};
}

Launches emit_fourier(const Node& node, Tuning /*tuning*/) {
    constexpr i64 kTypicalOperationsPerNumber = 32;
    const Fourier& fourier = *node.as<Fourier>();
    const Size& length = fourier.signals->dim(-2);
    const Size count = product(std::span(fourier.signals->shape()).first(fourier.signals->rank() - 2));
    const Size together =
        select(both(less(1, count), at_most(length, host::kLongestSharedSignal)), host::kSignalsTogether, 1);
    CpuWriter out("fourier.general", Tuning::kTuned, "general/fourier.h");
    out.link("general/fourier.cpp");
    out.line("fourier(FourierProblem<{}>{}, task, begin, end);", fourier.signals->dtype(),
             out.fields({{"signals", out.input(fourier.signals)},
                         {"spectra", out.output(node.result())},
                         {"count", count},
                         {"length", length},
                         {"parts", fourier.signals->dim(-1)},
                         {"bins", node.result()->dim(-2)},
                         {"together", together},
                         {"inverse", fourier.inverse ? "true" : "false"}}));
    const Size padded = length.is_constant() ? host::passes_length(length.value()) : length * 3;
    return {out.finish({.units = ceil_div(count, together),
                        .operations = count * length * kTypicalOperationsPerNumber,
                        .scratch_bytes = host::fourier_scratch_bytes(padded, together)})};
}

Launches emit_uniform(const Node& node, Tuning /*tuning*/) {
    const Uniform& uniform = *node.as<Uniform>();
    const Size count = node.result()->count();
    CpuWriter out("uniform.general", Tuning::kGeneral, "general/random.h");
    out.line("auto& stream = *static_cast<RandomStream*>(task.buffers[1]);");
    out.lines(uniform.seed ? fmt::format("stream.start_once({}U);", *uniform.seed) : "stream.stir(task.noise);");
    out.call("stream.fill_uniform", {out.output(node.result()), out.size(count)});
    Launch launch = out.finish({.units = 1, .operations = count});
    // By name, because the importer may make several nodes of one in the file.
    launch.state = {.name = uniform.seed ? fmt::format("random {} {}", *uniform.seed, node.name) : "random",
                    .bytes = sizeof(INGOT_ISA::RandomStream)};
    return {launch};
}

Launches emit_value_range(const Node& node, Tuning tuning) {
    Value* source = node.as<ValueRange>()->source;
    CpuWriter out("value_range", tuning, "general/value_range.h");
    out.call("value_range", {"begin, end", out.input(source), out.sizes({source->count(), ValueRange::kPiece}),
                             out.output(node.result())});
    return {out.finish({.units = node.result()->dim(0), .operations = source->count() * 2})};
}

}  // namespace

Methods numeric_methods() {
    return {plain_method("cumulative.general", "cumulative", emit_cumulative),
            plain_method("determinant.general", "determinant", emit_determinant),
            plain_method("fourier.general", "fourier", emit_fourier),
            plain_method("uniform.general", "uniform", emit_uniform),
            plain_method("value_range", "value_range", emit_value_range)};
}

}  // namespace ingot::cpu
