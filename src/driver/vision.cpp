#include "driver/vision.h"

#include "codegen/vision_library.h"

namespace ingot {

CompileResult compile_vision_library(const CompileOptions& options, const GpuOptions& gpu) {
    const BuildOptions build = build_options(options);
    const Target target = build.target;
    const LibrarySource source =
        generate_vision_library({.name = "ingot_vision",
                                 .target = to_string(target),
                                 .baseline = baseline_of(target),
                                 .instruction_sets = choose_instruction_sets(target, options.cpu),
                                 .gpu = gpu});
    SourceFolder kept(options.source_folder, options.overwrite);
    return {.files = build_library(source, Toolchain(options.toolchain), build, kept),
            .description = source.description};
}

}  // namespace ingot
