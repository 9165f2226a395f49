// The ONNX reader, the importers, the passes and the code generator: all of a compile before Clang.
#include "codegen/library.h"
#include "onnx/importer.h"
#include "passes/passes.h"
#include "tests/fuzz/fuzzing.h"
#include "toolchain/target.h"

void ingot::fuzz(std::string_view input) {
    accept_refusal([&] {
        NamedModel named{.name = "model", .model = onnx::import_model(onnx::read_model(as_file(input)), {})};
        run_passes(named.model, {});
        const InstructionSet baseline = baseline_of(host_target());
        generate_library({&named, 1}, {.name = named.name, .baseline = baseline, .instruction_sets = {baseline}});
    });
}
