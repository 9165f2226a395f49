// The rest of a compile, for the fuzzers that read models.
#pragma once

#include "backends/backends.h"
#include "machine/target.h"
#include "plan/pipeline.h"
#include "plan/planner.h"
#include "print/library.h"

namespace ingot {

/// Takes the models through the passes, the plan and the printer.
inline void generate_source(std::span<NamedModel> models) {
    const Backend backend{.methods = cpu::all_methods()};
    WeightSection weights;
    for (NamedModel& named : models) {
        lower(named.model, backend, {});
        named.plan = make_plan(named.model, {backend, nullptr, {}, false}, weights);
        named.model.hide_states();
    }
    generate_library(models, weights,
                     {.name = models[0].name, .target = host_target(), .variants = {host_target().baseline()}});
}

}  // namespace ingot
