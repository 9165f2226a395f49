#include "tools/cli/session.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "host/benchmark.h"
#include "host/library_file.h"
#include "machine/target.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/cli/description.h"
#include "tools/cli/terminal.h"

namespace ingot::cli {
namespace {

std::vector<float> parse_numbers(const std::string& text, const char* option) {
    std::vector<float> numbers;
    for (const std::string_view part : split(text, ",")) {
        const std::string word(part);
        char* end = nullptr;
        numbers.push_back(std::strtof(word.c_str(), &end));
        if (word.empty() || *end != '\0' || !std::isfinite(numbers.back())) {
            fail<UsageError>("{} takes numbers with commas between them, not {}", option, in_quotes(text));
        }
    }
    return numbers;
}

std::array<float, 3> parse_background(const std::string& text) {
    const std::vector<float> levels = parse_numbers(text, "--background");
    if ((levels.size() != 1 && levels.size() != 3) || std::ranges::min(levels) < 0 || std::ranges::max(levels) > 255) {
        fail<UsageError>("--background takes GREY or R,G,B, each from 0 to 255, not {}", in_quotes(text));
    }
    return {levels.front() / 255, levels[levels.size() / 2] / 255, levels.back() / 255};
}

ImageOptions image_options(const SessionFlags& flags) {
    ImageOptions options{.mean = parse_numbers(flags.mean, "--mean"),
                         .deviation = parse_numbers(flags.deviation, "--std"),
                         .background = parse_background(flags.background)};
    if (std::ranges::count(options.deviation, 0.0F) > 0) {
        fail<UsageError>("--std cannot be 0, since pixels are divided by it");
    }
    if (!flags.scale.empty()) {
        const std::vector<float> scale = parse_numbers(flags.scale, "--scale");
        if (scale.size() != 1) {
            fail<UsageError>("--scale takes one number");
        }
        options.white = scale[0];
    }
    if (!flags.size.empty()) {
        const std::vector<i64> sizes = parse_sizes(flags.size).value_or(std::vector<i64>{});
        if (sizes.empty() || sizes.size() > 2 || std::ranges::min(sizes) < 1) {
            fail<UsageError>("--size takes HEIGHTxWIDTH or one number for both, not {}", in_quotes(flags.size));
        }
        options.height = sizes.front();
        options.width = sizes.back();
    }
    return options;
}

/// For a model, which is compiled for the device that it is to run on.
CompileFlags compile_flags(const SessionFlags& flags) {
    CompileFlags compile = flags.compile;
    const std::string driver = flags.device.substr(0, flags.device.find(':'));
    if (driver == "cuda" || driver == "opencl") {
        compile.devices = driver;
    } else if (flags.device != "cpu") {
        compile.devices = "cuda,opencl";  // for "auto", or so that the error for a wrong name lists them all
    }
    return compile;
}

Instance load(const Path& library, const Json& description, const SessionFlags& flags) {
    const std::string name = quoted_path(library);
    const std::string target = description["target"];
    if (target != to_string(host_target())) {
        fail("{} was made for {}, and this is {}; give the model, or a library for this system", name, target,
             host_target());
    }
    if (is_static_library(library)) {
        fail("{} is a static library, which cannot be loaded; give the model, or a shared library", name);
    }
    InstanceOptions options{.threads = thread_count(flags.threads, "--threads"), .device = flags.device};
    if (!flags.instruction_set.empty()) {
        options.settings.push_back({.key = "instruction_set", .value = flags.instruction_set.c_str()});
    }
    if (!flags.denormals.empty()) {
        options.settings.push_back({.key = "denormals", .value = flags.denormals.c_str()});
    }
    Instance instance = Library(library).create(options, flags.model);
    if (flags.device == "auto") {
        const std::string reasons = instance.query("passed_over");
        print_note(fmt::format("running on {}{}", instance.query("device"), reasons.empty() ? "" : ": " + reasons));
    }
    return instance;
}

}  // namespace

Options SessionFlags::options() {
    return Options{
               {"file", "LIBRARY|MODEL", &file, "A library, or an ONNX model to compile first", Need::kRequired},
               {"-i,--input", "[NAME=]FILE", &inputs, "Inputs: .npy, .npz, .pb, PNG or JPEG", Need::kOptional, true},
               {"--threads", "N", &threads, "Default: all usable cores"},
               {"--device", "DEVICE", &device, "One that `ingot devices` lists, or auto; default: cpu"},
               {"--model", "NAME", &model, "Which one, in a library of several"},
               {"--instruction-set", "NAME", &instruction_set, "Default: the best that the processor has"},
               {"--denormals", "keep|zero", &denormals, "Zero is faster on some processors; default: keep"},
               {"--size", "HEIGHTxWIDTH", &size, "Resize pictures; default: to what the model fixes"},
               {"--scale", "WHITE", &scale, "The value of white in a float input; default: 1"},
               {"--mean", "M[,M,M]", &mean, "Subtract this from each channel of a picture"},
               {"--std", "S[,S,S]", &deviation, "Then divide by this deviation"},
               {"--background", "GREY|R,G,B", &background, "What a picture's clear parts lie on; default: 255"},
           } +
           compile.options();
}

void SessionFlags::protect_inputs() {
    std::ranges::copy(files_in_feeds(inputs), std::back_inserter(compile.overwrite.inputs));
    compile.protect_inputs({file});
}

Session::Session(const SessionFlags& flags)
    : source(flags.file, compile_flags(flags)),
      description(read_description(source.library())),
      instance(load(source.library(), description, flags)),
      feeds(instance.model()) {
    source.remove_files();
    feeds.read(flags.inputs, image_options(flags));
}

}  // namespace ingot::cli
