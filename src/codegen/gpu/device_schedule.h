// The device's side of a schedule. schedule.cpp keeps the order, the sizes and the control flow, which are the host's.
#pragma once

#include <map>

#include "codegen/gpu/gpu_writer.h"
#include "codegen/schedule.h"
#include "ir/transfer.h"
#include "support/gpu_options.h"

namespace ingot {

/// The kernels of all the models in a library, each once.
class GpuKernels {
public:
    /// Returns the name of the kernel's entry.
    std::string add(const GpuLaunch& launch);
    /// See `GpuSource`.
    std::string source(Precision precision) const;

private:
    std::set<std::string> headers_{"portable.h"};
    std::map<std::pair<i64, std::string>, std::string> entries_;
    CodeWriter definitions_;
};

/// What the device's side needs from the writer of the schedule. Printing a size may add statements.
struct ScheduleText {
    std::function<std::string(const Size&)> size;
    std::function<std::string(Value*)> address;
    std::function<void(const std::string&)> write;
    /// Returns the layer's number.
    std::function<i64(const Node&, const std::string& kernel_name, const Size& operations)> add_layer;
};

class DeviceSchedule {
public:
    DeviceSchedule(const Placement& placement, GpuKernels& kernels) : placement_(placement), kernels_(kernels) {}

    const Placement& placement() const { return placement_; }
    /// Must come before anything is written.
    void reserve_arena(i64 bytes) { arena_bytes_ = scratch_offset_ = bytes; }

    /// The address on the device of some bytes of the library's weights.
    std::string weights(i64 host_offset, i64 bytes);
    std::string arena(i64 offset, i64 bytes) { return address_in(arena_extents_, offset, bytes, 0); }
    /// A variable for the address of a value of run-time size.
    std::string new_variable() { return fmt::format("run.gpu->values[{}]", variable_count_++); }
    /// Returns the statement that runs `function`, which writes only fixed work, as a recording.
    std::string replay(const std::string& function);

    /// Whether the work is the same in every run, provided that its buffers are.
    static bool is_fixed(const GpuWork& work);
    void write(const Node& node, const GpuWork& work, const ScheduleText& text);

    /// Defines `kGpuProgram`, whose host's share is the C++ expression `host`.
    void write_program(CodeWriter& out, const std::string& host, const GpuSource& source) const;

    i64 arena_bytes() const { return arena_bytes_; }
    i64 weight_bytes() const { return weight_bytes_; }
    i64 replay_count() const { return replay_count_; }

private:
    struct Extent {
        i64 place;
        i64 host_offset = 0;
    };
    using Extents = std::map<std::pair<i64, i64>, Extent>;  // by offset and bytes

    std::string address_in(Extents& extents, i64 offset, i64 bytes, i64 host_offset);
    void write_launch(const Node& node, const GpuLaunch& launch, const std::string& scratch, const ScheduleText& text);

    const Placement& placement_;
    GpuKernels& kernels_;
    std::vector<std::string> kernel_rows_;  // of the program's tables
    std::vector<std::string> fault_rows_;
    Extents weight_extents_;
    Extents arena_extents_;
    std::map<std::pair<i64, i64>, i64> weight_offsets_;
    i64 weight_bytes_ = 0;
    i64 scratch_offset_ = 0;
    i64 arena_bytes_ = 0;
    i64 variable_count_ = 0;
    i64 replay_count_ = 0;
};

}  // namespace ingot
