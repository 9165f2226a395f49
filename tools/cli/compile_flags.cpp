#include "tools/cli/compile_flags.h"

#include <algorithm>

#include "driver/model_files.h"
#include "host/library_file.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/cli/description.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/terminal.h"
#include "tools/cli/text_flags.h"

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

void add_shape(onnx::ImportOptions& fixed, const std::string& text) {
    const auto [name, shape] = parse_assignment(text, "--shape image=1x3x224x224");
    if (fixed.shapes.emplace(name, shape).first->second != shape) {
        fail<UsageError>("--shape gives two shapes for {}", in_quotes(name));
    }
}

void add_dim(onnx::ImportOptions& fixed, const std::string& text) {
    const auto [name, size] = parse_assignment(text, "--dim batch=1");
    if (size.size() != 1 || fixed.dims.emplace(name, size[0]).first->second != size[0]) {
        fail<UsageError>("--dim must give one size for {}", in_quotes(name));
    }
}

void add_operator(onnx::ImportOptions& import, const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals >= text.size() - 1) {
        fail<UsageError>("cannot understand {}; write it like --op domain::Name=file.cpp", in_quotes(text));
    }
    if (!import.custom_operators.emplace(text.substr(0, equals), path_from_utf8(text.substr(equals + 1))).second) {
        fail<UsageError>("--op gives {} twice", in_quotes(text.substr(0, equals)));
    }
}

void add_state(onnx::ImportOptions& import, const std::string& text) {
    const std::vector<std::string_view> names = split(text, "=");
    if (names.size() != 2 || names[0].empty() || names[1].empty()) {
        fail<UsageError>("cannot understand {}; write it like --state past=present", in_quotes(text));
    }
    import.states.push_back({std::string(names[0]), std::string(names[1])});
}

/// Not for a folder or a missing file, of which the reader of models knows more.
bool is_library(const Path& file) { return is_file(file) && is_library_file(file); }

std::vector<Path> files_of_library(const Path& library) {
    const Json weights = read_description(library).value("weight_file", Json());
    return {library,
            weights.is_string() ? library.parent_path() / path_from_utf8(weights.get<std::string>()) : library};
}

[[noreturn]] void refuse_flags(const Path& library) {
    fail<UsageError>("{} is compiled already, so options of `ingot compile` cannot change it; give the model",
                     quoted_path(library));
}

}  // namespace

// Python's `ingot.compile` spells its keywords as these flags, so a row here is all that a new flag needs.
Options CompileFlags::options() {
    const Options sizes = {
        {"--shape", "INPUT=SIZES", [this](const std::string& text) { add_shape(import, text); },
         "Fix the shape of an input: image=1x3x224x224"},
        {"--dim", "NAME=SIZE", [this](const std::string& text) { add_dim(import, text); }, "Fix a named size: batch=1"},
    };
    const Options code = {
        {"--op", "DOMAIN::NAME=FILE", [this](const std::string& text) { add_operator(import, text); },
         "Compile this C++ file as a custom operator"},
        {"--state", "PAST=PRESENT", [this](const std::string& text) { add_state(import, text); },
         "Let the instance keep this output, and give it to the next run as that input"},
        {"--exact", "", &request.exact, "No method that rounds unlike the plain formula: slower"},
        {"--size-limit", "RATIO", &request.size_limit,
         "Let the weights grow to so many times their size where that is faster; inf for no limit"},
        {"--weights", "f16|bf16|int16|int8", &request.weights,
         "Store weights in fewer bits: less accurate, and faster where memory is the limit"},
        {"--precision", "int16|bf16|tf32|f16",
         [this](const std::string& text) { request.precision = parse_precision(text); },
         "Multiply in fewer bits: faster and less accurate. The last two are for CUDA"},
        {"--quantization", "FILE", &quantization.file, "Replay a record that --quantize wrote"},
        {"--prefer", "METHOD", &request.preferred, "Use it wherever it can; `ingot inspect --offers` lists methods"},
        {"--tuning", "FILE", &replay.file, "Replay a record that --tune wrote"},
        {"--tuning-may-miss", "", &replay.may_miss, "Accept a record that matches no layer, as for a part of a model"},
        {"--no-optimize", "", [this](const std::string&) { request.optimize = false; },
         "Use only the general kernels, to check the tuned ones"},
    };
    const Options pixels = {{"--picture", "INPUT", &picture.input, "This input takes 8-bit pictures of any size"}};
    const Options names = {
        {"--labels", "FILE", &labels, "The names of the classes: one on each line, or a config.json"}};
    return sizes + noting_use(pixels, shapes_the_code) + picture_options(picture) + names +
           noting_use(detection_options(detection) + text_options(text) + code, shapes_the_code) + folder_options() +
           build_options();
}

