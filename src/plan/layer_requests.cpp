#include "plan/layer_requests.h"

#include <ranges>

#include "ir/operations/attention.h"
#include "ir/operations/detection.h"
#include "ir/operations/linear.h"
#include "ir/operations/selection.h"

namespace ingot {
namespace {

/// What is computed from a value.
using Sequels = unsigned;
constexpr Sequels kLayer = 1;
constexpr Sequels kSuppression = 2;
constexpr Sequels kChoiceAndThenLayer = 4;

/// Returns those of the graph's parameters. Each result of a body is taken to depend on all its parameters.
Sequels find_sequels(const Graph& graph, Sequels of_results, std::unordered_map<const Node*, Sequels>& of_layers) {
    std::unordered_map<const Value*, Sequels> sequels;
    const auto add = [&](const Values& values, Sequels more) {
        for (const Value* value : values) {
            sequels[value] |= more;
        }
    };
    const auto all_of = [&](const Values& values) {
        Sequels all = 0;
        for (const Value* value : values) {
            all |= sequels[value];
        }
        return all;
    };
    add(graph.results(), of_results);
    const std::vector<Node*> nodes = graph.nodes();
    for (const Node* node : std::views::reverse(nodes)) {
        const Sequels after = all_of(node->results());
        const bool suppresses = node->as<Suppress>() != nullptr;
        add(node->operands(), after | (suppresses ? kSuppression : 0));
        if (node->as<MatMul>() != nullptr || node->as<Conv>() != nullptr || node->as<Attention>() != nullptr) {
            add(node->operands(), kLayer);
            of_layers[node] = after;
        } else if ((after & kLayer) != 0 && (suppresses || node->as<TopK>() != nullptr)) {
            add(node->operands(), kChoiceAndThenLayer);
        }
        for (const Graph* body : node->bodies()) {
            add(node->operands(), find_sequels(*body, after, of_layers));
        }
    }
    return all_of(graph.parameters());
}

}  // namespace

LayerRequests::LayerRequests(const Graph& graph, const Request& request)
    : given_(request), finer_(request), before_suppression_(request), unrounded_(request) {
    unrounded_.weights = "f32";
    // Tensor cores serve all of a library's tiles or none, so their method must know of them to decline.
    if (is_for_processors(request.precision)) {
        unrounded_.precision = Precision::kFloat32;
    }
    if (request.precision == Precision::kBfloat16) {
        finer_.precision = Precision::kInt16;
        finer_.weights = to_string(Precision::kInt16);
        before_suppression_.precedes_suppression = true;
        find_sequels(graph, 0, sequels_);
    }
}

const Request& LayerRequests::of(const Node& node) const {
    if (const auto* product = node.as<MatMul>();
        product != nullptr && product->left_side == LeftSide::kNeedsAllDigits) {
        return unrounded_;
    }
    const auto found = sequels_.find(&node);
    const Sequels after = found != sequels_.end() ? found->second : 0;
    if ((after & kChoiceAndThenLayer) != 0) {
        return finer_;
    }
    return (after & kSuppression) != 0 ? before_suppression_ : given_;
}

}  // namespace ingot
