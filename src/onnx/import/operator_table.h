#pragma once

#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// One form of an operator. A name may have several, each of which serves up to the `since` of the next.
struct Operator {
    const char* name;                  // "DOMAIN::NAME" outside the default domain; the domain "*" stands for any
    int since;                         // the oldest opset that has this form
    void (*import)(NodeImport& node);  // null for If, which takes over the nodes that follow it: see branching.h
    const char* limits = "";           // for docs/reference/operators.md
};

using Operators = std::vector<Operator>;

/// The file operators/NAME.cpp defines `Operators NAME_operators()`. The build lists them in `operator_families`.
struct Family {
    const char* name;
    Operators (*operators)();
};

std::vector<Family> operator_families();

/// The form for `opset`, or the oldest if all are newer. Null if Ingot has no such operator.
const Operator* find_operator(const std::string& name, i64 opset = 0);

}  // namespace ingot::onnx
