#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// The C++ file of a custom operator.
struct CustomSource {
    std::string file_name;
    std::string text;
};

/// Calls a function of the user's, as kernels/general/custom.h lays out.
struct CustomCall final : Operation {
    /// `shape` has one result, the sizes that the signature leaves open. `compute` has the operator's outputs.
    enum class Function : u8 { kShape, kCompute };

    struct Attribute {
        std::string name;
        std::vector<i64> integers;
        std::vector<float> reals;
        std::vector<std::string> text;  // at most one
    };

    std::shared_ptr<const CustomSource> source;
    Function function = Function::kCompute;
    Values inputs;
    std::vector<Attribute> attributes;

    const char* name() const override { return "custom"; }
    void visit(FieldVisitor& visit) override {
        visit.attribute("file", source->file_name);
        visit("function", function);
        visit("inputs", inputs);
        for (Attribute& attribute : attributes) {
            visit(attribute.name, attribute.integers);
            visit(attribute.name, attribute.reals);
            visit(attribute.name, attribute.text);
        }
    }
};

}  // namespace ingot
