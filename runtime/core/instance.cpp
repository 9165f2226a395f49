// Creating, trimming and destroying instances.
#include "runtime/core/instance.h"

namespace ingot::runtime {
namespace {

constexpr i32 kMostThreads = 1024;
constexpr Features kMatrices = kMatrixUnit | kByteMatrix;
constexpr Features kAlwaysWanted = kDotProduct | kByteMatrix;  // they cost the process nothing

struct Settings {
    i32 threads = 0;
    const char* device = nullptr;
    ingot_allocator allocator = default_allocator();
    ingot_parallel_for parallel_for{};
    const char* instruction_set = nullptr;
    const char* weight_file = nullptr;
    const ingot_stream* stream = nullptr;
    bool zeroes_denormals = false;
    bool trims_outputs = false;
    const char* mapped_weights = nullptr;  // by another instance
    Features allowed_features = ~Features{0};
};

bool read_choice(const ingot_setting& setting, const char* usual, const char* other, bool& is_other, Status& status) {
    const auto* text = static_cast<const char*>(setting.value);
    is_other = same_text(text, other);
    return is_other || same_text(text, usual) ||
           status.fail(INGOT_INVALID_ARGUMENT)
               << "the setting '" << setting.key << "' is '" << text << "'; give " << usual << " or " << other;
}

bool read_setting(const ingot_setting& setting, Settings& settings, Status& status) {
    if (setting.key == nullptr || setting.value == nullptr) {
        return status.fail(INGOT_INVALID_ARGUMENT) << "a setting's key or value is NULL";
    }
    bool complete = true;
    if (same_text(setting.key, "allocator")) {
        settings.allocator = *static_cast<const ingot_allocator*>(setting.value);
        complete = settings.allocator.allocate != nullptr && settings.allocator.release != nullptr;
    } else if (same_text(setting.key, "parallel_for")) {
        settings.parallel_for = *static_cast<const ingot_parallel_for*>(setting.value);
        complete = settings.parallel_for.run != nullptr;
    } else if (same_text(setting.key, "instruction_set")) {
        settings.instruction_set = static_cast<const char*>(setting.value);
    } else if (same_text(setting.key, "weight_file")) {
        settings.weight_file = static_cast<const char*>(setting.value);
    } else if (same_text(setting.key, "denormals")) {
        return read_choice(setting, "keep", "zero", settings.zeroes_denormals, status);
    } else if (same_text(setting.key, "trim")) {
        return read_choice(setting, "idle", "outputs", settings.trims_outputs, status);
    } else if (gpu::kLinked && same_text(setting.key, "stream")) {
        settings.stream = static_cast<const ingot_stream*>(setting.value);
    } else {
        return status.fail(INGOT_INVALID_ARGUMENT)
               << "unknown setting '" << setting.key << "'; create takes allocator, parallel_for, instruction_set, "
               << (gpu::kLinked ? "stream, " : "") << "denormals, trim and weight_file";
    }
    return complete || status.fail(INGOT_INVALID_ARGUMENT) << "the setting '" << setting.key << "' has a NULL function";
}

bool read_options(const ingot_options& options, Settings& settings, Status& status) {
    if (options.threads < 0 || options.threads > kMostThreads) {
        return status.fail(INGOT_INVALID_ARGUMENT) << "threads is " << i64{options.threads} << "; give 1 to "
                                                   << i64{kMostThreads} << ", or 0 for all usable cores";
    }
    settings.threads = options.threads;
    settings.device = options.device;
    if (!gpu::kLinked && options.device != nullptr && !same_text(options.device, "cpu") &&
        !same_text(options.device, "auto")) {
        return status.fail(INGOT_UNSUPPORTED)
               << "this library has no code for the device '" << options.device << "'; it runs on: cpu";
    }
    if (options.setting_count > 0 && options.settings == nullptr) {
        return status.fail(INGOT_INVALID_ARGUMENT) << "settings is NULL, but setting_count is not 0";
    }
    for (size_t index = 0; index < options.setting_count; ++index) {
        INGOT_TRY(read_setting(options.settings[index], settings, status))
    }
    return true;
}

/// Whether the setting is the variant's name and that suffix, as "avx2-nodot" is.
bool names_with(const char* wanted, const char* name, const char* suffix) {
    for (; wanted != nullptr && *name != 0 && *wanted == *name; ++name) {
        ++wanted;
    }
    return *name == 0 && same_text(wanted, suffix);
}

Features forbidden_features(const char* wanted, const char* name) {
    return names_with(wanted, name, "-nodot") ? ~Features{0} : names_with(wanted, name, "-notile") ? kMatrices : 0;
}

bool choose_variant(const Program& program, const char* wanted, int& chosen, Status& status) {
    for (chosen = kMostVariants - 1; chosen >= 0; --chosen) {
        const auto [name, needs] = program.variants[chosen];
        if (name != nullptr &&
            (wanted == nullptr || same_text(wanted, name) || forbidden_features(wanted, name) != 0) &&
            is_usable(needs)) {
            return true;
        }
    }
    TextWriter message = status.fail(INGOT_UNSUPPORTED);
    message << "this library has no " << (wanted != nullptr ? wanted : "") << (wanted != nullptr ? " " : "")
            << "code that this processor can run; it was compiled for";
    for (const Variant& variant : program.variants) {
        if (variant.name != nullptr) {
            message << " " << variant.name;
        }
    }
    return message << ", and --cpu portable runs everywhere";
}

/// Hands out consecutive parts of an allocation. With no allocation it only measures.
class Carver {
public:
    explicit Carver(void* start) : start_(static_cast<char*>(start)) {}

