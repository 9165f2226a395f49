#pragma once

#include "ir/model.h"
#include "ir/transfer.h"

namespace ingot {

/// Decides where each node of a model that has been through the passes runs, and adds the transfers between them.
/// Products, convolutions and attention go to the device; what has no kernel there stays on the host; the rest goes
/// wherever the work and the transfers together take least time.
Placement place_on_device(Model& model, const std::function<bool(const Node&)>& has_device_kernel);

}  // namespace ingot
