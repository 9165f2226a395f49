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

    // The value of a sequence holds the elements of all its items. `shape` describes each item, with -1 for a size that
    // is not fixed. These are positions among the graph's parameters or results, after those of all the ports.
    std::optional<i64> table;  // of a sequence: see runtime/sequence_table.h
    std::optional<i64> flag;   // of an optional: a bool that says whether it is present
    bool has_rank = true;      // false if the number of axes, of the tensor or of the items, follows the data
    std::optional<Size> rank;  // of such a tensor, whose `shape` starts with 1s for the axes that it lacks

    bool is_sequence() const { return table.has_value(); }
    bool is_optional() const { return flag.has_value(); }
    bool is_tensor() const { return !is_sequence() && !is_optional(); }
};

/// A graph with its signature. Inputs match the graph's first parameters, and outputs its first results, in order.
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
