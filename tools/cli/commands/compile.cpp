#include <algorithm>
#include <chrono>

#include "driver/tuner.h"
#include "host/feeds.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/description.h"

namespace ingot::cli {
namespace {

struct CompileArguments {
    CompileFlags flags;
    bool tunes = false;
    TuneOptions tuning;
    bool json = false;
};

void print_summary(const CompileResult& result, double seconds) {
    const Json description = Json::parse(result.description);
    std::vector<std::string> processors = description["instruction_sets"];
    const std::vector<std::string> devices = description["devices"];
    processors.insert(processors.end(), devices.begin() + 1, devices.end());
    print_line(fmt::format("Compiled for {} ({}) in {:.1f} s:", description["target"].get<std::string>(),
                           join(processors), seconds));
    print_files(describe_files(result));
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
            quoted_path(library), quoted_path(module)));
    }
}

void compile(CompileArguments& arguments) {
    const auto start = std::chrono::steady_clock::now();
    arguments.flags.overwrite.inputs = files_in_feeds(arguments.tuning.inputs);
    arguments.flags.protect_inputs(arguments.flags.models);
    const CompileResult result = reporting(arguments.flags, [&](const CompileOptions& options) {
        return compile_model(arguments.tunes ? tuned(options, arguments.tuning) : options);
    });
    warn_if_it_hides_a_module(arguments.flags.output);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (!arguments.json) {
        print_summary(result, taken.count());
        return;
    }
    print_json(
        {{"files", describe_files(result)}, {"seconds", taken.count()}, {"library", Json::parse(result.description)}});
}

}  // namespace

Command compile_command() {
    const auto arguments = std::make_shared<CompileArguments>();
    CompileFlags& flags = arguments->flags;
    TuneOptions& tuning = arguments->tuning;
    const Options own = {
        {"model", "FILE", &flags.models, "ONNX models", Need::kRequired},
        {"--name", "NAME", &flags.name, "The prefix of the C functions; default: the output's stem"},
        {"--embed-limit", "BYTES", &flags.embed_limit, "Larger weights go beside the library; default: 1.9 GB"},
        {"--sanitize", "address|thread", &flags.sanitizer,
         "Instrument the library, for a Linux program that Clang builds with that sanitizer"},
        {"--tune", "", &arguments->tunes, "Time the candidates for each layer here, and write OUTPUT.tuning.json"},
        {"--tune-seconds", "S", &tuning.seconds, "Start no further candidate after this long; default: 120"},
        {"--tune-threads", "N", &tuning.threads, "The threads to tune for; default: all usable cores"},
        {"--tune-input", "[NAME=]FILE", &tuning.inputs, "A typical input; needed where sizes are dynamic"},
        json_option(arguments->json),
    };
    return {.name = "compile",
            .summary = "Compile a model into a library, with its header and CMake package",
            .options = flags.output_options() + own + flags.options(),
            .run = [arguments] { compile(*arguments); }};
}

}  // namespace ingot::cli
