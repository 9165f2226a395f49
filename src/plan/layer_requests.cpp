#include "plan/layer_requests.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "ir/operations/detection.h"
#include "ir/operations/linear.h"
#include "ir/operations/selection.h"

namespace ingot {
namespace {

/// The most that is computed from a value.
enum class Sequel : u8 { kNoLayer, kLayer, kChoiceAndThenLayer };

/// Returns the most among the graph's parameters. Each result of a body is taken to depend on all its parameters.
Sequel find_layers_before_choices(const Graph& graph, Sequel of_results, std::unordered_set<const Node*>& found) {
    std::unordered_map<const Value*, Sequel> sequels;
    const auto raise = [&](const Values& values, Sequel sequel) {
        for (const Value* value : values) {
            sequels[value] = std::max(sequels[value], sequel);
        }
    };
    const auto most_of = [&](const Values& values) {
        Sequel most = Sequel::kNoLayer;
        for (const Value* value : values) {
            most = std::max(most, sequels[value]);
        }
        return most;
    };
    raise(graph.results(), of_results);
    const std::vector<Node*> nodes = graph.nodes();
    for (const Node* node : std::views::reverse(nodes)) {
        const Sequel after = most_of(node->results());
        raise(node->operands(), after);
        if (node->as<MatMul>() != nullptr || node->as<Conv>() != nullptr) {
            raise(node->operands(), Sequel::kLayer);
            if (after == Sequel::kChoiceAndThenLayer) {
                found.insert(node);
            }
        } else if (after == Sequel::kLayer && (node->as<TopK>() != nullptr || node->as<Suppress>() != nullptr)) {
            raise(node->operands(), Sequel::kChoiceAndThenLayer);
        }
        for (const Graph* body : node->bodies()) {
            raise(node->operands(), find_layers_before_choices(*body, after, found));
        }
    }
    return most_of(graph.parameters());
}

}  // namespace

LayerRequests::LayerRequests(const Graph& graph, const Request& request)
    : given_(request), finer_(request), unrounded_(request) {
    unrounded_.weights = "f32";
    // Tensor cores serve all of a library's tiles or none, so their method must know of them to decline.
    if (is_for_processors(request.precision)) {
        unrounded_.precision = Precision::kFloat32;
    }
    if (request.precision == Precision::kBfloat16) {
        finer_.precision = Precision::kInt16;
        finer_.weights = to_string(Precision::kInt16);
        find_layers_before_choices(graph, Sequel::kNoLayer, before_choices_);
    }
}

const Request& LayerRequests::of(const Node& node) const {
    if (const auto* product = node.as<MatMul>();
        product != nullptr && product->left_side == LeftSide::kNeedsAllDigits) {
        return unrounded_;
    }
    return before_choices_.contains(&node) ? finer_ : given_;
}

}  // namespace ingot
