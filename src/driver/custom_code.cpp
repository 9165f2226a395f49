#include "driver/custom_code.h"

#include <algorithm>

#include "backends/cpu/general/custom.h"
#include "onnx/import/custom_operator.h"
#include "support/system.h"

namespace ingot {
namespace {

LibrarySource library_of(const onnx::CustomOperator& custom, const std::vector<Variant>& sets) {
    const bool needs_shape = std::ranges::any_of(
        custom.signature.outputs, [](const auto& output) { return std::ranges::count(output.sizes, "?") > 0; });
    LibrarySource library{.name = "custom"};
    for (const Variant& set : sets) {
        const std::string& caller = library.exports.emplace_back("custom_" + set.name);
        library.units.push_back({.file_name = caller + ".cpp",
                                 .text = cpu::custom_code_alone(*custom.source, needs_shape, caller),
                                 .variant = set});
    }
    return library;
}

}  // namespace

void check_custom_code(const std::map<std::string, Path>& files, const std::vector<Variant>& sets,
                       const Toolchain& toolchain, const BuildOptions& library) {
    const onnx::CustomOperators operators(files);
    const InterruptionScope interruptions;
    for (const auto& [name, custom] : operators.all()) {
        const TemporaryFolder folder;
        const BuildOptions alone{.target = library.target,
                                 .output = folder.path() / library.output.filename(),
                                 .jobs = library.jobs,
                                 .sanitizer = library.sanitizer};
        try {
            SourceFolder none({}, {});
            build_library(library_of(custom, sets), toolchain, alone, none);
        } catch (const InternalError& error) {
            const std::string_view message = error.what();
            fail("the custom operator in {} does not build; see docs/custom-operators.md for what it may use:\n{}",
                 in_quotes(custom.source->file_name), message.substr(message.find('\n') + 1));
        }
    }
}

}  // namespace ingot
