#pragma once

#include "ir/graph/model.h"
#include "plan/method.h"
#include "plan/transfer.h"

namespace ingot {

/// Divides a model that was lowered for `gpu` between that and the host, and adds the transfers. What an early method
/// took goes to the device; what has no method there stays on the host; the rest goes wherever the work and the
/// transfers together take least time.
Placement place_on_device(Model& model, const Backend& gpu, const Request& request);

}  // namespace ingot
