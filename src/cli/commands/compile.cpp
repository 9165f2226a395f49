#include <algorithm>
#include <chrono>

#include "cli/compile_flags.h"
#include "cli/description.h"
#include "cli/tuner.h"
#include "runner/feeds.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

struct CompileArguments {
    std::vector<Path> models;
    CompileOptions request;
    CompileFlags flags;
    TuneFlags tuning;
    bool json = false;
};

i64 size_of(const Path& file) { return static_cast<i64>(std::filesystem::file_size(file)); }

void print_summary(const CompileResult& result, double seconds) {
    const Json description = Json::parse(result.description);
    std::vector<std::string> processors = description["instruction_sets"];
    const std::vector<std::string> devices = description["devices"];
    processors.insert(processors.end(), devices.begin() + 1, devices.end());
    print_line(fmt::format("Compiled for {} ({}) in {:.1f} s:", description["target"].get<std::string>(),
                           join(processors), seconds));
    std::vector<Row> files;
    for (const Path& file : result.files) {
        files.push_back({to_utf8(file), byte_text(size_of(file))});
    }
    print_table("lr", files);
    const auto header = std::ranges::find_if(result.files, [](const Path& file) { return file.extension() == ".h"; });
    for (const Json& model : description["models"]) {
        const std::string name = model["name"];
        print_line(fmt::format("\nTo call it, include {1} and use {0}_create, {0}_run and {0}_destroy:", name,
                               to_utf8(header->filename())));
        print_table("lll", port_rows(model));
    }
}

/// Python imports NAME.so in preference to NAME.py.
void warn_if_it_hides_a_module(const Path& library) {
    const Path module = Path(library).replace_extension(".py");
    if (std::error_code ignored; library.extension() == ".so" && std::filesystem::exists(module, ignored)) {
        print_note(fmt::format(
            "warning: {} hides {} from Python's import; remove it, and give the library another name or folder",
            in_quotes(to_utf8(library)), in_quotes(to_utf8(module))));
    }
}

/// Adds the new record to the request: to be replayed, and to appear beside the library.
void tune_request(CompileArguments& arguments) {
    CompileOptions& request = arguments.request;
    if (arguments.models.size() > 1 || !arguments.flags.tuning.empty()) {
        fail<UsageError>("--tune takes one model, and writes the record that --tuning would give");
    }
    Companion& file = request.companions.emplace_back(
        Companion{.name = request.output.filename() += ".tuning.json", .kind = kTuningRecord});
    request.overwrite = arguments.flags.overwrite;
    check_outputs(request);
    const Tuned tuned = tune(arguments.models.front(), arguments.flags, arguments.tuning);
    file.content = tuning_record_text(tuned.record, tuned.machine);
    request.replay = {.record = tuned.record, .may_miss = true};
}

void compile(CompileArguments& arguments) {
    const auto start = std::chrono::steady_clock::now();
    arguments.flags.overwrite.inputs = files_in_feeds(arguments.tuning.inputs);
    arguments.flags.protect_inputs(arguments.models);
    if (arguments.tuning.enabled) {
        tune_request(arguments);
    }
    const CompileResult result = arguments.flags.compile(arguments.models, arguments.request);
    warn_if_it_hides_a_module(arguments.request.output);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (!arguments.json) {
        print_summary(result, taken.count());
        return;
    }
    Json files = Json::array();
    for (const Path& file : result.files) {
        files.push_back({{"path", to_utf8(file)}, {"bytes", size_of(file)}});
    }
    print_json({{"files", files}, {"seconds", taken.count()}, {"library", Json::parse(result.description)}});
}

}  // namespace

Command compile_command() {
    const auto arguments = std::make_shared<CompileArguments>();
    CompileOptions& request = arguments->request;
    const Options own = {
        {"model", "FILE", &arguments->models, "ONNX models", Need::kRequired},
        {"-o,--output", "FILE", &request.output, "The library: .dll, .so or .dylib; .a or .lib for a static one",
         Need::kRequired},
        {"--target", "OS-ARCH", &request.target, "Such as windows-x64; default: what the output's extension implies"},
        {"--name", "NAME", &request.name, "The prefix of the C functions; default: the output's stem"},
        {"--device", "LIST", &arguments->flags.devices, "Also cuda, opencl or both; the CPU's code is always there"},
        {"--embed-limit", "BYTES", &request.embed_limit,
         "Larger weights go to a file beside the library; default: 1.9 GB"},
        {"--sanitize", "address|thread", &request.sanitizer,
         "Instrument the library, for a Linux program that Clang builds with that sanitizer"},
        json_option(arguments->json),
    };
    return {.name = "compile",
            .summary = "Compile a model into a library, with its header and CMake package",
            .options = own + arguments->flags.options() + arguments->tuning.options(),
            .run = [arguments] { compile(*arguments); }};
}

}  // namespace ingot::cli
