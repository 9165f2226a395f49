#pragma once

#include "ir/graph/model.h"
#include "plan/method.h"

namespace ingot {

using AfterPass = std::function<void(const std::string& pass, const Model& model, double seconds)>;

/// Turns an imported model into one whose every node has a method.
void lower(Model& model, const Backend& backend, const Request& request, const AfterPass& after_pass = {});

}  // namespace ingot
