// The services that a schedule uses.
#include "runtime/core/instance.h"

namespace ingot::runtime {
namespace {

// Less work than this for each thread costs more to hand over than it saves.
constexpr i64 kOperationsPerThread = 16384;
constexpr i64 kLargestAllocation = i64{1} << 56;

// Reading the clock costs as much as a small layer, so a heartbeat does it only after some work, or some steps.
constexpr i64 kOperationsPerClock = 1 << 21;
constexpr i64 kOperationsPerStep = kOperationsPerClock / 128;

}  // namespace

Run::Run(ingot_instance& instance, const ingot_value* inputs, const RunSettings& settings, Status& status)
    : sizes(instance.sizes),
      values(instance.values),
      arena(instance.arena),
      state(instance.state),
      weights(instance.weights),
      instance_(instance),
      inputs_(inputs),
      settings_(settings),
      status_(status),
      arithmetic_(instance.denormals) {
    if (instance.process_id != os::process_id()) {
        start_threads(instance);  // if some do not start, the others do their share
    }
}

void* Run::input(i32 index) const {
    const ingot_tensor& tensor = inputs_[index].tensor;
    return tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : arena;
}

i64 Run::input_rank(i32 index) const { return inputs_[index].tensor.ndim; }

i64 Run::input_size(i32 index, i32 axis) const {
    const ingot_tensor& tensor = inputs_[index].tensor;
    return tensor.ndim + axis < 0 ? 1 : tensor.shape[tensor.ndim + axis];
}

void Run::set_output(i32 index, void* memory, List<i64> shape) {
    Output& output = instance_.outputs[index];
    output.memory = memory;
    output.rank = static_cast<i32>(shape.count);
    for (i64 axis = 0; axis < shape.count; ++axis) {
        output.shape[axis] = shape.items[axis];
    }
}

bool Run::count_bytes(i64 element_bytes, List<i64> shape, i64& bytes) {
    // A zero does not excuse the other sizes: kernels multiply them in any order.
    i64 bound = element_bytes;
    bytes = element_bytes;
    for (const i64 extent : shape) {
        if (extent < 0 || __builtin_mul_overflow(bound, extent > 0 ? extent : 1, &bound) ||
            bound > kLargestAllocation) {
            return status_.fail(INGOT_INVALID_INPUT)
                   << "these inputs lead to a tensor of shape " << shape << ", which cannot exist";
        }
        bytes *= extent;
    }
    return true;
}

bool Run::acquire_bytes(void*& memory, i64 bytes) {
    memory = instance_.heap.acquire(bytes);
    if (memory == nullptr) {
        return status_.fail(INGOT_OUT_OF_RESOURCES) << "out of memory: a tensor needs " << bytes << " bytes";
    }
    permit_access(memory, bytes);
    return true;
}

bool Run::acquire(void*& memory, i64 element_bytes, List<i64> shape) {
    i64 bytes = 0;
    return count_bytes(element_bytes, shape, bytes) && acquire_bytes(memory, bytes);
}

bool Run::acquire_output(i32 index, void*& memory, i64 element_bytes, List<i64> shape) {
    i64 bytes = 0;
    INGOT_TRY(count_bytes(element_bytes, shape, bytes))
    const ingot_tensor* offered = instance_.outputs[index].offered;
    if (offered == nullptr || bytes_of(*offered) != bytes) {
        return acquire_bytes(memory, bytes);
    }
    memory = static_cast<char*>(offered->data) + offered->byte_offset;
    return true;
}

bool Run::grow(void*& memory, i64 used_bytes, i64 element_bytes, List<i64> shape) {
    i64 bytes = 0;
    INGOT_TRY(count_bytes(element_bytes, shape, bytes))
    if (bytes > Heap::capacity_of(memory) && !Heap::extend(memory, bytes + used_bytes) &&
        !Heap::extend(memory, bytes)) {
        void* old = memory;
        INGOT_TRY(acquire_bytes(memory, bytes + used_bytes))
        __builtin_memcpy(memory, old, used_bytes);
        Heap::release(old);
    }
    permit_access(memory, bytes);
    return true;
}

void Run::release(void* memory) { Heap::release(memory); }

bool Run::reserve_scratch(i64 bytes) {
    if (bytes <= instance_.scratch_stride) {
        return true;
    }
    const i64 threads = instance_.pool.thread_count();
    const i64 stride = bytes < kLargestAllocation / threads ? aligned(2 * bytes) : 0;
    void* larger = stride > 0 ? allocate_block(instance_.allocator, stride * threads) : nullptr;
    if (larger == nullptr) {
        return status_.fail(INGOT_OUT_OF_RESOURCES) << "out of memory: each thread needs " << bytes << " bytes";
    }
    release_scratch(instance_);
    instance_.scratch = static_cast<char*>(larger);
    instance_.scratch_stride = stride;
    return true;
}

void Run::beat_if_due() {
    const ingot_heartbeat& heartbeat = settings_.heartbeat;
    const i64 now = os::now_ns();
    work_since_clock_ = 0;
    last_beat_ns_ = last_beat_ns_ != 0 ? last_beat_ns_ : now;
    if (now - last_beat_ns_ >= heartbeat.interval_ms * i64{1'000'000}) {
        const StandardArithmetic for_the_host;
        heartbeat.beat(heartbeat.context);
        last_beat_ns_ = os::now_ns();
    }
}

bool Run::copy(void* to, const void* from, i64 bytes) {
    if (bytes > 0 && to != from) {
        __builtin_memmove(to, from, bytes);
    }
    return true;
}

bool Run::goes_on(i64 operations) {
    if (settings_.heartbeat.beat != nullptr) {
        work_since_clock_ += kOperationsPerStep + operations;
        if (work_since_clock_ >= kOperationsPerClock) {
            beat_if_due();
        }
    }
    return settings_.cancel == nullptr || __atomic_load_n(settings_.cancel, __ATOMIC_RELAXED) == 0 ||
           status_.fail(INGOT_CANCELLED) << "the run was cancelled";
}

bool Run::launch(i32 layer, const Work& work, List<const void*> buffers, List<i64> size_arguments) {
    if (work.units <= 0) {
        return true;
    }
    INGOT_TRY(goes_on(work.operations) && reserve_scratch(work.scratch_bytes))
    for (i64 thread = 0; thread < instance_.pool.thread_count(); ++thread) {
        forbid_access(instance_.scratch + thread * instance_.scratch_stride, instance_.scratch_stride);
        permit_access(instance_.scratch + thread * instance_.scratch_stride, work.scratch_bytes);
    }
    const Program& program =
        gpu::kLinked && is_on_a_gpu(instance_) ? gpu::host_of(*instance_.program->gpu) : *instance_.program;
    const Layer& about = program.layers[layer];
    const Job job{.function = about.kernel->variants[instance_.variant],
                  .buffers = const_cast<void* const*>(buffers.items),
                  .sizes = size_arguments.items,
                  .scratch = instance_.scratch,
                  .scratch_stride = instance_.scratch_stride,
                  .units = work.units,
                  .features = instance_.features};
    i64 threads = instance_.pool.thread_count();
    threads = work.units < threads ? work.units : threads;
    threads = work.operations / kOperationsPerThread < threads ? work.operations / kOperationsPerThread : threads;

    const ingot_profiler& profiler = settings_.profiler;
    const i64 start = profiler.record != nullptr ? os::now_ns() : 0;
    if (const Fault* fault = instance_.pool.run(job, static_cast<i32>(threads))) {
        return refuse(about.name, fault->message, fault->shown);
    }
    if (profiler.record != nullptr) {
        const ingot_profile_event event{.layer = layer,
                                        .name = about.name,
                                        .kernel = about.kernel->name,
                                        .operations = work.operations,
                                        .start_ns = start,
                                        .end_ns = os::now_ns()};
        profiler.record(profiler.context, &event);
    }
    return true;
}

bool Run::refuse(const char* node, const char* message, List<i64> shown) {
    return refuse_input(status_, node, message, shown);
}

}  // namespace ingot::runtime
