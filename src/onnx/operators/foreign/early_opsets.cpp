// The forms that operators had before opset 7, and the experimental operators that ONNX withdrew in opset 10.
// Most are restated in a later form, so that no other importer needs to know of them.
#include <algorithm>

#include "ir/operations/normalization.h"
#include "onnx/common/axes.h"
#include "onnx/common/convolution.h"
#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr i64 kSettledOpset = 7;

Binding sizes_operand(const NodeImport& node, const Shape& sizes) {
    return {.value = node.builder().sizes(sizes), .type = ElementType::kInt64};
}

Shape sizes_attribute(NodeImport& node, const std::string& name, std::optional<std::vector<i64>> otherwise = {}) {
    const std::vector<i64> numbers = node.integers(name, std::move(otherwise));
    return {numbers.begin(), numbers.end()};
}

/// Opset 1 gives some operands that hold sizes the type of the data.
Shape sizes_of_any_type(const NodeImport& node, i64 position) {
    return node.builder().read_sizes(node.builder().cast(node.input(position), DType::kI64));
}

/// The attributes that are dropped here were hints for Caffe2. Whether a node trains shows in its outputs.
void restate(NodeImport& node, Bindings operands, std::vector<Attribute> added = {}) {
    node.ignore("consumed_inputs", "is_test", "output_sequence", "broadcast");
    node.import_as(node.op_type(), kSettledOpset, std::move(operands), std::move(added));
}

void import_unchanged(NodeImport& node) { restate(node, node.operands()); }

/// The two operands, with the axes of the second lined up with those of the first from `axis` on.
Bindings lined_up(const NodeImport& node, i64 axis) {
    Binding second = node.binding(1);
    Shape shape = second.value->shape();
    const i64 room = node.input(0)->rank() - axis;
    if (room < length(shape) && second.value->count() != 1) {
        fail("input 1 has {} axes, but input 0 has only {} from axis {} on", shape.size(), room, axis);
    }
    shape.resize(room, 1);
    second.value = node.builder().reshape(second.value, shape);
    return {node.binding(0), second};
}

void import_broadcasting(NodeImport& node) {
    node.ignore("axis");
    const bool has_axis = node.flag("broadcast") && node.has_attribute("axis");
    restate(node, has_axis ? lined_up(node, node.axis("axis", node.input(0)->rank())) : node.operands());
}

void import_prelu(NodeImport& node) {
    const bool by_channel = node.input(1)->rank() == 1 && node.input(0)->rank() > 1;
    restate(node, by_channel ? lined_up(node, 1) : node.operands());
}

/// Caffe2 passes images to a fully connected layer as they are.
void import_gemm(NodeImport& node) {
    Bindings operands = node.operands();
    for (i64 position = 0; position < 2; ++position) {
        Value* given = node.input(position, 2);
        operands[position] = node.binding(position);
        operands[position].value = node.builder().reshape(given, {given->dim(0), product(part_of(given->shape(), 1))});
    }
    restate(node, operands);
}

