// An ONNX file, through the importers, the passes, the plan and the printer.
#include "backends/backends.h"
#include "machine/target.h"
#include "onnx/import/importer.h"
#include "plan/pipeline.h"
#include "plan/planner.h"
#include "print/library.h"
#include "tests/fuzz/fuzzing.h"

void ingot::fuzz(std::string_view input) {
    accept_refusal([&] {
        NamedModel named{.name = "model", .model = onnx::import_model(onnx::read_model(as_file(input)), {})};
        const Backend backend{.methods = cpu::all_methods()};
        WeightSection weights;
        lower(named.model, backend, {});
        named.plan = make_plan(named.model, {backend, nullptr, {}, false}, weights);
        generate_library({&named, 1}, weights,
                         {.name = named.name, .target = host_target(), .variants = {host_target().baseline()}});
    });
}
