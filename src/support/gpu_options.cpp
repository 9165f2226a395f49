#include "support/gpu_options.h"

#include <array>

#include "support/error.h"

namespace ingot {
namespace {

Precision parse_precision(const std::string& text) {
    for (const Precision precision : {Precision::kFloat32, Precision::kTensorFloat32, Precision::kFloat16}) {
        if (text.empty() || text == to_string(precision)) {
            return precision;
        }
    }
    fail<UsageError>("unknown --precision {}; give f32, tf32 or f16", in_quotes(text));
}

}  // namespace

std::string to_string(Precision precision) {
    constexpr std::array kNames = {"f32", "tf32", "f16"};
    return kNames.at(static_cast<std::size_t>(precision));
}

std::vector<std::string> GpuOptions::device_names() const {
    std::vector<std::string> names{"cpu"};
    if (cuda) {
        names.emplace_back("cuda");
    }
    if (opencl) {
        names.emplace_back("opencl");
    }
    return names;
}

GpuOptions parse_gpu_options(const std::string& devices, const std::string& precision) {
    GpuOptions options{.precision = parse_precision(precision)};
    for (std::size_t start = 0; !devices.empty() && start <= devices.size();) {
        const std::string word = devices.substr(start, devices.find(',', start) - start);
        if (word != "cpu" && word != "cuda" && word != "opencl") {
            fail("cannot compile for --device {}; give some of cpu,cuda,opencl{}", in_quotes(word),
                 word.find(':') != std::string::npos || word == "auto"
                     ? ", and choose among the devices when the model is loaded"
                     : "");
        }
        options.cuda = options.cuda || word == "cuda";
        options.opencl = options.opencl || word == "opencl";
        start += word.size() + 1;
    }
    if (options.precision != Precision::kFloat32 && !options.cuda) {
        fail<UsageError>("--precision {} is for NVIDIA's tensor cores; add --device cuda", options.precision);
    }
    return options;
}

std::string GpuSource::declarations() const {
    constexpr const char* kArray = "extern \"C\" __attribute__((visibility(\"hidden\"))) const char {}[];\n";
    return (options.cuda ? fmt::format(kArray, ptx_symbol()) : "") +
           (options.opencl ? fmt::format(kArray, opencl_symbol()) : "");
}

}  // namespace ingot
