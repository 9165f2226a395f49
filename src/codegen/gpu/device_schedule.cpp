#include "codegen/gpu/device_schedule.h"

#include <algorithm>

#include "codegen/gpu/emitters.h"

namespace ingot {
namespace {

constexpr i64 kAlignment = 64;  // the same as in the library, so that neighbours there go up in one copy
constexpr i64 kWordBytes = 4;

/// Defines an array, and returns what makes a `List` of it.
std::string write_table(CodeWriter& out, const char* type, const char* name, const std::vector<std::string>& rows) {
    if (rows.empty()) {
        return "{}";
    }
    out.line("constexpr gpu::{} {}[] = {{\n{},\n}};", type, name, join(rows, ",\n"));
    return name;
}

}  // namespace

std::string GpuKernels::add(const GpuLaunch& launch) {
    const auto [entry, added] =
        entries_.try_emplace({launch.threads, launch.definition}, fmt::format("kernel_{}", entries_.size()));
    if (added) {
        headers_.insert(launch.headers.begin(), launch.headers.end());
        definitions_.line("\n// {}\nGPU_RESIDENT_KERNEL({}, {}) {}{}", launch.kernel_name, launch.threads,
                          launch.needs_all_registers ? 1 : gpu::kResidentThreads / launch.threads, entry->second,
                          launch.definition);
    }
    return entry->second;
}

std::string GpuKernels::source(Precision precision) const {
    std::string text;
    if (precision != Precision::kFloat32) {
        text = precision == Precision::kFloat16 ? "#define GPU_F16\n" : "#define GPU_TF32\n";
    }
    for (const std::string& header : headers_) {
        text += fmt::format("#include \"kernels/gpu/{}\"\n", header);
    }
    return text + definitions_.text();
}

std::string DeviceSchedule::weights(i64 host_offset, i64 bytes) {
    const auto [entry, added] = weight_offsets_.try_emplace({host_offset, bytes}, weight_bytes_);
    if (added && bytes > 0) {
        const i64 padded = round_up(bytes, kAlignment).value();
        if (pieces_.empty() || pieces_.back().host_offset + pieces_.back().bytes != host_offset) {
            pieces_.push_back({.host_offset = host_offset, .device_offset = weight_bytes_, .bytes = 0});
        }
        pieces_.back().bytes += padded;
        weight_bytes_ += padded;
    }
    return fmt::format("run.gpu->weights + {}", entry->second);
}

std::string DeviceSchedule::replay(const std::string& function) {
    return fmt::format("INGOT_TRY(run.gpu->replay({}, {}))", replay_count_++, function);
}

bool DeviceSchedule::is_fixed(const GpuWork& work) {
    return work.scratch_words.is_constant() && std::ranges::all_of(work.launches, [](const GpuLaunch& launch) {
               return launch.blocks.is_constant() && launch.sizes.empty() && launch.narrowed.empty();
           });
}

void DeviceSchedule::write(const Node& node, const GpuWork& work, const ScheduleText& text) {
    std::string scratch = fmt::format("run.gpu->arena + {}", scratch_offset_);
    if (const std::optional<i64> words = work.scratch_words.constant()) {
        arena_bytes_ = std::max(arena_bytes_, scratch_offset_ + (*words * kWordBytes));
    } else {
        scratch = new_variable();
        text.write(fmt::format("INGOT_TRY(run.gpu->acquire({}, {}, Sizes({{{}}})))", scratch, kWordBytes,
                               text.size(work.scratch_words)));
    }
    for (const GpuLaunch& launch : work.launches) {
        if (launch.blocks != 0) {
            write_launch(node, launch, scratch, text);
        }
    }
    if (!work.scratch_words.is_constant()) {
        text.write(fmt::format("run.gpu->release({});", scratch));
    }
}

void DeviceSchedule::write_launch(const Node& node, const GpuLaunch& launch, const std::string& scratch,
                                  const ScheduleText& text) {
    for (const Size& size : launch.narrowed) {
        text.write(fmt::format(
            "INGOT_TRY({0} <= {1} || run.refuse({2}, \"a size of {{}} is too large for a GPU; run it on the CPU\", "
            "Sizes({{{0}}})))",
            text.size(size), kLargestNarrowedSize, string_literal(node.name)));
    }
    const std::string row =
        fmt::format("{{{}, {}, {}}}", string_literal(kernels_.add(launch)), launch.threads, !launch.faults.empty());
    const auto kernel = std::ranges::find(kernel_rows_, row) - kernel_rows_.begin();
    if (kernel == length(kernel_rows_)) {
        kernel_rows_.push_back(row);
    }
    Shape sizes = launch.sizes;
    if (!launch.faults.empty()) {
        sizes.emplace_back(length(fault_rows_) + 1);
    }
    for (const std::string& message : launch.faults) {
        fault_rows_.push_back(fmt::format("{{{}, {}}}", string_literal(node.name), string_literal(message)));
    }
    const std::string buffers =
        join(launch.buffers, ", ", [&](Value* value) { return value != nullptr ? text.address(value) : scratch; });
    const std::vector<std::string> arguments{
        std::to_string(text.add_layer(node, launch.kernel_name, launch.operations)),
        std::to_string(kernel),
        "{" + text.size(launch.blocks) + "}",
        text.size(launch.operations),
        "gpu::Buffers({" + buffers + "})",
        sizes.empty() ? "{}" : "Sizes({" + join(sizes, ", ", std::cref(text.size)) + "})"};
    text.write(fmt::format("INGOT_TRY(run.gpu->launch({}))", join(arguments)));
}

void DeviceSchedule::write_program(CodeWriter& out, const std::string& host, const GpuSource& source) const {
    std::vector<std::string> piece_rows;
    for (const WeightPiece& piece : pieces_) {
        piece_rows.push_back(fmt::format("{{{}, {}, {}}}", piece.host_offset, piece.device_offset, piece.bytes));
    }
    const std::string kernels = write_table(out, "Kernel", "kGpuKernels", kernel_rows_);
    const std::string faults = write_table(out, "FaultText", "kGpuFaults", fault_rows_);
    const std::string pieces = write_table(out, "WeightPiece", "kGpuWeights", piece_rows);
    out.line("constexpr gpu::Program kGpuProgram = {{\n.host = {},", host);
    out.line(".ptx = {},\n.opencl = {},\n.least_capability = {},", source.ptx_symbol(), source.opencl_symbol(),
             source.options.least_capability());
    out.line(".kernels = {},\n.faults = {},\n.weights = {},", kernels, faults, pieces);
    out.line(".arena_bytes = {},\n.value_count = {},\n.replay_count = {},\n}};", arena_bytes_, variable_count_,
             replay_count_);
}

}  // namespace ingot
