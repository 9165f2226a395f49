#include "runtime/gpu/session.h"

#include "runtime/core/instance.h"

namespace ingot::gpu {

using runtime::InPlace;
using runtime::Status;

Session::Session(const Program& compiled, const ingot_allocator& allocator, Survey& survey,
                 const ingot_device_info& chosen)
    : program(compiled),
      info(chosen),
      backend(chosen.device.type == INGOT_CUDA ? kCuda : kOpenCl),
      records_(allocator),
      device(make_device(survey)) {}

Device& Session::make_device(Survey& survey) {
    if (backend == kCuda) {
        return *new (InPlace{&devices_}) cuda::CudaDevice(survey.cuda_driver(), info);
    }
    return *new (InPlace{&devices_}) opencl::OpenClDevice(survey.opencl_driver(), info);
}

template <class T>
bool Session::make_array(T*& array, i64 count) {
    const i64 bytes = count * i64{sizeof(T)};  // NOLINT(bugprone-sizeof-expression)
    void* memory = records_.acquire(bytes);
    INGOT_TRY(memory != nullptr || status_->fail(INGOT_OUT_OF_RESOURCES) << "out of memory on the host")
    runtime::permit_access(memory, bytes);
    array = static_cast<T*>(__builtin_memset(memory, 0, bytes));
    return true;
}

bool Session::make_arrays() {
    const auto input_count = static_cast<i64>(program.host.model->input_count);
    const auto output_count = static_cast<i64>(program.host.model->output_count);
    const i64 place_count = program.weights.count + program.arena.count;
    return make_array(places, place_count) && make_array(reserved_, place_count + 1) &&
           make_array(functions, program.kernels.count) && make_array(replays, program.replay_count) &&
           make_array(values, program.value_count) && make_array(inputs, input_count) &&
           make_array(outputs, runtime::kPartCount * output_count) && make_array(stand_ins, input_count + output_count);
}

bool Session::load_kernels() {
    INGOT_TRY(program.kernels.count == 0 || device.load(program))
    for (i64 index = 0; index < program.kernels.count; ++index) {
        const Kernel& kernel = program.kernels.items[index];
        INGOT_TRY(device.find_kernel(kernel, functions[index]))
    }
    return true;
}

bool Session::reserve(Buffer& buffer, i64 bytes) {
    bytes = (bytes + 2 * kBufferAlignment - 1) & -kBufferAlignment;
    INGOT_TRY(device.allocate(bytes, buffer.allocation))
    reserved_[reserved_count_++] = buffer.allocation;
    return device.clear(buffer, bytes);
}

// One allocation may be limited to a quarter of the memory. An extent lies whole in one, so these may overlap.
bool Session::reserve_all(List<Extent> extents) {
    const i64 room = device.largest_allocation() - (2 * kBufferAlignment);
    for (const Extent* first = extents.begin(); first != extents.end();) {
        const i64 start = first->offset & -kBufferAlignment;
        const auto reach = [&](const Extent* extent) { return extent->offset + extent->bytes - start; };
        i64 bytes = reach(first);
        const Extent* last = first + 1;
        for (; last != extents.end() && reach(last) <= room; ++last) {
            bytes = reach(last) > bytes ? reach(last) : bytes;
        }
        Buffer buffer;
        INGOT_TRY(reserve(buffer, bytes))
        for (; first != last; ++first) {
            places[first->place] = buffer + (first->offset - start);
        }
    }
    return true;
}

bool Session::upload_weights(const char* host_weights) {
    for (const Extent& weight : program.weights) {
        INGOT_TRY(weight.bytes == 0 ||
                  device.upload(places[weight.place], host_weights + weight.host_offset, weight.bytes))
    }
    return true;
}

bool Session::open(const char* host_weights, const ingot_stream* stream, Status& status) {
    status_ = &status;
    device.report_to(status);
    has_default_stream = stream != nullptr;
    default_stream = stream != nullptr ? *stream : ingot_stream{};
    INGOT_TRY(make_arrays() && device.open(stream) && device.enter())
    is_open_ = true;
    const bool ready = reserve_all(program.arena) && reserve_all(program.weights) &&
                       reserve(fault_record, sizeof(FaultRecord)) && upload_weights(host_weights) && load_kernels() &&
                       device.finish();
    device.leave();
    return ready;
}

void Session::close() {
    if (process_id != os::process_id()) {
        return;  // what the driver holds is the parent's
    }
    Status unseen(nullptr);
    device.report_to(unseen);
    if (is_open_ && device.enter()) {
        device.finish();
        for (const Replay& replay : List<Replay>(replays, program.replay_count)) {
            if (replay.graph != nullptr) {
                device.drop_graph(replay.graph);
            }
        }
        for (void* function : List<void*>(functions, program.kernels.count)) {
            if (function != nullptr) {
                device.drop_kernel(function);
            }
        }
        pool.close();
        for (const u64 allocation : List<u64>(reserved_, reserved_count_)) {
            device.free(allocation);
        }
        device.leave();
    }
    device.close();
}

bool Session::begin(const ingot_stream* stream, Status& status) {
    if (process_id != os::process_id()) {
        return status.fail(INGOT_DEVICE_FAILED)
               << info.id << " cannot be used in the child of a fork; start the process afresh, or use the CPU";
    }
    status_ = &status;
    device.report_to(status);
    stream_ = stream == nullptr && has_default_stream ? &default_stream : stream;
    has_followed_ = false;
    return device.enter();
}

bool Session::follow_caller() { return has_followed_ = has_followed_ || device.follow(stream_); }

bool Session::check_faults() {
    if (!may_have_faulted) {
        return true;
    }
    FaultRecord fault{};
    INGOT_TRY(device.download(&fault, fault_record, sizeof(fault)))
    if (fault.message == 0) {
        may_have_faulted = false;
        return true;
    }
    if (fault.message < 0 || fault.message > program.faults.count) {
        return status_->fail(INGOT_DEVICE_FAILED) << info.id << " failed: its memory has been overwritten";
    }
    const FaultText& text = program.faults.items[fault.message - 1];
    return runtime::refuse_input(*status_, text.node, text.message, fault.shown);
}

bool Session::end(bool succeeded) {
    const bool is_in_stream = has_followed_ && stream_ != nullptr;
    succeeded = succeeded && check_faults() && (is_in_stream ? device.lead(*stream_) : device.finish());
    if (!succeeded) {
        // The caller may free its tensors at once, and the next call must not meet this one's fault.
        Status unseen(nullptr);
        device.report_to(unseen);
        may_have_faulted = may_have_faulted && !device.clear(fault_record, sizeof(FaultRecord));
        device.finish();
    }
    pool.end_call();
    device.leave();
    return succeeded;
}

}  // namespace ingot::gpu
