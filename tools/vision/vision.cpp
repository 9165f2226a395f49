#include "tools/vision/vision.h"

#include "tools/vision/source.h"

namespace ingot {

CompileResult compile_vision_library(const CompileOptions& options) {
    const BuildOptions build = build_options(options);
    const LibrarySource source = generate_vision_library(codegen_options(options, "ingot_vision"));
    SourceFolder kept(options.source_folder, options.overwrite);
    return {.files = build_library(source, Toolchain(options.toolchain), build, kept),
            .description = source.description};
}

}  // namespace ingot