    template <class T>
    T* take(i64 count) {
        T* part = start_ != nullptr ? reinterpret_cast<T*>(start_ + used_) : nullptr;
        used_ += (count * i64{sizeof(T)} + kStep - 1) / kStep * kStep;
        return part;
    }
    i64 used() const { return used_; }

    static constexpr i64 kStep = alignof(ingot_instance);

private:
    char* start_;
    i64 used_ = 0;
};

/// Sets the instance's pointers.
void lay_out(ingot_instance& instance, i32 threads, Carver& carver) {
    const Program& program = *instance.program;
    const ingot_model& model = *program.model;
    // There is room for either schedule, since "auto" decides later.
    const auto most = [&](i64 Program::* count) {
        const i64 placed = gpu::kLinked ? gpu::host_of(*program.gpu).*count : 0;
        return placed > program.*count ? placed : program.*count;
    };
    carver.take<ingot_instance>(1);
    instance.seats = carver.take<ThreadPool::Seat>(threads);
    instance.sizes = carver.take<i64>(most(&Program::size_count));
    instance.values = carver.take<void*>(most(&Program::value_count));
    instance.wrapped =
        carver.take<ingot_value>(static_cast<i64>(model.input_count) + static_cast<i64>(model.output_count));
    instance.outputs = carver.take<Output>(kPartCount * static_cast<i64>(model.output_count));
    for (size_t index = 0; index < kPartCount * model.output_count; ++index) {
        const ingot_port& port = model.outputs[index % model.output_count];
        const i32 rank = port.kind == INGOT_SEQUENCE || port.ndim <= 0 ? kLargestOpenRank : port.ndim;  // a text has 1
        const Output output{.shape = carver.take<i64>(rank),
                            .lent_shape = carver.take<i64>(rank),
                            .lent_strides = carver.take<i64>(rank)};
        if (instance.outputs != nullptr) {
            instance.outputs[index] = output;
        }
    }
    instance.all_ports =
        carver.take<ingot_value>(static_cast<i64>(model.input_count) + static_cast<i64>(model.output_count));
    instance.states = carver.take<State>(program.growing_axes.count);
    for (i64 index = 0; index < program.growing_axes.count; ++index) {
        const State state{.shape = carver.take<i64>(model.inputs[program.shown->input_count + index].ndim)};
        if (instance.states != nullptr) {
            instance.states[index] = state;
        }
    }
    instance.state_bytes = most(&Program::state_bytes);
    instance.state = carver.take<char>(2 * instance.state_bytes);
    instance.arena_bytes = most(&Program::arena_bytes) + kAlignment;
    instance.arena = carver.take<char>(instance.arena_bytes);
}

bool find_weights(ingot_instance& instance, const Settings& settings, Status& status) {
    const Weights& weights = instance.program->weights;
    instance.weights = weights.file_name != nullptr ? settings.mapped_weights : weights.embedded;
    if (weights.file_name != nullptr && instance.weights == nullptr) {
        INGOT_TRY(map_weight_file(weights, settings.weight_file, instance.weight_file, status))
        instance.weights = instance.weight_file.data + kWeightFileHeaderBytes;
    }
    return true;
}

bool create_instance(const Program& program, const Settings& settings, ingot_instance*& created, Status& status) {
    int variant = 0;
    INGOT_TRY(choose_variant(program, settings.instruction_set, variant, status))
    const i32 threads = settings.threads > 0 ? settings.threads : os::fast_cores();

    ingot_instance draft{.program = &program, .allocator = settings.allocator, .allocated_bytes = 0};
    Carver measure(nullptr);
    lay_out(draft, threads, measure);
    void* memory = allocate_block(settings.allocator, measure.used(), Carver::kStep);
    if (memory == nullptr) {
        return status.fail(INGOT_OUT_OF_RESOURCES) << "out of memory: an instance needs " << measure.used() << " bytes";
    }
    auto* instance = new (InPlace{memory})
        ingot_instance{.program = &program, .allocator = settings.allocator, .allocated_bytes = measure.used()};
    const auto [name, needs] = program.variants[variant];
    instance->variant = variant;
    instance->features = optional_features(needs, (program.features | kAlwaysWanted) & settings.allowed_features &
                                                      ~forbidden_features(settings.instruction_set, name));
    TextWriter(instance->thread_count_text, sizeof(instance->thread_count_text)) << i64{threads};
    Carver carver(memory);
    lay_out(*instance, threads, carver);
    __builtin_memset(instance->state, 0, instance->state_bytes);
    cut_states(*instance, 0);
    instance->denormals = settings.zeroes_denormals ? Denormals::kZero : Denormals::kKeep;
    instance->trims_outputs = settings.trims_outputs;
    instance->thread_count = threads;
    instance->parallel_for = settings.parallel_for;
    bool ready = find_weights(*instance, settings, status) &&
                 (start_threads(*instance) || status.fail(INGOT_OUT_OF_RESOURCES)
                                                  << "cannot start " << i64{threads} << " threads; ask for fewer");
    if constexpr (gpu::kLinked) {
        ready = ready && gpu::open_session(*instance, settings.device, settings.stream, status);
    }
    if (!ready) {
        destroy(program, instance);
        return false;
    }
    created = instance;
    return true;
}

}  // namespace

bool start_threads(ingot_instance& instance) {
    instance.process_id = os::process_id();
    return (new (InPlace{&instance.pool}) ThreadPool)
        ->start(instance.seats, instance.thread_count, instance.parallel_for, instance.denormals);
}

bool create_companion(const Program& program, ingot_instance& instance, Status& status) {
    const Settings settings{.threads = instance.thread_count,
                            .allocator = instance.allocator,
                            .parallel_for = instance.parallel_for,
                            .instruction_set = instance.program->variants[instance.variant].name,
                            .zeroes_denormals = instance.denormals == Denormals::kZero,
                            .mapped_weights = instance.weights,
                            .allowed_features = instance.features};
    return create_instance(program, settings, instance.companion, status);
}

void release_scratch(ingot_instance& instance) {
    if (instance.scratch != nullptr) {
        const i64 bytes = instance.scratch_stride * instance.thread_count;
        permit_access(instance.scratch, bytes);
        instance.allocator.release(instance.allocator.context, instance.scratch, bytes);
    }
    instance.scratch = nullptr;
    instance.scratch_stride = 0;
}

void trim_memory(ingot_instance& instance) {
    const size_t outputs = instance.program->model->output_count;
    for (size_t slot = 0; instance.trims_outputs && slot < kPartCount * outputs; ++slot) {
        if (slot % outputs < instance.program->shown->output_count) {  // the others are states
            Heap::release(instance.outputs[slot].lent_memory);
            instance.outputs[slot].lent_memory = nullptr;
        }
    }
    if (instance.companion != nullptr) {
        trim_memory(*instance.companion);
    }
    trim_states(instance);
    release_scratch(instance);
    instance.heap.trim();
    if (is_default(instance.allocator)) {
        discard_pages_between(instance.arena, instance.arena + instance.arena_bytes);
        instance.is_trimmed = true;
    }
}

bool wake_memory(ingot_instance& instance, Status& status) {
    instance.is_trimmed = instance.is_trimmed && !os::commit_pages(instance.arena, instance.arena_bytes);
    return !instance.is_trimmed || status.fail(INGOT_OUT_OF_RESOURCES)
                                       << "out of memory: a run needs " << instance.arena_bytes << " bytes";
}

i32 create(const Program& program, const ingot_options* options, ingot_instance** instance, ingot_error* error) {
    Status status(error);
    if (instance == nullptr) {
        status.fail(INGOT_INVALID_ARGUMENT) << "create needs a place to put the instance, not NULL";
    } else {
        *instance = nullptr;
        Settings settings;
        if ((options == nullptr || read_options(*options, settings, status)) &&
            create_instance(program, settings, *instance, status)) {
            (*instance)->module = os::hold_own_module();
        }
    }
    return status.code();
}

os::ModuleReference destroy(const Program& program, ingot_instance* instance) {
    if (instance == nullptr || instance->program != &program) {
        return {};
    }
    if (instance->companion != nullptr) {
        destroy(*instance->companion->program, instance->companion);
    }
    if constexpr (gpu::kLinked) {
        gpu::close_session(*instance);
    }
    if (instance->process_id == os::process_id()) {
        instance->pool.stop();
    }
    if (instance->weight_file.data != nullptr) {
        os::unmap_file(instance->weight_file);
    }
    const os::ModuleReference module = instance->module;
    const ingot_allocator allocator = instance->allocator;
    const i64 bytes = instance->allocated_bytes;
    release_scratch(*instance);
    release_states(*instance);
    instance->~ingot_instance();
    permit_access(instance, bytes);
    allocator.release(allocator.context, instance, bytes);
    return module;
}

const char* query(const Program& program, const ingot_instance* instance, const char* key) {
    if (instance == nullptr || instance->program != &program || key == nullptr) {
        return nullptr;
    }
    if constexpr (gpu::kLinked) {
        if (const char* answer = gpu::query_session(*instance, key)) {
            return answer;
        }
    }
    if (same_text(key, "instruction_set")) {
        return program.variants[instance->variant].name;
    }
    if (same_text(key, "dot_product")) {
        return (instance->features & kDotProduct) != 0 ? "yes" : "no";
    }
    if (same_text(key, "matrix_unit")) {
        return (instance->features & kMatrices) != 0 ? "yes" : "no";
    }
    if (same_text(key, "threads")) {
        return instance->thread_count_text;
    }
    return same_text(key, "device") ? "cpu" : nullptr;
}

}  // namespace ingot::runtime
