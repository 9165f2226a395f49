#include "tools/vision/vision.h"

#include "tools/cli/compile_flags.h"
#include "tools/cli/json.h"

namespace ingot::cli {
namespace {

struct VisionArguments {
    CompileFlags flags;
    bool json = false;
};

void make_library(VisionArguments& arguments) {
    const CompileResult result = reporting(arguments.flags, compile_vision_library);
    const Json files = describe_files(result);
    if (arguments.json) {
        print_json({{"files", files}, {"library", Json::parse(result.description)}});
        return;
    }
    print_files(files);
    print_line("\nTo call it, include ingot_vision.h and start with ingot_vision_create.");
}

}  // namespace

Command vision_command() {
    const auto arguments = std::make_shared<VisionArguments>();
    CompileFlags& flags = arguments->flags;
    return {
        .name = "vision",
        .summary = "Make a library of torchvision's detection operators: NMS, RoiAlign, RoiPool and their gradients",
        .options = flags.output_options() + flags.build_options() + Options{json_option(arguments->json)},
        .run = [arguments] { make_library(*arguments); }};
}

}  // namespace ingot::cli