Options CompileFlags::folder_options() {
    return noting_use({{"--variant", "NAME", &variant, "In a folder with several: q4 for model_q4.onnx"}},
                      shapes_the_code);
}

Options CompileFlags::output_options() {
    return {
        {"-o,--output", "FILE", &output, "The library: .dll, .so, .dylib or .wasm; .a or .lib for a static one",
         Need::kRequired},
        {"--target", "OS-ARCH", &target, "Such as windows-x64; default: what the output's extension implies"},
        {"--device", "LIST", &devices, "Also cuda, opencl or both; the CPU's code is always there"},
        {"--product-name", "TEXT", &product.name, "For a DLL's properties; default: the library's name"},
        {"--product-version", "VERSION", &product.version, "For a DLL's properties: 2.1.0; default: Ingot's version"},
        {"--company", "TEXT", &product.company, "For a DLL's properties"},
        {"--copyright", "TEXT", &product.copyright, "For a DLL's properties"},
    };
}

Options CompileFlags::build_options() {
    const Options code = {
        {"--cpu", "LIST", &cpu, "portable, native, or some of baseline,avx2,avx512; for wasm32, of baseline,relaxed"},
        {"--emit-source", "DIR", &source_folder, "Keep the generated C++, the graph after each pass, and the plan"},
        {"--toolchain", "DIR", &toolchain, "Use this LLVM instead of the ziglang package"},
    };
    return noting_use(code, shapes_the_code) +
           Options{{"--jobs", "N", &jobs, "Compilers at once; default: the usable cores"},
                   force_option(overwrite.force)};
}

void CompileFlags::refuse_steps_without_picture() const {
    if (picture.has_a_step() && picture.input.empty()) {
        fail<UsageError>(
            "--preprocessor, --size, --fit, --mean and their like need --picture INPUT to be compiled in, and are "
            "otherwise for the pictures of --samples; add one of the two");
    }
}

void CompileFlags::protect_inputs(const std::vector<Path>& files) {
    for (const Path& file : files) {
        std::ranges::copy(is_library(file) ? files_of_library(file) : files_of_model(file),
                          std::back_inserter(overwrite.inputs));
    }
    for (const auto& [name, file] : import.custom_operators) {
        overwrite.inputs.push_back(file);
    }
    append(overwrite.inputs, {replay.file, quantization.file, picture.preprocessor, labels, text.tokenizer});
}

CompileResult reporting(CompileOptions options, const std::function<CompileResult(const CompileOptions&)>& work) {
    if (const std::string problem = cache_problem(); !problem.empty()) {
        print_note("warning: " + problem);
    }
    ProgressLine line;
    options.progress = [&](const std::string& stage, i64 done, i64 total) {
        check_interruption();
        line.show(stage, done, total);
    };
    options.note = [&](const std::string& text) {
        line.replace("");
        print_note(text);
    };
    return work(options);
}

Json describe_files(const CompileResult& result) {
    return mapped(result.files, [](const Path& file) {
        return Json{{"path", to_utf8(file)}, {"bytes", std::filesystem::file_size(file)}};
    });
}

void print_files(const Json& files) {
    print_table("lr", mapped(files, [](const Json& file) { return Row{file["path"], byte_text(file["bytes"])}; }));
}

void open_if_folder(Path& file, CompileFlags& flags) {
    flags.models = {file};
    for (const auto& [role, path] : open_model_folder(flags)) {
        print_note(fmt::format("Took the {} from {}.", role, quoted_path(path)));
        flags.overwrite.inputs.push_back(path);
    }
    file = flags.models.front();
}

LibraryOrModel::LibraryOrModel(const Path& file, CompileFlags flags) : library_(file) {
    if (is_library(file)) {
        if (flags.shapes_the_code || (!flags.labels.empty() && !flags.command_reads_labels)) {
            refuse_flags(file);
        }
        return;
    }
    interruptions_.emplace();
    flags.models = {file};
    library_ = reporting(for_this_machine(flags, folder_.emplace().path()), compile_model).files.front();
}

void LibraryOrModel::remove_files() {
    if (folder_) {
        std::error_code ignored;  // Windows keeps a loaded DLL, which then goes with this object
        std::filesystem::remove_all(folder_->path(), ignored);
    }
    interruptions_.reset();
}

void LibraryOrModel::refuse_sizes_for_library(const CompileFlags& flags) const {
    if (!folder_ && !(flags.import.shapes.empty() && flags.import.dims.empty())) {
        refuse_flags(library_);
    }
}

}  // namespace ingot::cli
