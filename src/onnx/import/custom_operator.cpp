#include "onnx/import/custom_operator.h"

#include <algorithm>

#include "onnx/common/axes.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

constexpr const char* kExample = R"(INGOT_SIGNATURE("float32[n, 4], int64[] -> float32[n, ?]");)";

std::string consume_word(std::string_view& text) {
    std::string word(text.begin(), std::ranges::find_if_not(text, is_word));
    text.remove_prefix(word.size());
    return word;
}

ElementType plain_type(const std::string& name) {
    std::vector<std::string> names;
    for (int code = 0; code <= static_cast<int>(DType::kF64); ++code) {
        const ElementType type = element_type_of(static_cast<DType>(code));
        if (names.emplace_back(to_string(type)) == name) {
            return type;
        }
    }
    fail("its signature has the type {}, which is none of {}", in_quotes(name), join(names));
}

[[noreturn]] void refuse_signature(std::string_view rest) {
    fail("cannot understand its signature at {}; write it like {}", in_quotes(rest), kExample);
}

std::vector<Signature::Operand> consume_operands(std::string_view& text) {
    std::vector<Signature::Operand> operands;
    do {
        Signature::Operand& operand = operands.emplace_back();
        operand.type = plain_type(consume_word(text));
        if (!consume(text, "[")) {
            refuse_signature(text);
        }
        operand.has_ellipsis = consume(text, "...");
        while (!consume(text, "]")) {
            const bool separated = (operand.sizes.empty() && !operand.has_ellipsis) || consume(text, ",");
            if (!separated || operand.sizes.emplace_back(consume(text, "?") ? "?" : consume_word(text)).empty()) {
                refuse_signature(text);
            }
        }
    } while (consume(text, ","));
    return operands;
}

/// The macro must start a line, so that a comment may mention it.
Signature read_signature(const std::string& source) {
    const std::size_t start = ("\n" + source).find("\nINGOT_SIGNATURE");
    if (start == std::string::npos) {
        fail("it has no line like {}", kExample);
    }
    std::string dense = source.substr(start, source.find(')', start) - start);
    std::erase_if(dense, [](char letter) { return is_blank(letter) || letter == '"'; });
    std::string_view rest = dense;
    consume(rest, "INGOT_SIGNATURE(");
    Signature signature{.inputs = consume_operands(rest)};
    if (!consume(rest, "->")) {
        refuse_signature(rest);
    }
    signature.outputs = consume_operands(rest);
    if (!rest.empty()) {
        refuse_signature(rest);
    }
    return signature;
}

/// What the names in a signature stand for at one node.
class SizeNames {
public:
    explicit SizeNames(NodeImport& node) : node_(node) {}

    Value* match(i64 position, const Signature::Operand& operand) {
        const i64 named = length(operand.sizes);
        Value* value = operand.has_ellipsis ? node_.input(position, named) : node_.input(position, named, named);
        if (value->dtype() != traits(operand.type).carrier) {
            fail("input {} is {}, but the operator's signature says {}", position, node_.input_type(position),
                 operand.type);
        }
        const Shape leading(value->shape().begin(), value->shape().end() - named);
        if (operand.has_ellipsis && !ellipsis_) {
            ellipsis_ = leading;
        }
        Shape wanted = leading_axes(operand);
        if (wanted.size() != leading.size()) {
            fail("'...' stands for {} axes in input {}, but for {} before", leading.size(), position, wanted.size());
        }
        for (const std::string& word : operand.sizes) {
            const Size& actual = value->dim(length(wanted));
            const std::optional<i64> number = number_from<i64>(word);
            wanted.push_back(word == "?" ? actual
                                         : (number ? *number : sizes_.try_emplace(word, actual).first->second));
        }
        require_sizes(node_.builder(), value, wanted,
                      fmt::format("input {} is {{}}, but the operator's signature needs {{}}", position));
        return value;
    }

