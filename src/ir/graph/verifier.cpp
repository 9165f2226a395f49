#include <algorithm>
#include <unordered_set>

#include "ir/graph/model.h"
#include "ir/operations/basic.h"
#include "support/error.h"

namespace ingot {
namespace {

class Verifier {
public:
    void bind(const Shape& sizes) {
        for (const Size& size : sizes) {
            for_each_symbol(size, [&](const Atom& symbol) { symbols_.insert(symbol.id); });
        }
    }

    bool is_bound(const Size& size) const {
        bool bound = true;
        for_each_symbol(size, [&](const Atom& symbol) { bound = bound && symbols_.contains(symbol.id); });
        return bound;
    }

    void check(const Graph& graph) {
        std::unordered_set<const Value*> defined(graph.parameters().begin(), graph.parameters().end());
        const auto is_defined = [&](const Value* value) { return defined.contains(value); };
        for (const Node* node : graph.nodes()) {
            expect(std::ranges::all_of(node->operands(), is_defined), *node, "uses a value that is not defined there");
            bind(node->binds);
            for (const Graph* body : node->bodies()) {
                check(*body);
            }
            for_each_size(*node, [&](const Size& size) { expect(is_bound(size), *node, "uses an unbound symbol"); });
            check_types(*node);
            defined.insert(node->results().begin(), node->results().end());
        }
        INGOT_ASSERT(std::ranges::all_of(graph.results(), is_defined));
    }

private:
    static void expect(bool holds, const Node& node, const char* complaint) {
        if (!holds) {
            fail<InternalError>("this node {}: {}", complaint, node);
        }
    }

    static void check_types(const Node& node) {
        const Expr* epilogue = node.operation().epilogue();
        expect(epilogue == nullptr || stores_result(*epilogue, node), node, "has an epilogue that does not fit it");
        expect(node.operation().fits(node), node, "has operands or results that do not fit it");
    }

    std::unordered_set<i64> symbols_;
};

}  // namespace

void verify(const Model& model) {
    Verifier verifier;
    for (const Port& input : model.inputs) {
        verifier.bind(input.shape);
        verifier.bind({input.rank.value_or(0)});
    }
    for (const Value* parameter : model.graph->parameters()) {
        verifier.bind(parameter->shape());
    }
    verifier.check(*model.graph);
    for (const Port& output : model.outputs) {
        INGOT_ASSERT(std::ranges::all_of(output.shape, [&](const Size& size) { return verifier.is_bound(size); }));
        INGOT_ASSERT(verifier.is_bound(output.rank.value_or(0)));
    }
}

}  // namespace ingot