void import_cast(NodeImport& node) {
    static const std::vector<std::string> kNames = {"FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
                                                    "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
    const Attribute* to = node.attribute("to", Attribute::Kind::kUndefined);
    // Writers went over to numbers before the operator did.
    const i64 code = to == nullptr || to->strings.empty()
                         ? node.integer("to")
                         : 1 + (std::ranges::find(kNames, node.choice("to", kNames)) - kNames.begin());
    restate(node, node.operands(), {make_attribute("to", code)});
}

void import_concat(NodeImport& node) {
    restate(node, node.operands(), {make_attribute("axis", node.integer("axis", 1))});
}

void import_pad(NodeImport& node) {
    restate(node, node.operands(), {make_attribute("pads", node.integers("paddings"))});
}

void import_reshape(NodeImport& node) {
    restate(node, {node.binding(0), sizes_operand(node, sizes_attribute(node, "shape"))});
}

void import_split(NodeImport& node) {
    if (node.has_input(1)) {
        node.import_as("Split", 13, {node.binding(0), sizes_operand(node, sizes_of_any_type(node, 1))});
    } else {
        import_unchanged(node);
    }
}

void import_tile(NodeImport& node) {
    const i64 rank = node.input(0)->rank();
    const Axes axes(node.builder(), sizes_of_any_type(node, 2), rank);
    const Shape repeats = axes.spread(sizes_of_any_type(node, 1), Shape(rank, 1), "repeats");
    restate(node, {node.binding(0), sizes_operand(node, repeats)});
}

void import_dynamic_slice(NodeImport& node) { node.import_as("Slice", 10, node.operands()); }

void import_crop(NodeImport& node) {
    Builder& builder = node.builder();
    Value* images = node.input(0, 4, 4);
    const Shape border = sizes_attribute(node, "border");  // left, top, right, bottom
    const Shape wanted = sizes_attribute(node, "scale", std::vector<i64>());
    if (border.size() != 4 || (!wanted.empty() && wanted.size() != 2)) {
        fail("it needs 4 numbers in 'border', and none or 2 in 'scale'");
    }
    for (const i64 axis : {2, 3}) {
        const Size start = builder.require_extent(border[3 - axis], "a border");
        const Size count = builder.require_extent(
            wanted.empty() ? images->dim(axis) - start - border[5 - axis] : wanted[axis - 2], "a side of the result");
        builder.require(at_most(start + count, images->dim(axis)), "{} pixels from {} on do not fit in a side of {}",
                        {count, start, images->dim(axis)});
        images = builder.slice(images, axis, start, count);
    }
    node.set_output(images);
}

Value* reals_attribute(NodeImport& node, const std::string& name) {
    const Attribute* given = node.attribute(name, Attribute::Kind::kFloats);
    if (given == nullptr) {
        fail("the attribute {} is missing", in_quotes(name));
    }
    return node.builder().constant(Tensor::of({length(given->floats)}, given->floats));
}

void import_image_scaler(NodeImport& node) {
    Value* images = node.input(0, 4, 4);
    Value* bias = node.builder().cast(reals_attribute(node, "bias"), images->dtype());
    node.set_output(map_by_channel(node.builder(), images, {bias}, [&](const Expr& x, const Exprs& own) {
        return x * node.real("scale", 1) + own[0];
    }));
}

/// As in ONNX Runtime, the statistics span the batch.
void import_mean_variance_normalization(NodeImport& node) {
    Value* input = node.input(0, 2);
    std::vector<i64> axes = axes_from(0, input->rank());
    if (!node.flag("across_channels")) {
        std::erase(axes, 1);
    }
    if (node.flag("normalize_variance", true)) {
        node.import_as(node.op_type(), 9, {node.binding(0)}, {make_attribute("axes", axes)});
        return;
    }
    Value* mean = mean_over(node.builder(), input, axes);
    node.set_output(
        node.builder().map(input->shape(), [&](const Shape& at) { return load(input, at) - load(mean, at); }));
}

/// The shape of the result of ConstantFill or GivenTensorFill.
Shape filled_shape(NodeImport& node) {
    const bool is_shape = node.flag("input_as_shape");
    Shape shape = sizes_attribute(node, "shape", std::vector<i64>());
    if (node.has_input(0)) {
        shape = is_shape ? sizes_of_any_type(node, 0) : node.input(0)->shape();
    }
    append(shape, sizes_attribute(node, "extra_shape", std::vector<i64>()));
    return node.builder().require_extents(shape, "a size of the new tensor");
}

void import_constant_fill(NodeImport& node) {
    const ElementType type = element_type(node.integer("dtype", 1));
    const Expr element = convert_to(type, literal(DType::kF32, node.real("value", 0)));
    node.set_output(0, {.value = node.builder().map(filled_shape(node), element), .type = type});
}

void import_given_tensor_fill(NodeImport& node) {
    const Shape shape = filled_shape(node);
    Value* values = reals_attribute(node, "values");
    node.builder().require_equal(values->count(), product(shape), "the numbers of values and of elements");
    node.set_output(0, {.value = node.builder().reshape(values, shape), .type = ElementType::kFloat32});
}

}  // namespace

Operators early_opsets_operators() {
    Operators all = {
        {"Cast", 1, import_cast},
        {"Concat", 1, import_concat},
        {"ConstantFill", 1, import_constant_fill},
        {"Crop", 1, import_crop},
        {"DynamicSlice", 1, import_dynamic_slice},
        {"Gemm", 1, import_gemm},
        {"GivenTensorFill", 1, import_given_tensor_fill},
        {"ImageScaler", 1, import_image_scaler},
        {"MeanVarianceNormalization", 1, import_mean_variance_normalization},
        {"Pad", 1, import_pad},
        {"PRelu", 1, import_prelu},
        {"Reshape", 1, import_reshape},
        {"Split", 1, import_split},
        {"Tile", 1, import_tile},
    };
    for (const char* name : {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"}) {
        all.push_back({name, 1, import_broadcasting});
    }
    for (const char* name : {"Abs",
                             "BatchNormalization",
                             "Ceil",
                             "Clip",
                             "Dropout",
                             "Elu",
                             "Exp",
                             "Floor",
                             "GRU",
                             "HardSigmoid",
                             "InstanceNormalization",
                             "LeakyRelu",
                             "Log",
                             "LSTM",
                             "Max",
                             "Mean",
                             "Min",
                             "Neg",
                             "Reciprocal",
                             "Relu",
                             "RNN",
                             "Selu",
                             "Sigmoid",
                             "Sqrt",
                             "Sum",
                             "Tanh"}) {
        all.push_back({name, 1, import_unchanged});
    }
    return all;
}

}  // namespace ingot::onnx
