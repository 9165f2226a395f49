#include "ir/graph/graph.h"
#include "support/code_writer.h"

namespace ingot {
namespace {

std::string reference(const Value* value) { return value != nullptr ? fmt::format("%{}", value->id()) : "none"; }

std::string declaration(const Value* value) { return fmt::format("{}: {}", reference(value), value->type()); }

class FieldPrinter final : public FieldVisitor {
public:
    void field(std::string_view name, Value*& value) override { attribute(name, reference(value)); }
    void field(std::string_view name, Expr& expr) override { attribute(name, to_string(expr)); }
    void field(std::string_view name, Size& size) override { attribute(name, to_string(size)); }
    void field(std::string_view name, Tensor& tensor) override {
        attribute(name, tensor.count() <= 8 ? join(tensor.reals(), " ") : "...");
    }
    void field(std::string_view name, std::shared_ptr<Graph>& body) override {
        attribute(name, "\n" + to_string(*body));
    }

    void attribute(std::string_view name, const std::string& text) override {
        text_ += name == last_name_ ? ", " + text : fmt::format(" {}={}", name, text);
        last_name_ = name;
    }

    const std::string& text() const { return text_; }

private:
    std::string text_;
    std::string_view last_name_;
};

}  // namespace

std::string to_string(const Type& type) { return fmt::format("{}[{}]", type.dtype, join(type.shape)); }

std::string to_string(const Node& node) {
    FieldPrinter fields;
    node.operation().visit(fields);
    const std::string binds = node.binds.empty() ? "" : " binds " + join(node.binds);
    return fmt::format("{} = {}{}{}  // {}", join(node.results(), ", ", declaration), node.operation().name(), binds,
                       fields.text(), in_quotes(node.name));
}

std::string to_string(const Graph& graph) {
    CodeWriter out;
    out.line("graph({}) {{", join(graph.parameters(), ", ", declaration));
    for (const Node* node : graph.nodes()) {
        out.lines(to_string(*node));
    }
    out.line("return {}\n}}", join(graph.results(), ", ", reference));
    return out.text();
}

}  // namespace ingot
