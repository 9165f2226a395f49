#include "driver/vision.h"

#include "cli/compile_flags.h"
#include "cli/json.h"

namespace ingot::cli {
namespace {

struct VisionArguments {
    CompileOptions request;
    std::string devices;
    bool json = false;
};

void make_library(const VisionArguments& arguments) {
    const CompileResult result = compile_vision_library(arguments.request, parse_gpu_options(arguments.devices));
    warn_of_an_unusable_cache();
    Json files = Json::array();
    std::vector<Row> rows;
    for (const Path& file : result.files) {
        const auto bytes = static_cast<i64>(std::filesystem::file_size(file));
        files.push_back({{"path", to_utf8(file)}, {"bytes", bytes}});
        rows.push_back({to_utf8(file), byte_text(bytes)});
    }
    if (arguments.json) {
        print_json({{"files", files}, {"library", Json::parse(result.description)}});
        return;
    }
    print_table("lr", rows);
    print_line("\nTo call it, include ingot_vision.h and start with ingot_vision_create.");
}

}  // namespace

Command vision_command() {
    const auto arguments = std::make_shared<VisionArguments>();
    CompileOptions& request = arguments->request;
    return {
        .name = "vision",
        .summary = "Make a library of torchvision's detection operators: NMS, RoiAlign, RoiPool and their gradients",
        .options = {{"-o,--output", "FILE", &request.output,
                     "The library: .dll, .so or .dylib; .a or .lib for a static one", Need::kRequired},
                    {"--target", "OS-ARCH", &request.target,
                     "Such as windows-x64; default: what the output's extension implies"},
                    {"--cpu", "LIST", &request.cpu, "portable, native, or some of baseline,avx2,avx512"},
                    {"--device", "LIST", &arguments->devices, "Also cuda, opencl or both; default: only the CPU"},
                    {"--emit-source", "DIR", &request.source_folder, "Keep the C++"},
                    {"--toolchain", "DIR", &request.toolchain, "Use this LLVM instead of the ziglang package"},
                    jobs_option(request.jobs),
                    force_option(request.overwrite.force),
                    json_option(arguments->json)},
        .run = [arguments] { make_library(*arguments); }};
}

}  // namespace ingot::cli
