#include "backends/common/convolution.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr i64 kMostRepeats = 4;

Axis<Size> axis_of(const Conv& conv, const Value& result, i64 axis) {
    if (axis < 0) {
        return {};
    }
    return {.input = conv.input->dim(axis + 1),
            .output = result.dim(axis + 1),
            .taps = conv.weights->dim(axis + 2).value(),
            .stride = conv.window.strides[axis],
            .dilation = conv.window.dilations[axis],
            .pad = conv.window.pads[axis]};
}

Values parts_of(Value* input) {
    constexpr std::size_t kMostParts = 16;
    const auto* concat = input->made_by<Concat>();
    const bool in_parts =
        concat != nullptr && concat->axis == input->rank() - 1 && input->only_user() != nullptr &&
        concat->parts.size() <= kMostParts &&
        std::ranges::all_of(concat->parts, [](const Value* part) { return part->dim(-1).is_constant(); });
    return in_parts ? concat->parts : Values{input};
}

std::string shape_for_records(const Conv& conv, const Shape& input) {
    return fmt::format("conv {} weights {} strides {} dilations {}", fixed_sizes_text(input, "x"),
                       fixed_sizes_text(conv.weights->shape(), "x"), join(conv.window.strides, "x"),
                       join(conv.window.dilations, "x"));
}

}  // namespace

Geometry::Part part_of(Value* value, bool any_strides) {
    if (value->rank() == 5) {
        const Shape strides = compact_strides(value->shape());
        return {.view = {.base = value, .strides = Shape(strides.begin() + 1, strides.end())},
                .channels = value->dim(-1).constant().value_or(0)};
    }
    View view = view_of(value);
    if (!any_strides && view.strides.back() != 1 && value->dim(-1) != 1) {
        view = compact_view(value);
    }
    view.strides.insert(view.strides.begin() + 1, 4 - view.strides.size(), 0);
    return {.view = view, .channels = value->dim(-1).constant().value_or(0)};
}

Geometry::Geometry(const Conv& conv, const Value& result, bool in_parts)
    : z(axis_of(conv, result, result.rank() - 5)),
      y(axis_of(conv, result, result.rank() - 4)),
      x(axis_of(conv, result, result.rank() - 3)),
      channels(conv.weights->dim(1).value()),
      filters(conv.weights->dim(0).value() / conv.groups),
      groups(conv.groups) {
    images = result.dim(0) * z.output;
    parts = mapped(in_parts ? parts_of(conv.input) : Values{conv.input}, [](Value* part) { return part_of(part); });
}

bool Geometry::is_pointwise() const {
    const auto copies = [](const Axis<Size>& axis) {
        return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
    };
    const Shape& strides = parts[0].view.strides;
    return parts.size() == 1 && groups == 1 && copies(y) && copies(x) && strides[1] == strides[2] * x.input &&
           (images == 1 || strides[0] == strides[1] * y.input);
}

void Geometry::read_planes(Value* input) {
    parts = {part_of(input, true)};
    parts[0].channels = channels;
}

void Geometry::visit(FieldVisitor& visit) {
    for (Part& part : parts) {
        part.view.visit(visit);
    }
    visit("images", images);
    for (Axis<Size>* axis : {&z, &y, &x}) {
        visit("input", axis->input);
        visit("output", axis->output);
        visit("pad", axis->pad);
    }
}

const char* why_not_floats(const Node& node, bool takes_doubles, i64 most_axes) {
    const Conv& conv = *node.as<Conv>();
    const DType dtype = takes_doubles && conv.input->dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    if (conv.input->dtype() != dtype || node.result()->dtype() != dtype) {
        return "it is not in float32";
    }
    if (conv.transposed || node.result()->rank() > most_axes + 2 || !constants_of(conv.weights->shape())) {
        return "it is transposed, has too many axes, or has weights of a dynamic size";
    }
    const bool is_small =
        conv.weights->count() == 0 || estimate(node.result()->count()) * estimate(conv.weights->count()) <
                                          worth_packing(conv.weights) * estimate(conv.weights->dim(0));
    return is_small ? "it is too small" : nullptr;
}

ConvOffer::ConvOffer(const Node& node, bool in_parts)
    : conv(*node.as<Conv>(), *node.result(), in_parts),
      weights{.data = node.as<Conv>()->weights},
      finish(node.as<Conv>()->finish),
      input_(node.as<Conv>()->input) {
    Shape input = input_->shape();
    conv.parts[0].channels = conv.parts.size() == 1 ? conv.channels * conv.groups : conv.parts[0].channels;
    if (conv.channels == 1 && conv.groups > 1 && conv.filters <= kMostRepeats) {
        input.back() = conv.filters * conv.groups;
    }
    layer_shape = shape_for_records(*node.as<Conv>(), input);
}

void ConvOffer::visit(FieldVisitor& visit) {
    conv.visit(visit);
    weights.visit(visit);
    visit("epilogue", finish);
}

bool ConvOffer::make_depthwise() {
    if (conv.groups == 1 || conv.channels != 1 || conv.filters > kMostRepeats) {
        return false;
    }
    repeats = conv.filters;
    conv.channels = conv.filters *= std::exchange(conv.groups, 1);
    return true;
}

Panels ConvOffer::packed_direct(Builder& builder, const Storage& storage, bool planar) const {
    const Size channels = weights.data->dim(1);
    Value* grouped = builder.reshape(weights.data, {conv.groups, conv.filters, channels, conv.taps()});
    return pack_panels(builder, builder.transpose(grouped, {0, planar ? 2 : 3, planar ? 3 : 2, 1}), 1, storage);
}

void ConvOffer::pack_depthwise(Builder& builder, const std::string& format) {
    weights = packed_direct(builder, {format});
    if (repeats > 1) {
        Shape shape = input_->shape();
        shape.back() = conv.filters;
        conv.parts = {part_of(builder.map(shape, [&](Shape at) {
            at.back() = floor_div(at.back(), repeats);
            return load(input_, at);
        }))};
    }
}

}  // namespace ingot