    /// Takes the sizes that are left open from the front of `open`.
    Type type_of(const Signature::Operand& operand, std::span<const Size>& open) const {
        Shape shape = leading_axes(operand);
        for (const std::string& word : operand.sizes) {
            if (word == "?") {
                shape.push_back(
                    node_.builder().require_extent(open.front(), "a size from the operator's shape function"));
                open = open.subspan(1);
            } else if (const std::optional<i64> number = number_from<i64>(word)) {
                shape.push_back(node_.builder().require_extent(*number, "a size in the operator's signature"));
            } else if (sizes_.contains(word)) {
                shape.push_back(sizes_.at(word));
            } else {
                fail("no input in its signature has the size {}; write ? and give it in `shape`", in_quotes(word));
            }
        }
        return {.dtype = traits(operand.type).carrier, .shape = shape};
    }

private:
    Shape leading_axes(const Signature::Operand& operand) const {
        if (!operand.has_ellipsis) {
            return {};
        }
        if (!ellipsis_) {
            fail("its signature has '...' in an output, but in no input");
        }
        return *ellipsis_;
    }

    NodeImport& node_;
    std::map<std::string, Size> sizes_;
    std::optional<Shape> ellipsis_;
};

std::vector<CustomCall::Attribute> read_attributes(NodeImport& node, const NodeProto& proto) {
    std::vector<CustomCall::Attribute> attributes;
    for (const Attribute& given : proto.attributes) {
        using Kind = Attribute::Kind;
        const std::vector<Kind> plain{Kind::kInt, Kind::kInts, Kind::kFloat, Kind::kFloats, Kind::kString};
        if (std::ranges::count(plain, given.kind) == 0) {
            fail("the attribute {} is not a number, a list of numbers or a string; make it an input",
                 in_quotes(given.name));
        }
        attributes.push_back(
            {.name = given.name,
             .integers = given.kind == Kind::kInt ? std::vector{node.integer(given.name)} : given.ints,
             .reals =
                 given.kind == Kind::kFloat ? std::vector{static_cast<float>(node.real(given.name))} : given.floats,
             .text = given.kind == Kind::kString ? std::vector{node.text(given.name)} : std::vector<std::string>()});
        node.ignore(given.name);
    }
    return attributes;
}

}  // namespace

CustomOperators::CustomOperators(const std::map<std::string, Path>& files) {
    for (const auto& [name, path] : files) {
        std::string text(map_file(path).view());
        text.erase(0, text.starts_with("\xEF\xBB\xBF") ? 3 : 0);  // Visual Studio's byte order mark
        const Signature signature = concerning("--op " + quoted_path(path), [&] { return read_signature(text); });
        operators_[name] = {std::make_shared<CustomSource>(CustomSource{to_utf8(path), text}), signature};
    }
}

const CustomOperator* CustomOperators::find(const NodeProto& node) const {
    const auto found = operators_.find(qualified_name(node));
    return found != operators_.end() ? &found->second : nullptr;
}

std::string qualified_name(const NodeProto& node) {
    return node.domain.empty() ? node.op_type : node.domain + "::" + node.op_type;
}

void import_custom(NodeImport& node, const NodeProto& proto, const CustomOperator& custom) {
    Builder& builder = node.builder();
    const Signature& signature = custom.signature;
    if (node.input_count() != length(signature.inputs) || node.output_count() > length(signature.outputs)) {
        fail("it has {} inputs and {} outputs, but the signature in {} has {} and {}", node.input_count(),
             node.output_count(), in_quotes(custom.source->file_name), signature.inputs.size(),
             signature.outputs.size());
    }
    CustomCall call;
    call.source = custom.source;
    call.attributes = read_attributes(node, proto);
    SizeNames names(node);
    for (const Signature::Operand& operand : signature.inputs) {
        call.inputs.push_back(names.match(length(call.inputs), operand));
    }

    i64 open_count = 0;
    for (const Signature::Operand& operand : signature.outputs) {
        open_count += std::ranges::count(operand.sizes, "?");
    }
    CustomCall measure = call;
    measure.function = CustomCall::Function::kShape;
    const Shape computed =
        open_count > 0 ? builder.read_sizes(builder.add(measure, {DType::kI64, {open_count}})) : Shape();
    std::span<const Size> open = computed;
    const std::vector<Type> types =
        mapped(signature.outputs, [&](const Signature::Operand& operand) { return names.type_of(operand, open); });
    node.set_outputs(
        mapped(builder.add_node(call, types).results(), [&](Value* result) { return node.typed(result); }));
}

}  // namespace ingot::onnx
