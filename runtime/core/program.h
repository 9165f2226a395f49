// What generated code sees of the runtime: it defines a Program, whose schedule drives a Run.
#pragma once

#include "contract/task.h"
#include "include/ingot/labels.h"
#include "include/ingot/pictures.h"
#include "runtime/arch/processor.h"
#include "runtime/arch/standard_arithmetic.h"
#include "runtime/core/sanitizer.h"
#include "runtime/core/status.h"
#include "runtime/core/weights.h"
#include "runtime/os/os.h"

struct ingot_stream;

namespace ingot::gpu {
struct Program;
class Run;
}  // namespace ingot::gpu

namespace ingot::runtime {

class Run;

using Sizes = List<i64>;
using Buffers = List<const void*>;

struct Variant {
    const char* name;  // null past the last
    Features needs;
};

struct Kernel {
    const char* name;
    KernelFunction variants[kMostVariants];
};

/// One launch in the schedule.
struct Layer {
    const char* name;
    const Kernel* kernel;
};

struct Program {
    const ingot_model* model;
    bool (*schedule)(Run& run);
    const Layer* layers;
    i64 size_count;
    i64 value_count;
    i64 arena_bytes;
    i64 state_bytes;
    Variant variants[kMostVariants];  // in rising order of preference
    Weights weights;
    Features features = 0;                     // the optional ones that its kernels can use, besides the dot product
    const ingot::gpu::Program* gpu = nullptr;  // see gpu/program.h
    List<i32> growing_axes = {};               // of each state: see state.h. -1 for one that is replaced
    const ingot_model* shown = model;          // without the ports of the states
};

struct Work {
    i64 units;
    i64 operations;  // decides how many threads are worth waking, and is what a profiler is told
    i64 scratch_bytes;
};

struct RunSettings {
    ingot_profiler profiler{};
    ingot_heartbeat heartbeat{};
    const u8* cancel = nullptr;
    const ingot_stream* stream = nullptr;  // null for the instance's own
};

/// One call of `run`. A function that returns false has set the status, and the schedule must return at once.
class Run {
public:
    Run(ingot_instance& instance, const ingot_value* inputs, const RunSettings& settings, Status& status);

    // The schedule keeps its state here and not on the stack, which may be small.
    i64* const sizes;
    void** const values;
    char* const arena;
    char* const state;  // starts as zeros and lasts from run to run; a run that fails leaves it as it was
    const char* const weights;
    ingot::gpu::Run* gpu = nullptr;  // unless the instance is on the CPU

    void* input(i32 index) const;
    i64 input_rank(i32 index) const;
    /// `axis` is negative, and counts from the end. One that the input lacks has size 1.
    i64 input_size(i32 index, i32 axis) const;
    /// Takes over `memory`, which came from `acquire` or `acquire_output`.
    void set_output(i32 index, void* memory, List<i64> shape);

    bool acquire(void*& memory, i64 element_bytes, List<i64> shape);
    /// Gives the caller's memory for that output where it can, and otherwise acquires some.
    bool acquire_output(i32 index, void*& memory, i64 element_bytes, List<i64> shape);
    /// Makes room for a larger shape, keeping the first `used_bytes`. Capacity doubles, so appending takes linear time.
    bool grow(void*& memory, i64 used_bytes, i64 element_bytes, List<i64> shape);
    /// Adds rows to a state that grows, and points `memory` at all of them.
    bool append(i32 index, void*& memory, const void* rows, i64 count, i64 row_bytes);
    static void release(void* memory);
    static bool copy(void* to, const void* from, i64 bytes);

    bool launch(i32 layer, const Work& work, List<const void*> buffers, List<i64> size_arguments);

    /// False if the caller has cancelled. `operations` are about to be done; `launch` asks by itself.
    bool goes_on(i64 operations);

    /// The inputs do not suit the model. Each "{}" in the message stands for one of `shown`.
    bool refuse(const char* node, const char* message, List<i64> shown);

private:
    friend class ingot::gpu::Run;

    void beat_if_due();
    bool reserve_scratch(i64 bytes);
    bool count_bytes(i64 element_bytes, List<i64> shape, i64& bytes);
    bool acquire_bytes(void*& memory, i64 bytes);

    ingot_instance& instance_;
    const ingot_value* inputs_;
    RunSettings settings_;
    Status& status_;
    StandardArithmetic arithmetic_;
    i64 work_since_clock_ = 0;
    i64 last_beat_ns_ = 0;
};

// The C API, for any program. include/ingot/abi.h and the generated header say what each does.
i32 create(const Program& program, const ingot_options* options, ingot_instance** instance, ingot_error* error);
i32 run(const Program& program, ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
        ingot_tensor* outputs, size_t output_count, ingot_error* error);
i32 run_values(const Program& program, ingot_instance* instance, const ingot_value* inputs, size_t input_count,
               ingot_value* outputs, size_t output_count, const ingot_setting* settings, size_t setting_count,
               ingot_error* error);
/// For a model whose sizes are all fixed: `buffers` has one pointer for each input, then one for each output.
i32 infer(const Program& program, ingot_instance* instance, List<const void*> buffers, ingot_error* error);
i32 trim(const Program& program, ingot_instance* instance);
i32 rewind(const Program& program, ingot_instance* instance, size_t rows, ingot_error* error);
/// Returns the instance's reference to the library, which INGOT_DESTROY gives up.
os::ModuleReference destroy(const Program& program, ingot_instance* instance);
const char* query(const Program& program, const ingot_instance* instance, const char* key);

// For the vision library, whose functions are written by hand.
using Procedure = bool (*)(Run& run, Status& status, const void* context);
/// Calls `procedure` in the place of a schedule, and then frees what it has acquired.
i32 perform(const Program& program, ingot_instance* instance, Procedure procedure, const void* context,
            ingot_error* error);
/// Whether a caller's tensor suits `port`. If not, the status says why.
bool check_tensor(const char* role, const ingot_port& port, const ingot_tensor& tensor, Status& status);
i64 bytes_of(const ingot_tensor& tensor);

}  // namespace ingot::runtime

#ifdef __wasm__  // which is never unloaded, and has no tail calls
#define INGOT_DESTROY(program, instance) ingot::runtime::destroy(program, instance);
#else
/// The body of NAME_destroy. Giving up the last reference unloads this code, so that call must return past it.
#define INGOT_DESTROY(program, instance)                                                  \
    const ingot::os::ModuleReference module = ingot::runtime::destroy(program, instance); \
    if (module.release != nullptr) {                                                      \
        const auto release = reinterpret_cast<void (*)(ingot_instance*)>(module.release); \
        [[clang::musttail]] return release(static_cast<ingot_instance*>(module.handle));  \
    }
#endif

/// Leaves the schedule if a step fails.
#define INGOT_TRY(...)    \
    if (!(__VA_ARGS__)) { \
        return false;     \
    }
