// An ONNX file, through the importers, the passes, the plan and the printer.
#include "onnx/import/importer.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/generating.h"

void ingot::fuzz(std::string_view input) {
    accept_refusal([&] {
        NamedModel named{.name = "model", .model = onnx::import_model(onnx::read_model(as_file(input)), {})};
        generate_source({&named, 1});
    });
}
