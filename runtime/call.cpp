// One call of `run`: checking the caller's tensors, running the schedule, and handing over the outputs.
#include "runtime/instance.h"

namespace ingot::runtime {
namespace {

constexpr i64 kLargestExtent = i64{1} << 48;  // the compiler's sizes assume it

/// Checks one of the caller's tensors, and names it in the error.
class TensorCheck {
public:
    TensorCheck(const char* role, const ingot_port& port, Status& status) : role_(role), port_(port), status_(status) {}

    /// A size of -1 in `wanted` admits any.
    bool accepts(const ingot_tensor& tensor, const i64* wanted) {
        const ingot_dtype dtype = tensor.dtype;
        if (dtype.code != port_.dtype.code || dtype.bits != port_.dtype.bits || dtype.lanes != 1) {
            return fail() << " must be " << port_.dtype << ", not " << dtype;
        }
        if (tensor.device.type != 0 && tensor.device.type != INGOT_CPU) {
            return fail() << " is on a device of type " << i64{tensor.device.type} << ", but must be in host memory";
        }
        return has_shape(tensor, wanted) && has_usable_memory(tensor);
    }

    TextWriter fail() { return status_.fail(INGOT_INVALID_INPUT) << role_ << " '" << port_.name << "'"; }

private:
    bool has_shape(const ingot_tensor& tensor, const i64* wanted) {
        const List<i64> expected(wanted, port_.ndim);
        if (tensor.ndim != port_.ndim) {
            return fail() << " must have " << expected.count << " axes, shape " << expected << ", not "
                          << i64{tensor.ndim};
        }
        if (tensor.ndim > 0 && tensor.shape == nullptr) {
            return fail() << " has a NULL shape";
        }
        i64 bound = 1;
        for (i64 axis = 0; axis < tensor.ndim; ++axis) {
            const i64 extent = tensor.shape[axis];
            if (extent < 0 || __builtin_mul_overflow(bound, extent > 0 ? extent : 1, &bound) ||
                bound > kLargestExtent) {
                return fail() << " has the impossible size " << extent << " on axis " << axis;
            }
            if (wanted[axis] >= 0 && extent != wanted[axis]) {
                return fail() << " must have shape " << expected << ", not " << List<i64>(tensor.shape, tensor.ndim)
                              << ": axis " << axis << " differs";
            }
        }
        return true;
    }

    bool has_usable_memory(const ingot_tensor& tensor) {
        i64 count = 1;
        bool compact = true;
        for (i32 axis = tensor.ndim - 1; axis >= 0; --axis) {
            compact =
                compact && (tensor.strides == nullptr || tensor.shape[axis] == 1 || tensor.strides[axis] == count);
            count *= tensor.shape[axis];
        }
        if (count == 0) {
            return true;
        }
        if (tensor.data == nullptr) {
            return fail() << " has NULL data";
        }
        if ((reinterpret_cast<u64>(tensor.data) + tensor.byte_offset) % ((tensor.dtype.bits + 7) / 8) != 0) {
            return fail() << " is not aligned to its element type";
        }
        return compact || fail() << " has strides that are not compact; copy it into row-major order";
    }

    const char* role_;
    const ingot_port& port_;
    Status& status_;
};

i64 bytes_of(const ingot_tensor& tensor) {
    i64 bits = tensor.dtype.bits;
    for (i32 axis = 0; axis < tensor.ndim; ++axis) {
        bits *= tensor.shape[axis];
    }
    return (bits + 7) / 8;
}

/// Holds an instance for the length of a call.
class Call {
public:
    Call(const Program& program, ingot_instance* instance, ingot_error* error)
        : model_(*program.model), status_(error) {
        if (instance == nullptr) {
            status_.fail(INGOT_INVALID_ARGUMENT) << "the instance is NULL";
        } else if (instance->program != &program) {
            status_.fail(INGOT_INVALID_ARGUMENT) << "the instance belongs to another model than " << model_.name;
        } else if (__atomic_exchange_n(&instance->busy, true, __ATOMIC_ACQUIRE)) {
            status_.fail(INGOT_BUSY) << "the instance is running another call; create one for each thread";
        } else {
            instance_ = instance;
        }
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
        if (instance_ != nullptr) {
            __atomic_store_n(&instance_->busy, false, __ATOMIC_RELEASE);
        }
    }

    bool is_open() const { return instance_ != nullptr; }
    i32 code() const { return status_.code(); }

    bool has_count(const char* role, const void* array, size_t count, size_t wanted) {
        if (count != wanted) {
            return status_.fail(INGOT_INVALID_INPUT) << "the model has " << static_cast<i64>(wanted) << " " << role
                                                     << ", but " << static_cast<i64>(count) << " were given";
        }
        return count == 0 || array != nullptr || status_.fail(INGOT_INVALID_ARGUMENT) << "the " << role << " are NULL";
    }

    bool has_counts(const void* inputs, size_t input_count, const void* outputs, size_t output_count) {
        return is_open() && has_count("inputs", inputs, input_count, model_.input_count) &&
               has_count("outputs", outputs, output_count, model_.output_count);
    }

    bool read_settings(const ingot_setting* settings, size_t count) {
        INGOT_TRY(has_count("settings", settings, count, count))
        for (const ingot_setting& setting : List<ingot_setting>(settings, static_cast<i64>(count))) {
            if (setting.key == nullptr || setting.value == nullptr) {
                return status_.fail(INGOT_INVALID_ARGUMENT) << "a setting's key or value is NULL";
            }
            if (!same_text(setting.key, "profiler")) {
                return status_.fail(INGOT_INVALID_ARGUMENT)
                       << "unknown setting '" << setting.key << "'; a run takes profiler";
            }
            profiler_ = *static_cast<const ingot_profiler*>(setting.value);
        }
        return true;
    }

