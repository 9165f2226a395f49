#include "codegen/gpu/device_schedule.h"

#include <algorithm>

#include "codegen/gpu/emitters.h"

namespace ingot {
namespace {

constexpr i64 kAlignment = 64;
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

std::string DeviceSchedule::address_in(Extents& extents, i64 offset, i64 bytes, i64 host_offset) {
    const Extent added{.place = length(weight_extents_) + length(arena_extents_), .host_offset = host_offset};
    return fmt::format("run.gpu->places[{}]", extents.try_emplace({offset, bytes}, added).first->second.place);
}

std::string DeviceSchedule::weights(i64 host_offset, i64 bytes) {
    const auto [entry, added] = weight_offsets_.try_emplace({host_offset, bytes}, weight_bytes_);
    weight_bytes_ += added ? round_up(bytes, kAlignment).value() : 0;
    return address_in(weight_extents_, entry->second, bytes, host_offset);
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
    std::string scratch;
    if (const std::optional<i64> words = work.scratch_words.constant()) {
        scratch = arena(scratch_offset_, *words * kWordBytes);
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
    const auto rows_of = [](const Extents& extents) {
        std::vector<std::string> rows;
        for (const auto& [range, extent] : extents) {
            rows.push_back(
                fmt::format("{{{}, {}, {}, {}}}", extent.place, range.first, range.second, extent.host_offset));
        }
        return rows;
    };
    const std::string kernels = write_table(out, "Kernel", "kGpuKernels", kernel_rows_);
    const std::string faults = write_table(out, "FaultText", "kGpuFaults", fault_rows_);
    const std::string weights = write_table(out, "Extent", "kGpuWeights", rows_of(weight_extents_));
    const std::string arena = write_table(out, "Extent", "kGpuArena", rows_of(arena_extents_));
    out.line("constexpr gpu::Program kGpuProgram = {{\n.host = {},", host);
    out.line(".ptx = {},\n.opencl = {},\n.least_capability = {},", source.ptx_symbol(), source.opencl_symbol(),
             source.options.least_capability());
    out.line(".kernels = {},\n.faults = {},\n.weights = {},\n.arena = {},", kernels, faults, weights, arena);
    out.line(".value_count = {},\n.replay_count = {},\n}};", variable_count_, replay_count_);
}

}  // namespace ingot
