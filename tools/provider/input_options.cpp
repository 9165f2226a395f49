#include "tools/provider/input_options.h"

#include <algorithm>

#include "ir/expr/types.h"
#include "onnx/import/importer.h"
#include "support/error.h"

namespace ingot::provider {
namespace {

constexpr std::size_t kLargestFrozenBytes = 256;

std::vector<onnx::Dimension> fixed_dimensions(const std::vector<i64>& shape) {
    return mapped(shape, [](i64 size) { return onnx::Dimension{.value = size}; });
}

}  // namespace

void fix_input_shapes(onnx::GraphProto& graph, const Options& options, const std::vector<std::string>& required) {
    if (options.input_shapes.empty()) {
        return;
    }
    const std::vector<std::string>& names = options.input_names.empty() ? required : options.input_names;
    if (names.size() != options.input_shapes.size()) {
        fail("input_shapes has {} shapes, which do not pair up with the model's inputs {}; give input_names",
             options.input_shapes.size(), join(required, ", ", in_quotes));
    }
    onnx::NamedSizes named_sizes;
    for (std::size_t index = 0; index < names.size(); ++index) {
        const auto input = std::ranges::find(graph.inputs, names[index], &onnx::ValueInfo::name);
        if (input == graph.inputs.end()) {
            fail("input_names has {}, but the model's inputs are {}", in_quotes(names[index]),
                 join(required, ", ", in_quotes));
        }
        if (input->type.kind != onnx::TypeProto::Kind::kTensor) {
            fail("input_shapes has a shape for {}, which is not a tensor", in_quotes(input->name));
        }
        onnx::note_given_shape("input_shapes", input->name, input->type, options.input_shapes[index], named_sizes);
        input->type.shape = fixed_dimensions(options.input_shapes[index]);
    }
    for (onnx::ValueInfo& input : graph.inputs) {
        for (i64 axis = 0; input.type.shape && axis < length(*input.type.shape); ++axis) {
            if (onnx::Dimension& size = (*input.type.shape)[axis]; named_sizes[size.name]) {
                size = {.value = named_sizes.at(size.name)};
            }
        }
    }
}

void thaw_weights(onnx::GraphProto& graph) {
    std::vector<onnx::TensorProto> frozen;
    for (const onnx::TensorProto& tensor : graph.initializers) {
        const std::optional<ElementType> element = element_type_from_code(tensor.data_type);
        if (!element || !is_float(traits(*element).carrier) || tensor.data.size() <= kLargestFrozenBytes) {
            frozen.push_back(tensor);
            continue;
        }
        onnx::TypeProto type{.kind = onnx::TypeProto::Kind::kTensor, .data_type = tensor.data_type};
        type.shape = fixed_dimensions(tensor.dims);
        graph.inputs.push_back({.name = tensor.name, .type = type});
    }
    graph.initializers = frozen;
}

}  // namespace ingot::provider
