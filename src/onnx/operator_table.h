#pragma once

#include "onnx/node_import.h"

namespace ingot::onnx {

struct Operator {
    const char* name;
    int since;                         // the oldest opset whose form of it is imported
    void (*import)(NodeImport& node);  // null for If, which takes over the nodes that follow it: see branching.h
    const char* limits = "";           // for docs/operators.md
};

using Operators = std::vector<Operator>;

/// The file operators/NAME.cpp defines `Operators NAME_operators()`. The build lists them in `operator_families`.
struct Family {
    const char* name;
    Operators (*operators)();
};

std::vector<Family> operator_families();

/// Null if the default domain has no such operator that Ingot imports.
const Operator* find_operator(const std::string& name);

}  // namespace ingot::onnx
