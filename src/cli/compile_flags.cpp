#include "cli/compile_flags.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cli/description.h"
#include "cli/terminal.h"
#include "driver/model_files.h"
#include "runner/library_file.h"
#include "runner/size_list.h"
#include "support/code_writer.h"
#include "support/error.h"
#include "toolchain/cache.h"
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

/// Not for a folder or a missing file, of which the reader of models knows more.
bool is_library(const Path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && is_library_file(file);
}

std::vector<Path> files_of_library(const Path& library) {
    const Json weights = read_description(library).value("weight_file", Json());
    return {library,
            weights.is_string() ? library.parent_path() / path_from_utf8(weights.get<std::string>()) : library};
}

CompileResult compile_with_progress(CompileOptions request) {
    ProgressLine progress;
    request.progress = [&](const std::string& stage, i64 done, i64 total) {
        check_interruption();
        progress.show(stage, done, total);
    };
    return compile_model(request);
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
        {"--tuning-may-miss", "", &tuning_may_miss, "Accept a record that matches no layer, as for a part of a model"},
        {"--no-optimize", "", &no_optimize, "Use only the general kernels, to check the tuned ones"},
        {"--emit-source", "DIR", &source_folder, "Keep the generated C++, and the graph after each pass"},
        {"--toolchain", "DIR", &toolchain, "Use this LLVM instead of the ziglang package"},
        jobs_option(jobs),
        force_option(overwrite.force),
    };
}

void CompileFlags::protect_inputs(const std::vector<Path>& files) {
    for (const Path& file : files) {
        std::ranges::copy(is_library(file) ? files_of_library(file) : files_of_model(file),
                          std::back_inserter(overwrite.inputs));
    }
    for (const auto& [name, file] : parse_operators(operators)) {
        overwrite.inputs.push_back(file);
    }
    overwrite.inputs.push_back(tuning);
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
        request.replay = {.file = tuning, .record = read_tuning_record(tuning), .may_miss = tuning_may_miss};
    }
    request.source_folder = source_folder;
    request.overwrite = overwrite;
    request.jobs = jobs;
    request.toolchain = toolchain.empty() ? python_toolchain() : toolchain;
    CompileResult result = compile_with_progress(request);
    warn_of_an_unusable_cache();
    if (!tuning.empty()) {
        print_note(fmt::format("The tuning record matched {} of {} layers that can be tuned.", result.matches.matched,
                               result.matches.layers));
    }
    return result;
}

void warn_of_an_unusable_cache() {
    static bool has_looked = false;
    if (const std::string problem = std::exchange(has_looked, true) ? "" : cache_problem(); !problem.empty()) {
        print_note("warning: " + problem);
    }
}

LibraryOrModel::LibraryOrModel(const Path& file, CompileFlags flags) : library_(file) {
    if (is_library(file)) {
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
