#include "driver/vision.h"

#include "codegen/vision_library.h"
#include "toolchain/build.h"

namespace ingot {

CompileResult compile_vision_library(const CompileOptions& options, const GpuOptions& gpu) {
    const Target target = choose_target(options.target, options.output);
    const LibrarySource source =
        generate_vision_library({.name = "ingot_vision",
                                 .target = to_string(target),
                                 .baseline = baseline_of(target),
                                 .instruction_sets = choose_instruction_sets(target, options.cpu),
                                 .gpu = gpu});
    const BuildOptions build{.target = target, .output = options.output, .source_folder = options.source_folder};
    return {.files = build_library(source, Toolchain(options.toolchain), build), .description = source.description};
}

}  // namespace ingot
