#pragma once

#include "ir/graph/model.h"
#include "plan/method.h"
#include "plan/plan.h"
#include "plan/weights.h"

namespace ingot {

struct Planning {
    const Backend& cpu;
    const Backend* gpu;  // if set, the model was lowered for it, and is first divided between the two
    const Request& request;
    bool is_fenced;  // for AddressSanitizer
};

/// The verified plan of a model that has been lowered. Its constants are added to `weights`.
Plan make_plan(Model& model, const Planning& planning, WeightSection& weights);

}  // namespace ingot
