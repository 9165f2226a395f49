#include "cli/compile_flags.h"

#include <cstdlib>

#include "cli/terminal.h"
#include "driver/tuning_record.h"
#include "runner/library_file.h"
#include "runner/size_list.h"
#include "support/code_writer.h"
#include "support/error.h"
#include "toolchain/target.h"

namespace ingot::cli {
namespace {

/// NAME=SIZES. The name may hold anything, an equals sign too.
std::pair<std::string, std::vector<i64>> parse_assignment(const std::string& text, const char* usage) {
    const std::size_t equals = text.rfind('=');
    const auto sizes = equals == std::string::npos ? std::nullopt : parse_sizes(text.substr(equals + 1));
    if (equals == 0 || !sizes) {
        fail<UsageError>("cannot understand {}; write it like {}", in_quotes(text), usage);
    }
    return {text.substr(0, equals), *sizes};
}

/// The Python package says where `ziglang` is if that is not beside it, as in an environment that extends another.
Path python_toolchain() {
    const char* folder = std::getenv("INGOT_ZIGLANG");
    return path_from_utf8(folder != nullptr ? folder : "");
}

std::map<std::string, Path> parse_operators(const std::vector<std::string>& texts) {
    std::map<std::string, Path> files;
    for (const std::string& text : texts) {
        const std::size_t equals = text.find('=');
        if (equals == 0 || equals >= text.size() - 1) {
            fail<UsageError>("cannot understand {}; write it like --op domain::Name=file.cpp", in_quotes(text));
        }
        if (!files.emplace(text.substr(0, equals), path_from_utf8(text.substr(equals + 1))).second) {
            fail<UsageError>("--op gives {} twice", in_quotes(text.substr(0, equals)));
        }
    }
    return files;
}

blocking::WeightFormat parse_weight_format(const std::string& text) {
    using enum blocking::WeightFormat;
    for (const auto& [name, format] :
         {std::pair("", kFloat32), {"f32", kFloat32}, {"f16", kFloat16}, {"bf16", kBfloat16}, {"int8", kInt8}}) {
        if (text == name) {
            return format;
        }
    }
    fail<UsageError>("unknown --weights {}; give f16, bf16 or int8", in_quotes(text));
}

[[noreturn]] void refuse_flags(const Path& library) {
    fail<UsageError>("{} is compiled already, so options of `ingot compile` cannot change it; give the model",
                     in_quotes(to_utf8(library)));
}

}  // namespace

Options CompileFlags::options() {
    return {
        {"--shape", "INPUT=SIZES", &shapes, "Fix the shape of an input: image=1x3x224x224"},
        {"--dim", "NAME=SIZE", &dims, "Fix a named size: batch=1"},
        {"--op", "DOMAIN::NAME=FILE", &operators, "Compile this C++ file as a custom operator"},
        {"--cpu", "LIST", &cpu, "portable, native, or some of baseline,avx2,avx512"},
        {"--exact", "", &exact, "No Winograd or other rewrite that rounds differently: smaller and slower"},
        {"--weights", "f16|bf16|int8", &weights,
         "Store weights in fewer bits: less accurate, and faster where memory is the limit"},
        {"--precision", "tf32|f16", &precision, "With CUDA, multiply on tensor cores: faster and less accurate"},
        {"--tuning", "FILE", &tuning, "Replay a record that --tune wrote"},
        {"--no-optimize", "", &no_optimize, "Use only the general kernels, to check the tuned ones"},
        {"--emit-source", "DIR", &source_folder, "Keep the generated C++, and the graph after each pass"},
        {"--toolchain", "DIR", &toolchain, "Use this LLVM instead of the ziglang package"},
    };
}

onnx::ImportOptions CompileFlags::sizes() const {
    onnx::ImportOptions fixed;
    for (const std::string& text : shapes) {
        const auto [name, shape] = parse_assignment(text, "--shape image=1x3x224x224");
        if (fixed.shapes.emplace(name, shape).first->second != shape) {
            fail<UsageError>("--shape gives two shapes for {}", in_quotes(name));
        }
    }
    for (const std::string& text : dims) {
        const auto [name, size] = parse_assignment(text, "--dim batch=1");
        if (size.size() != 1 || fixed.dims.emplace(name, size[0]).first->second != size[0]) {
            fail<UsageError>("--dim must give one size for {}", in_quotes(name));
        }
    }
    return fixed;
}

CompileResult CompileFlags::compile(const std::vector<Path>& models, CompileOptions request) const {
    request.models = models;
    request.import = sizes();
    request.import.custom_operators = parse_operators(operators);
    request.cpu = cpu.empty() ? request.cpu : cpu;
    request.gpu = parse_gpu_options(devices, precision);
    request.exact = exact;
    request.optimize = !no_optimize;
    request.tiling.weights = parse_weight_format(weights);
    if (choose) {
        request.tiling.choose = choose;
    } else if (!tuning.empty()) {
        request.tiling.choose = [record = read_tuning_record(tuning)](const std::string&, const std::string& shape) {
            return record.contains(shape) ? record.at(shape) : LayerChoice();
        };
    }
    request.source_folder = source_folder;
    request.toolchain = toolchain.empty() ? python_toolchain() : toolchain;
    ProgressLine progress;
    request.progress = [&](const std::string& stage, i64 done, i64 total) {
        check_interruption();
        progress.show(stage, done, total);
    };
    return compile_model(request);
}

LibraryOrModel::LibraryOrModel(const Path& file, CompileFlags flags) : library_(file) {
    if (std::error_code ignored; !std::filesystem::is_directory(file, ignored) && is_library_file(file)) {
        if (!flags.cpu.empty() || !flags.operators.empty() || flags.exact || flags.no_optimize ||
            !flags.source_folder.empty() || !flags.toolchain.empty() || !flags.weights.empty() ||
            !flags.tuning.empty() || !flags.precision.empty()) {
            refuse_flags(file);
        }
        return;
    }
    const System system = host_target().system;
    const char* extension = system == System::kWindows ? "dll" : (system == System::kMacos ? "dylib" : "so");
    interruptions_.emplace();
    library_ = folder_.emplace().path() / fmt::format("{}.{}", identifier_from(to_utf8(file.stem())), extension);
    flags.cpu = flags.cpu.empty() ? "native" : flags.cpu;
    flags.compile({file}, {.output = library_});
}

void LibraryOrModel::remove_files() {
    if (folder_) {
        std::error_code ignored;  // Windows keeps a loaded DLL, which then goes with this object
        std::filesystem::remove_all(folder_->path(), ignored);
    }
    interruptions_.reset();
}

void LibraryOrModel::refuse_sizes_for_library(const CompileFlags& flags) const {
    if (!folder_ && !(flags.shapes.empty() && flags.dims.empty())) {
        refuse_flags(library_);
    }
}

}  // namespace ingot::cli