    bool wrap_buffer(const ingot_port& port, const void* buffer, ingot_value& value) {
        value = {};
        value.tensor.data = const_cast<void*>(buffer);
        value.tensor.dtype = port.dtype;
        value.tensor.ndim = port.ndim;
        value.tensor.shape = const_cast<i64*>(port.shape);
        return buffer != nullptr || bytes_of(value.tensor) == 0 ||
               status_.fail(INGOT_INVALID_ARGUMENT) << "the pointer for '" << port.name << "' is NULL";
    }

    bool execute(const ingot_value* inputs, ingot_value* outputs) {
        for (size_t index = 0; index < model_.input_count; ++index) {
            const ingot_port& port = model_.inputs[index];
            TensorCheck check("input", port, status_);
            INGOT_TRY(inputs[index].kind == INGOT_TENSOR || check.fail() << " must be a tensor")
            INGOT_TRY(check.accepts(inputs[index].tensor, port.shape))
        }
        Run run(*instance_, inputs, profiler_, status_);
        instance_->pool.set_running(true);
        const bool done = instance_->program->schedule(run) && outputs_fit(outputs);
        instance_->pool.set_running(false);
        if (!done) {
            instance_->heap.release_unkept();
            return false;
        }
        for (size_t index = 0; index < model_.output_count; ++index) {
            deliver(model_.outputs[index], instance_->outputs[index], outputs[index]);
        }
        return true;
    }

    void perform(Procedure procedure, const void* context) {
        Run run(*instance_, nullptr, profiler_, status_);
        instance_->pool.set_running(true);
        procedure(run, status_, context);
        instance_->pool.set_running(false);
        instance_->heap.release_unkept();
    }

private:
    bool is_callers(const ingot_value& value) const {
        return value.tensor.data != nullptr && !instance_->heap.contains(value.tensor.data);
    }

    bool outputs_fit(const ingot_value* outputs) {
        for (size_t index = 0; index < model_.output_count; ++index) {
            TensorCheck check("output", model_.outputs[index], status_);
            INGOT_TRY(!is_callers(outputs[index]) ||
                      check.accepts(outputs[index].tensor, instance_->outputs[index].shape))
        }
        return true;
    }

    void deliver(const ingot_port& port, Output& output, ingot_value& value) {
        Heap::release(output.lent_memory);
        output.lent_memory = nullptr;
        ingot_tensor& tensor = value.tensor;
        if (is_callers(value)) {
            __builtin_memcpy(static_cast<char*>(tensor.data) + tensor.byte_offset, output.memory, bytes_of(tensor));
            Heap::release(output.memory);
            return;
        }
        Heap::keep(output.memory);
        output.lent_memory = output.memory;
        __builtin_memcpy(output.lent_shape, output.shape, port.ndim * sizeof(i64));
        value = {};
        tensor = {.data = output.memory,
                  .device = {.type = INGOT_CPU, .id = 0},
                  .ndim = port.ndim,
                  .dtype = port.dtype,
                  .shape = output.lent_shape,
                  .strides = nullptr,
                  .byte_offset = 0};
    }

    const ingot_model& model_;
    Status status_;
    ingot_instance* instance_ = nullptr;
    ingot_profiler profiler_{};
};

}  // namespace

i32 perform(const Program& program, ingot_instance* instance, Procedure procedure, const void* context,
            ingot_error* error) {
    Call call(program, instance, error);
    if (call.is_open()) {
        call.perform(procedure, context);
    }
    return call.code();
}

bool check_tensor(const char* role, const ingot_port& port, const ingot_tensor& tensor, Status& status) {
    return TensorCheck(role, port, status).accepts(tensor, port.shape);
}

i32 run_values(const Program& program, ingot_instance* instance, const ingot_value* inputs, size_t input_count,
               ingot_value* outputs, size_t output_count, const ingot_setting* settings, size_t setting_count,
               ingot_error* error) {
    Call call(program, instance, error);
    if (call.has_counts(inputs, input_count, outputs, output_count) && call.read_settings(settings, setting_count)) {
        call.execute(inputs, outputs);
    }
    return call.code();
}

i32 run(const Program& program, ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
        ingot_tensor* outputs, size_t output_count, ingot_error* error) {
    Call call(program, instance, error);
    if (!call.has_counts(inputs, input_count, outputs, output_count)) {
        return call.code();
    }
    ingot_value* wrapped = instance->wrapped;
    for (size_t index = 0; index < input_count + output_count; ++index) {
        wrapped[index] = {};
        wrapped[index].tensor = index < input_count ? inputs[index] : outputs[index - input_count];
    }
    if (call.execute(wrapped, wrapped + input_count)) {
        for (size_t index = 0; index < output_count; ++index) {
            outputs[index] = wrapped[input_count + index].tensor;
        }
    }
    return call.code();
}

i32 infer(const Program& program, ingot_instance* instance, List<const void*> buffers, ingot_error* error) {
    Call call(program, instance, error);
    const ingot_model& model = *program.model;
    bool ready = call.is_open();
    for (size_t index = 0; ready && index < static_cast<size_t>(buffers.count); ++index) {
        const ingot_port& port =
            index < model.input_count ? model.inputs[index] : model.outputs[index - model.input_count];
        ready = call.wrap_buffer(port, buffers.items[index], instance->wrapped[index]);
    }
    if (ready) {
        call.execute(instance->wrapped, instance->wrapped + model.input_count);
    }
    return call.code();
}

}  // namespace ingot::runtime
