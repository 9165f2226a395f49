#pragma once

#include <unordered_set>

#include "ir/graph/model.h"
#include "ir/operations/basic.h"
#include "plan/method.h"

namespace ingot {

/// A copy from the host's memory to the device's, or back.
struct Transfer final : Operation {
    Value* source;

    explicit Transfer(Value* operand) : source(operand) {}
    INGOT_OPERATION("transfer", source)
};

/// Which values lie in a device's memory. A node other than a transfer, an If or a Loop runs where its results lie, and
/// its operands lie there too. The model's inputs count as the host's.
struct Placement {
    std::unordered_set<i64> device_ids;

    bool on_device(Value* value) const { return device_ids.contains(without_reshapes(value)->id()); }
};

/// Divides a model that was lowered for `gpu` between that and the host, and adds the transfers. What an early method
/// took goes to the device; what has no method there stays on the host; the rest goes wherever the work and the
/// transfers together take least time.
Placement place_on_device(Model& model, const Backend& gpu, const Request& request);

}  // namespace ingot
