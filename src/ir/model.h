#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace ingot {

/// An input or output as the caller sees it. Its value in the graph holds the bits: see `ElementTraits::storage`.
struct Port {
    std::string name;
    ElementType element_type = ElementType::kFloat32;
    Shape shape;                          // of an input, each is a constant or a symbol that the input binds
    std::vector<std::string> axis_names;  // one for each axis; empty where it has none
};

/// A graph with its signature. Inputs match the graph's parameters, and outputs its results, in order.
struct Model {
    std::shared_ptr<Graph> graph = std::make_shared<Graph>();
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<std::pair<std::string, std::string>> metadata;
    std::string source_sha256;
};

/// Throws `InternalError` if a value or symbol is used where it is not defined, or a node's types do not fit it.
void verify(const Model& model);

}  // namespace ingot
