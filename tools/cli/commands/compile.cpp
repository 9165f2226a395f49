#include <algorithm>
#include <chrono>

#include "driver/model_files.h"
#include "driver/quantizer.h"
#include "driver/tuner.h"
#include "host/feeds.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/description.h"
#include "tools/cli/picture_flags.h"

namespace ingot::cli {
namespace {

struct CompileArguments {
    CompileFlags flags;
    bool tunes = false;
    TuneOptions tuning;
    SampleOptions sampling;
    double max_error = 0;
    bool has_max_error = false;
    bool has_background = false;
    bool json = false;
};

Json describe_figures(const Comparison::Figures& figures) {
    return {{"bytes", figures.bytes}, {"milliseconds", figures.milliseconds}};
}

/// An infinite number becomes null.
Json describe_comparison(const Comparison& comparison) {
    Json report = {{"error", comparison.error},
                   {"max_error", comparison.max_error},
                   {"samples", comparison.samples},
                   {"judged_on", comparison.judged_on},
                   {"measured_on", comparison.measured_on},
                   {"float32", describe_figures(comparison.float32)},
                   {"lossy", describe_figures(comparison.lossy)}};
    if (comparison.quantized) {
        report["layers"] = comparison.quantized->layers;
        report["raised"] = comparison.quantized->raised;
    }
    return report;
}

void print_comparison(const Comparison& comparison) {
    const auto row = [](const char* name, const Comparison::Figures& figures, const std::string& error) {
        return Row{name, byte_text(figures.bytes), fmt::format("{:.3f} ms", figures.milliseconds), error};
    };
    print_line(fmt::format("\nMeasured here ({}), on {} of {} samples{}:", comparison.measured_on, comparison.judged_on,
                           comparison.samples, comparison.quantized ? ", which calibration did not see" : ""));
    print_table("lrrr", {{"", "Size", "Time", "Error"},
                         row("float32", comparison.float32, "0"),
                         row("this library", comparison.lossy, fmt::format("{:.3g}", comparison.error))});
    if (!comparison.quantized) {
        return;
    }
    const auto& [layers, raised] = *comparison.quantized;
    print_line(fmt::format(
        "\n{} of {} layers are in int8.{}", layers - length(raised), layers,
        raised.empty() ? "" : fmt::format(" Raised to int16, for an error of at most {:.3g}:", comparison.max_error)));
    print_table("l", mapped(raised, [](const std::string& name) { return Row{name}; }));
}

void print_taken(const std::vector<TakenFile>& files) {
    if (!files.empty()) {
        print_line("Took from the folder:");
        print_table("ll", mapped(files, [](const TakenFile& file) { return Row{file.role, to_utf8(file.path)}; }));
        print_line();
    }
}

std::string how_to_call(const CompileResult& result, const Json& description, const Json& model) {
    const std::string name = model["name"];
    std::string function = "run";
    if (const Json language = model.value("language", Json()); language.is_object()) {
        function = language["transcribes"] ? "transcribe" : (language["chats"] ? "chat" : "generate");
    }
    const auto file = std::ranges::find_if(
        result.files, [](const Path& one) { return one.extension() == ".h" || one.extension() == ".mjs"; });
    if (file->extension() == ".h") {
        return fmt::format("include {1} and use {0}_create, {0}_{2} and {0}_destroy", name, to_utf8(file->filename()),
                           function);
    }
    const bool is_chosen = description["models"].size() > 1 && function == "run";
    return fmt::format("import {{ create }} from {}, and use {} and destroy of `await create({})`",
                       inert(to_utf8(file->filename())), function,
                       is_chosen ? fmt::format(R"({{ model: "{}" }})", name) : "");
}

void print_summary(const CompileResult& result, double seconds) {
    const Json description = Json::parse(result.description);
    std::vector<std::string> processors = description["instruction_sets"];
    const std::vector<std::string> devices = description["devices"];
    processors.insert(processors.end(), devices.begin() + 1, devices.end());
    print_line(fmt::format("Compiled for {} ({}) in {:.1f} s:", description["target"].get<std::string>(),
                           join(processors), seconds));
    print_files(describe_files(result));
    for (const Json& model : description["models"]) {
        const bool is_language = model.contains("language");
        print_line(fmt::format("\nTo call it, {}{}", how_to_call(result, description, model), is_language ? "." : ":"));
        if (is_language) {
            return;
        }
        print_table("lll", port_rows(model));
        if (!model["steps"].empty()) {
            print_line("\nCompiled in:");
            print_table("ll", step_rows(model));
        }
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

void warn_if_android_would_skip_it(const CompileOptions& options) {
    const std::string file = to_utf8(options.output.filename());
    if (choose_target(options.target, options.output).system == System::kAndroid &&
        !names_static_library(options.output) && !file.starts_with("lib")) {
        print_note(fmt::format(
            "warning: Android installs only libraries whose names start with lib; for an app, give -o {} --name {}",
            in_quotes("lib" + file), library_name(options)));
    }
}

void compile(CompileArguments& arguments) {
    const auto start = std::chrono::steady_clock::now();
    arguments.flags.overwrite.inputs = files_in_feeds(arguments.tuning.inputs);
    const std::vector<TakenFile> taken_files = open_model_folder(arguments.flags);
    append(arguments.flags.overwrite.inputs, mapped(taken_files, &TakenFile::path));
    arguments.flags.protect_inputs(arguments.flags.models);
    arguments.sampling.max_error = arguments.has_max_error ? std::optional(arguments.max_error) : std::nullopt;
    if (!arguments.sampling.is_wanted() && arguments.tuning.inputs.empty()) {
        arguments.flags.refuse_steps_without_picture();
        if (arguments.has_background) {
            fail<UsageError>("--background is for the pictures of --samples: a library reads no alpha; leave it out");
        }
    }
    std::optional<Comparison> comparison;
    const CompileResult result = reporting(arguments.flags, [&](CompileOptions options) {
        if (arguments.sampling.is_wanted()) {
            comparison = try_on_samples(options, arguments.sampling);
        }
        return compile_model(arguments.tunes ? tuned(options, arguments.tuning) : options);
    });
    warn_if_it_hides_a_module(arguments.flags.output);
    warn_if_android_would_skip_it(arguments.flags);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (!arguments.json) {
        print_taken(taken_files);
        print_summary(result, taken.count());
        if (comparison) {
            print_comparison(*comparison);
        }
        return;
    }
    Json report = {
        {"files", describe_files(result)}, {"seconds", taken.count()}, {"library", Json::parse(result.description)}};
    for (const auto& [role, path] : taken_files) {
        report["taken"].push_back({{"role", role}, {"path", to_utf8(path)}});
    }
    if (comparison) {
        report["comparison"] = describe_comparison(*comparison);
    }
    print_json(report);
}

}  // namespace

Command compile_command() {
    const auto arguments = std::make_shared<CompileArguments>();
    CompileFlags& flags = arguments->flags;
    TuneOptions& tuning = arguments->tuning;
    const Options own = {
        {"model", "FILE", &flags.models, "ONNX models, or a Hugging Face folder that holds one", Need::kRequired},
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
    const Options sampling = {
        {"--quantize", "int8", &arguments->sampling.quantize,
         "Calibrate on the samples, run in bytes what the error allows, and write OUTPUT.quantization.json"},
        {"--samples", "FOLDER", &arguments->sampling.folder,
         "Typical inputs, a file each; also reports the error of --precision and --weights"},
        {.names = "--max-error",
         .placeholder = "E",
         .destination = &arguments->max_error,
         .help = "Of the outputs, relative to their norm; default: 0.05 with --quantize",
         .is_used = &arguments->has_max_error},
    };
    return {.name = "compile",
            .summary = "Compile a model into a library, with its header and CMake package",
            .options = flags.output_options() + own + sampling +
                       noting_use({background_option(flags.picture)}, arguments->has_background) + flags.options(),
            .run = [arguments] { compile(*arguments); }};
}

}  // namespace ingot::cli
