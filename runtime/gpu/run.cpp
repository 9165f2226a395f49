// The services that a schedule uses on the device.
#include "runtime/core/values.h"
#include "runtime/gpu/session.h"

namespace ingot::gpu {

Run::Run(Session& session, runtime::Run& host, runtime::Status& status)
    : nothing(session.fault_record),
      places(session.places),
      values(session.values),
      session_(session),
      host_(host),
      status_(status) {
    host.gpu = this;
}

Buffer Run::place_of_input(i32 slot) const {
    return static_cast<size_t>(slot) < session_.program.host.model->input_count ? session_.inputs[slot] : Buffer{};
}

bool Run::load_input(i32 slot, Buffer to, i64 bytes) {
    const Buffer from = place_of_input(slot);
    return from.allocation != 0 ? copy(to, from, bytes) : upload(to, host_.input(slot), bytes);
}

bool Run::host_input(i32 slot, void*& memory) {
    const Buffer from = place_of_input(slot);
    if (from.allocation == 0) {
        memory = host_.input(slot);
        return true;
    }
    const i64 bytes = runtime::bytes_of(host_.inputs_[slot].tensor);
    return host_.acquire_bytes(memory, bytes) && download(memory, from, bytes);
}

bool Run::set_output(i32 slot, Buffer from, i64 element_bytes, List<i64> shape) {
    host_.set_output(slot, nullptr, shape);
    session_.outputs[slot].made = from;
    return host_.count_bytes(element_bytes, shape, session_.outputs[slot].bytes);
}

bool Run::acquire(Buffer& buffer, i64 element_bytes, List<i64> shape) {
    i64 bytes = 0;
    return host_.count_bytes(element_bytes, shape, bytes) && session_.pool.acquire(bytes, false, buffer, status_);
}

bool Run::grow(Buffer& buffer, i64 used_bytes, i64 element_bytes, List<i64> shape) {
    i64 bytes = 0;
    INGOT_TRY(host_.count_bytes(element_bytes, shape, bytes))
    if (bytes > session_.pool.capacity_of(buffer)) {
        const Buffer old = buffer;
        INGOT_TRY(session_.pool.acquire(bytes + used_bytes, false, buffer, status_) && copy(buffer, old, used_bytes))
        release(old);
    }
    return true;
}

void Run::release(Buffer buffer) { session_.pool.release(buffer); }

bool Run::upload(Buffer to, const void* from, i64 bytes) {
    return bytes <= 0 || session_.device.upload(to, from, bytes);
}

bool Run::download(void* to, Buffer from, i64 bytes) {
    return session_.check_faults() && (bytes <= 0 || session_.device.download(to, from, bytes));
}

bool Run::copy(Buffer to, Buffer from, i64 bytes) { return bytes <= 0 || session_.device.copy(to, from, bytes); }

bool Run::clear(Buffer to, i64 bytes) { return bytes <= 0 || session_.device.clear(to, bytes); }

bool Run::launch(i32 layer, i32 kernel, const Grid& grid, i64 operations, List<Buffer> buffers, List<i64> sizes) {
    constexpr i64 kLongestFirstAxis = __INT32_MAX__;
    constexpr i64 kLongestOtherAxis = 65535;
    if (grid.x <= 0 || grid.y <= 0 || grid.z <= 0) {
        return true;
    }
    INGOT_TRY(host_.goes_on(operations))
    const Kernel& code = session_.program.kernels.items[kernel];
    const runtime::Layer& about = session_.program.host.layers[layer];
    if (grid.x > kLongestFirstAxis || grid.y > kLongestOtherAxis || grid.z > kLongestOtherAxis) {
        return host_.refuse(about.name, "these inputs need {} by {} by {} blocks, too many for a GPU; use the CPU",
                            runtime::Sizes({grid.x, grid.y, grid.z}));
    }
    if (buffers.count + sizes.count >= kMostArguments) {
        return status_.fail(INGOT_UNSUPPORTED) << code.entry << " has too many arguments for a GPU; use the CPU";
    }
    Buffer all[kMostArguments];
    i64 count = 0;
    if (code.raises) {
        all[count++] = session_.fault_record;
        session_.may_have_faulted = true;
    }
    for (const Buffer& buffer : buffers) {
        all[count++] = buffer;
    }
    const Launch launch{.function = session_.functions[kernel],
                        .threads = code.threads,
                        .grid = grid,
                        .buffers = {all, count},
                        .sizes = sizes};
    Device& device = session_.device;
    const ingot_profiler& profiler = host_.settings_.profiler;
    if (profiler.record == nullptr) {
        return device.launch(launch);
    }
    INGOT_TRY(device.finish())
    ingot_profile_event event{.layer = layer,
                              .name = about.name,
                              .kernel = about.kernel != nullptr ? about.kernel->name : code.entry,
                              .operations = operations,
                              .start_ns = os::now_ns()};
    INGOT_TRY(device.launch(launch) && device.finish())
    event.end_ns = os::now_ns();
    profiler.record(profiler.context, &event);
    return true;
}

bool Run::replay(i32 number, bool (*steps)(runtime::Run& run)) {
    constexpr i64 kOperationsPerReplay = i64{1} << 30;  // it may be a whole model
    INGOT_TRY(host_.goes_on(kOperationsPerReplay))
    if (host_.settings_.profiler.record != nullptr) {
        return steps(host_);
    }
    Replay& replay = session_.replays[number];
    Device& device = session_.device;
    const bool may_have_faulted = session_.may_have_faulted;
    if (replay.graph == nullptr && device.begin_graph()) {
        // If no graph comes of it the steps are done directly, and a real error comes again there.
        session_.may_have_faulted = false;
        const bool recorded = steps(host_);
        replay = {.graph = device.end_graph(), .raises = session_.may_have_faulted};
        if (!recorded && replay.graph != nullptr) {
            device.drop_graph(replay.graph);
            replay.graph = nullptr;
        }
        status_.fail(INGOT_OK);
    }
    session_.may_have_faulted = may_have_faulted || replay.raises;
    return replay.graph != nullptr ? device.launch_graph(replay.graph) : steps(host_);
}

bool Run::check_tensor(const char* role, const ingot_port& port, const ingot_tensor& tensor, Buffer& place) {
    place = {};
    if (!is_on_a_gpu(tensor)) {
        return runtime::check_tensor(role, port, tensor, status_);
    }
    INGOT_TRY(check_device(role, port, tensor) && runtime::check_tensor(role, port, as_if_on_host(tensor), status_))
    const i64 bytes = runtime::bytes_of(tensor);
    if (bytes == 0) {
        place = nothing;
        return true;
    }
    place = {.allocation = reinterpret_cast<u64>(tensor.data), .offset = static_cast<i64>(tensor.byte_offset)};
    return session_.device.holds(place, bytes) || status_.fail(INGOT_INVALID_INPUT)
                                                      << role << " '" << port.name << "' does not lie in memory that "
                                                      << session_.info.id << " has in the instance's context";
}

bool Run::check_device(const char* role, const ingot_port& port, const ingot_tensor& tensor) {
    const ingot_device_info& info = session_.info;
    if (tensor.device.type != info.device.type || tensor.device.id != info.device.id) {
        return status_.fail(INGOT_INVALID_INPUT)
               << role << " '" << port.name << "' is on device " << i64{tensor.device.id} << " of type "
               << i64{tensor.device.type} << ", but must be on " << info.id << " or in host memory";
    }
    return session_.follow_caller();
}

}  // namespace ingot::gpu
