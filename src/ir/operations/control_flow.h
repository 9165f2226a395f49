#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Runs one of two bodies, whose parameters are `arguments`. Where the bodies' results differ in a size, the node's
/// result has a symbol there, which the node binds.
struct If final : Operation {
    Size condition;
    Values arguments;
    std::shared_ptr<Graph> then_body;
    std::shared_ptr<Graph> else_body;

    const char* name() const override { return "if"; }
    bool fits(const Node& node) const override;
    void visit(FieldVisitor& visit) override {
        visit("condition", condition);
        visit("arguments", arguments);
        visit("then", then_body);
        visit("else", else_body);
    }
};

/// Runs `body` while `proceed` holds, at most `limit` times. The body's parameters are the carried values and then
/// `arguments`; its results, and the node's, are the next carried values.
///
/// The node binds `iteration`, and a symbol for each size of a carried parameter that changes between iterations.
/// The node's results have the types of those parameters. `proceed` is evaluated after the body, and may use its
/// symbols.
struct Loop final : Operation {
    Size limit;
    Size iteration;
    Size proceed;
    Values initial;
    Values arguments;
    std::shared_ptr<Graph> body;

    INGOT_OPERATION("loop", limit, iteration, proceed, initial, arguments, body)
    bool fits(const Node& node) const override;
};

/// Of an If or a Loop.
inline const Values& arguments_of(const Node& node) {
    return node.as<If>() != nullptr ? node.as<If>()->arguments : node.as<Loop>()->arguments;
}

}  // namespace ingot
