#include "tools/vision/vision.h"

#include "print/c_api.h"
#include "print/library.h"
#include "support/code_writer.h"
#include "support/embedded.h"

namespace ingot {
namespace {

std::string self_contained_header() {
    constexpr std::string_view kInclude = "#include \"abi.h\"\n";
    std::string header(embedded_text("include/ingot/vision.h"));
    return header.replace(header.find(kInclude), kInclude.size(), embedded_text("include/ingot/abi.h"));
}

/// Taken from the header itself, so that none can be declared and not exported.
std::vector<std::string> declared_functions(std::string_view header) {
    constexpr std::string_view kStart = " ingot_vision_";
    std::vector<std::string> names;
    for (std::size_t at = header.find(kStart); at != std::string_view::npos; at = header.find(kStart, at + 1)) {
        names.emplace_back(header.substr(at + 1, header.find('(', at) - at - 1));
    }
    return names;
}

constexpr const char* kStreamDeclaration = R"(
/* Replaces the setting "stream" for all later calls. NULL for none. */
#ifdef __cplusplus
extern "C"
#endif
int32_t ingot_vision_set_stream(ingot_instance* instance, const ingot_stream* stream, ingot_error* error);
)";

/// Defines `kProgram`. `host` initialises the fields that it would have without a GPU.
void add_gpu_code(const GpuOptions& options, const std::string& host, CodeWriter& main, LibrarySource& library) {
    library.gpu = {
        .name = library.name,
        .text = "#include \"kernels/gpu/vision_pooling.cpp\"\n#include \"kernels/gpu/vision_suppression.cpp\"\n",
        .options = options};
    main.lines(library.gpu.declarations());
    main.line("constexpr gpu::Program kGpuProgram = gpu_program({{{}}}, {}, {}, {});", host, library.gpu.ptx_symbol(),
              library.gpu.opencl_symbol(), least_capability());
    main.line("const Program kProgram{{{}, .gpu = &kGpuProgram}};\n}}", host);
    add_device_listing(library.name, main, library);
    library.header += kStreamDeclaration;
    library.exports.emplace_back("ingot_vision_set_stream");
}

/// The library of include/ingot/vision.h. Its code is written by hand, under library/.
LibrarySource generate_vision_library(const CodegenOptions& options) {
    LibrarySource library{.name = options.name, .header = self_contained_header()};
    library.exports = declared_functions(library.header);
    library.description = describe_library({}, {}, options, 0, "");

    CodeWriter main;
    main.line("#include \"tools/vision/library/{}.cpp\"\n", options.gpu.any() ? "gpu" : "api");
    std::vector<std::string> variants;
    for (const Variant& set : options.variants) {
        library.units.push_back({.file_name = fmt::format("vision_{}.cpp", set.name),
                                 .text = "#include \"tools/vision/library/kernels.cpp\"\n",
                                 .variant = set});
        main.line("namespace ingot::{} {{\nvoid vision_kernel(const Task&, i64, i64);\n}}", set.name);
        variants.push_back(fmt::format("ingot::{}::vision_kernel", set.name));
    }
    main.line("namespace ingot::vision {{");
    main.line(R"(constexpr ingot_model kModel{{.name = "ingot_vision"}};)");
    main.line(R"(constexpr Kernel kKernel{{"vision", {{{}}}}};)", join(variants));
    main.line(R"(constexpr Layer kLayer{{"", &kKernel}};)");
    const std::string host = ".model = &kModel, .layers = &kLayer, .variants = " + variants_text(options.variants);
    if (options.gpu.any()) {
        add_gpu_code(options.gpu, host, main, library);
    } else {
        main.line("const Program kProgram{{{}}};\n}}", host);
    }
    library.units.push_back({.file_name = "vision_api.cpp", .text = main.text(), .variant = options.target.baseline()});
    return library;
}

}  // namespace

CompileResult compile_vision_library(const CompileOptions& options) {
    const BuildOptions build = build_options(options);
    if (build.target.format() == Format::kWasm) {
        fail<UsageError>("the vision library has only a C API; for wasm32, compile a model that has these operators");
    }
    const LibrarySource source = generate_vision_library(codegen_options(options, "ingot_vision"));
    SourceFolder kept(options.source_folder, options.overwrite);
    return {.files = build_library(source, Toolchain(options.toolchain), build, kept),
            .description = source.description};
}

}  // namespace ingot
