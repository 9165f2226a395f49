// From the caller's choice of device to a session on it.
#include "runtime/core/instance.h"
#include "runtime/gpu/session.h"

namespace ingot::gpu {
namespace {

using runtime::same_text;
using runtime::Status;

Needs needs_of(const Program& program) {
    return {
        .cuda = program.ptx != nullptr, .opencl = program.opencl != nullptr, .capability = program.least_capability};
}

/// Reads "cuda:1", or "cuda" for "cuda:0".
bool read_device(const char* text, i32 type, ingot_device& device) {
    for (const char* name = name_of_type(type); *name != '\0'; ++name, ++text) {
        INGOT_TRY(*text == *name)
    }
    device = {.type = type, .id = 0};
    if (text[0] == ':' && text[1] != '\0') {
        constexpr i32 kLongestNumber = 100'000;
        for (++text; *text >= '0' && *text <= '9' && device.id < kLongestNumber; ++text) {
            device.id = 10 * device.id + (*text - '0');
        }
    }
    return *text == '\0';
}

class Chooser {
public:
    Chooser(ingot_instance& instance, const ingot_stream* stream)
        : instance_(instance), program_(*instance.program->gpu), stream_(stream), survey_(needs_of(program_)) {}

    bool take_named(const char* choice, Status& status) {
        ingot_device device{};
        if (!read_device(choice, INGOT_CUDA, device) && !read_device(choice, INGOT_OPENCL, device)) {
            attempt_.fail(INGOT_UNSUPPORTED) << "'" << choice << "' is not cpu, cuda:N, opencl:N or auto";
        } else if (const Findings& found = survey_.findings(device.type); device.id >= found.count) {
            attempt_.fail(INGOT_UNSUPPORTED)
                << "there is no device '" << choice << (found.count == 0 ? "': " : "'") << found.absence;
        } else if (take(survey_.describe(device))) {
            return true;
        }
        constexpr i32 kLongestCause = 300;  // leaves room for the list
        error_.message[kLongestCause] = '\0';
        runtime::TextWriter text = status.fail(error_.code) << error_.message << ". The devices are: ";
        survey_.write_list(text);
        return false;
    }

    /// An OpenCL driver for the processor is never taken: the library's own code for it is faster.
    void take_best() {
        runtime::TextWriter reasons(instance_.passed_over, sizeof(instance_.passed_over));
        const auto note = [&](const char* reason) {
            reasons << (instance_.passed_over[0] != '\0' ? "; " : "") << reason;
        };
        for (const i32 type : kGpuTypes) {
            const Findings& found = survey_.findings(type);
            if (found.count == 0 && survey_.has_code_for(type)) {
                note(found.absence);
            }
            for (i64 kind = INGOT_DISCRETE_GPU; kind >= INGOT_PROCESSOR; --kind) {
                for (i32 id = 0; id < found.count; ++id) {
                    const ingot_device_info info = survey_.describe({.type = type, .id = id});
                    if (info.kind != kind) {
                        continue;
                    }
                    if (kind == INGOT_PROCESSOR && info.problem[0] == '\0') {
                        attempt_.fail(INGOT_UNSUPPORTED) << info.id << " is not a GPU";
                    } else if (take(info)) {
                        return;
                    }
                    note(error_.message);
                }
            }
        }
    }

private:
    bool take(const ingot_device_info& info) {
        if (info.problem[0] != '\0') {
            return attempt_.fail(INGOT_UNSUPPORTED) << info.id << " cannot be used: " << info.problem;
        }
        const ingot_allocator& allocator = instance_.allocator;
        void* memory = allocator.allocate(allocator.context, sizeof(Session), runtime::kAlignment);
        INGOT_TRY(memory != nullptr || attempt_.fail(INGOT_OUT_OF_RESOURCES) << "out of memory on the host")
        instance_.session = new (runtime::InPlace{memory}) Session(program_, allocator, survey_, info);
        const bool opened = instance_.session->open(instance_.weights, stream_, attempt_);
        if (!opened) {
            close_session(instance_);
        }
        return opened;
    }

    ingot_instance& instance_;
    const Program& program_;
    const ingot_stream* stream_;
    Survey survey_;
    ingot_error error_{};
    Status attempt_{&error_};
};

}  // namespace

bool open_session(ingot_instance& instance, const char* choice, const ingot_stream* stream, Status& status) {
    const bool wants_cpu = choice == nullptr || same_text(choice, "cpu");
    if (stream != nullptr && (wants_cpu || same_text(choice, "auto"))) {
        return status.fail(INGOT_INVALID_ARGUMENT) << "the setting 'stream' needs its device's name, such as cuda:0";
    }
    if (wants_cpu) {
        return true;
    }
    const runtime::StandardArithmetic arithmetic;  // which a driver's compiler expects, and its threads inherit
    Chooser chooser(instance, stream);
    if (!same_text(choice, "auto")) {
        return chooser.take_named(choice, status);
    }
    chooser.take_best();
    return true;
}

void close_session(ingot_instance& instance) {
    if (Session* session = instance.session) {
        session->close();
        session->~Session();
        instance.allocator.release(instance.allocator.context, session, sizeof(Session));
        instance.session = nullptr;
    }
}

const char* query_session(const ingot_instance& instance, const char* key) {
    if (same_text(key, "passed_over")) {
        return instance.passed_over;
    }
    if (same_text(key, "device_name")) {
        return instance.session != nullptr ? instance.session->info.name : "CPU";
    }
    return instance.session != nullptr && same_text(key, "device") ? instance.session->info.id : nullptr;
}

size_t list_devices(const runtime::Program& program, ingot_device_info* devices, size_t capacity) {
    const runtime::StandardArithmetic arithmetic;
    return Survey(needs_of(*program.gpu)).list(devices, capacity);
}

}  // namespace ingot::gpu
