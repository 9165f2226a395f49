#include "calibrate/layers.h"

#include <bit>
#include <cmath>
#include <unordered_set>

#include "ir/graph/views.h"
#include "ir/operations/quantized.h"
#include "optimize/integer_products.h"
#include "optimize/passes.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr i64 kFewestFilters = 8;  // fewer would leave most of a panel empty
constexpr i64 kSmallestConvolution = 128;
constexpr i64 kSmallestProduct = 1024;
constexpr i64 kSmallestEmbedding = 16'384;
constexpr i64 kShortestEmbedding = 16;  // shorter rows hold coordinates or numbers of classes

bool is_finite_constant(const Value* value) {
    const Tensor* tensor = value->dtype() == DType::kF32 ? constant_of(value) : nullptr;
    const i64 count = tensor != nullptr ? tensor->count() : 0;
    for (i64 position = 0; position < count; ++position) {
        if (!std::isfinite(tensor->at<float>(position))) {
            return false;
        }
    }
    return count > 0;
}

/// The matrix of which `map` looks up whole rows.
Value* table_of(const Map& map) {
    for (const Expr& element : loads_in(map.body)) {
        if (element->source->rank() == 2 && !element.argument(0).as_size() && element.argument(1).as_size()) {
            return element->source;
        }
    }
    return nullptr;
}

std::optional<WeightedLayer> as_layer(Node& node) {
    if (const auto* conv = node.as<Conv>(); conv != nullptr && may_multiply_bytes(*conv)) {
        return WeightedLayer{.kind = WeightedLayer::Kind::kConvolution, .node = &node, .weights = conv->weights};
    }
    if (const auto* product = node.as<MatMul>(); product != nullptr && product->right->rank() == 2 &&
                                                 product->left_side != LeftSide::kHidesRight &&
                                                 product->left_side != LeftSide::kNeedsAllDigits) {
        return WeightedLayer{.kind = WeightedLayer::Kind::kProduct, .node = &node, .weights = product->right};
    }
    if (Value* table = node.as<Map>() != nullptr ? table_of(*node.as<Map>()) : nullptr) {
        return WeightedLayer{.kind = WeightedLayer::Kind::kTable, .node = &node, .weights = table};
    }
    return std::nullopt;
}

/// The nodes whose weights are computed from codes, which folding is about to hide.
std::unordered_set<const Node*> readers_of_codes(const Graph& graph) {
    std::unordered_set<const Value*> decoded;
    std::unordered_set<const Node*> readers;
    const auto is_decoded = [&](const Value* value) { return decoded.contains(value); };
    for (Node* node : graph.nodes()) {
        if (const std::optional<WeightedLayer> layer = as_layer(*node); layer && is_decoded(layer->weights)) {
            readers.insert(node);
        }
        if ((node->as<Constant>() != nullptr && is_byte(node->result()->dtype())) ||
            std::ranges::any_of(node->operands(), is_decoded)) {
            decoded.insert(node->results().begin(), node->results().end());
        }
    }
    return readers;
}

}  // namespace

std::string WeightedLayer::name() const { return inert(node->name); }

std::string WeightedLayer::digest() const {
    const Tensor& tensor = *constant_of(weights);
    u64 sum = 0;
    for (i64 position = 0, count = tensor.count(); position < count; ++position) {
        const u64 spread = (u64{std::bit_cast<u32>(tensor.at<float>(position))} + 1) * 0x9E3779B97F4A7C15U;
        sum += spread ^ (spread >> 32U);
    }
    return fmt::format("{:016x}", sum);
}

Value* WeightedLayer::input() const {
    if (kind == Kind::kConvolution) {
        return node->as<Conv>()->input;
    }
    return kind == Kind::kProduct ? node->as<MatMul>()->left : nullptr;
}

i64 WeightedLayer::channels() const {
    if (kind == Kind::kConvolution) {
        return weights->dim(1).value() * node->as<Conv>()->groups;
    }
    return kind == Kind::kProduct ? weights->dim(0).value() : 0;
}

bool WeightedLayer::gains() const {
    const i64 count = weights->count().value();
    if (is_quantized_already || (input() != nullptr && constant_of(input()) != nullptr)) {
        return false;
    }
    if (kind == Kind::kTable) {
        return count >= kSmallestEmbedding && weights->dim(1).value() >= kShortestEmbedding;
    }
    if (kind == Kind::kProduct) {
        return count >= kSmallestProduct && weights->dim(1).value() >= kFewestFilters;
    }
    const i64 groups = node->as<Conv>()->groups;
    const i64 filters = weights->dim(0).value();
    const bool is_depthwise = groups == filters && groups == channels();
    return count >= kSmallestConvolution && count / filters <= kDeepestExactSum &&
           (is_depthwise ? filters : filters / groups) >= kFewestFilters;
}

Value* WeightedLayer::origin() const {
    Value* value = input();
    while (const std::optional<Transposition> moved = as_transposition(value)) {
        value = moved->source;
    }
    return value;
}

std::vector<WeightedLayer> find_layers(Model& model) {
    remove_dead_code(model);
    Graph& graph = *model.graph;
    const std::unordered_set<const Node*> quantized = readers_of_codes(graph);
    i64 budget = folding_budget(graph);
    fold_constants(graph, budget);
    std::vector<WeightedLayer> layers;
    for (Node* node : graph.nodes()) {
        if (std::optional<WeightedLayer> layer = as_layer(*node); layer && is_finite_constant(layer->weights)) {
            layer->is_quantized_already = quantized.contains(node);
            layers.push_back(*layer);
        }
    }
    return layers;
}

std::vector<WeightedLayer> layers_of(const QuantizationRecord& record, Model& model) {
    std::multimap<std::pair<std::string, std::string>, WeightedLayer> unclaimed;
    for (const WeightedLayer& layer : find_layers(model)) {
        unclaimed.emplace(std::pair(layer.name(), layer.digest()), layer);
    }
    return mapped(record, [&](const LayerRecord& entry) {
        const auto [first, end] = unclaimed.equal_range({entry.name, entry.weights});
        if (first == end) {
            fail(
                "the model has no layer {} with the weights that the quantization record was made for; a model that "
                "has changed needs a new record, from --quantize",
                in_quotes(entry.name));
        }
        const WeightedLayer layer = unclaimed.extract(first).mapped();
        if (length(entry.input_means) != layer.channels() ||
            entry.input_grid.has_value() != (layer.kind == WeightedLayer::Kind::kConvolution)) {
            fail("the quantization record is damaged at layer {}; make a new one with --quantize",
                 in_quotes(entry.name));
        }
        return layer;
    });
}

std::vector<std::vector<i64>> groups_of(const std::vector<WeightedLayer>& layers) {
    std::vector<std::vector<i64>> groups;
    std::map<std::pair<WeightedLayer::Kind, const Value*>, std::size_t> positions;
    for (i64 index = 0; index < length(layers); ++index) {
        const WeightedLayer& layer = layers[index];
        const Value* shared = layer.input() != nullptr ? layer.origin() : layer.weights;
        const auto [position, is_new] = positions.try_emplace({layer.kind, shared}, groups.size());
        (is_new ? groups.emplace_back() : groups[position->second]).push_back(index);
    }
    return groups;
}

}  // namespace ingot
