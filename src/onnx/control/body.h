#pragma once

#include <unordered_map>

#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// The graph of a branch or a loop while it is being built. It is closed: an outer value gets in only by `capture`.
/// The outer graph may still grow meanwhile, because the If or Loop is added last.
class Body {
public:
    /// The two branches of an If share one list of `arguments`.
    explicit Body(Builder& outer, std::shared_ptr<Values> arguments = std::make_shared<Values>());
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;

    Builder& builder() { return builder_; }
    const Values& arguments() const { return *arguments_; }

    /// A value of the outer graph, as the body sees it. Constants and sizes are made again, so that they still fold.
    /// A loop adds its carried parameters first.
    Value* capture(Value* outer);
    Binding capture(const Binding& outer);

    /// Whether the size has a symbol that may mean nothing outside.
    bool is_local(const Size& size) const;

    std::shared_ptr<Graph> finish(Values results);
    /// Instead of `finish`: moves the nodes to the end of the outer graph, and returns `results` as they are there.
    Bindings dissolve(const Bindings& results);

private:
    void add_missing_parameters();

    Builder& outer_;
    std::shared_ptr<Graph> graph_;
    Builder builder_;
    i64 first_id_;
    std::shared_ptr<Values> arguments_;
    Values parameters_;  // one for each of the first arguments
    std::unordered_map<const Value*, Value*> captured_;
};

}  // namespace ingot::onnx
