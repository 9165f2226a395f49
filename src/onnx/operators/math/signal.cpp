// Fourier transforms, windows and mel filters. A complex number is a last axis of size 2.
#include <numbers>

#include "ir/operations/numeric.h"
#include "onnx/common/axes.h"
#include "onnx/common/elementwise.h"
#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

using DType::kF64;

/// `step / steps` of a full circle.
Expr angle(const Size& step, const Size& steps) {
    return size_as(kF64, step) / size_as(kF64, steps) * (2 * std::numbers::pi);
}

Size positive(Builder& builder, const Size& size, const std::string& what) {
    builder.require(less(0, size), what + " is {}, but must be at least 1", {size});
    return max(builder.require_extent(size, what), 1);
}

Size bins_of_real_signal(const Size& length) { return floor_div(length, 2) + 1; }

/// The first `bins` of the transforms of the signals that `element` gives, for a `shape` of `[..., length, parts]`.
Value* transformed(Builder& builder, const Shape& shape, const Size& bins, bool inverse,
                   const Builder::ElementFunction& element) {
    Fourier fourier;
    fourier.signals = builder.map(shape, element);
    fourier.inverse = inverse;
    return builder.add(fourier, {.dtype = fourier.signals->dtype(),
                                 .shape = joined({part_of(shape, 0, length(shape) - 2), {bins, 2}})});
}

/// The size of the last axis of a signal.
Size parts_of(Builder& builder, const Value* signal) {
    const Size& parts = signal->dim(-1);
    builder.require(either(equal(parts, 1), equal(parts, 2)),
                    "the last axis has size {}, but must be 1 for real or 2 for complex numbers", {parts});
    return parts;
}

void import_dft(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = real_input(node, 0, 2);
    const i64 rank = input->rank();
    const bool inverse = node.flag("inverse");
    const bool onesided = node.flag("onesided");
    const bool gives_reals = inverse && onesided;
    const Size parts = parts_of(builder, input);
    const Size given_axis = node.opset() < 20 ? node.integer("axis", 1) : (node.has_input(2) ? node.size(2) : -2);
    const Axes axis(builder, {given_axis}, rank);
    builder.require(negation(axis.marks().back()),
                    "the last axis holds the parts of numbers, so it cannot be transformed");

    Value* data = builder.reshape(input, joined({axis.fold_around(part_of(input->shape(), 0, rank - 1)), {parts}}));
    const Size stored = data->dim(1);
    const Size length = positive(builder, node.has_input(1) ? node.size(1) : (gives_reals ? (stored - 1) * 2 : stored),
                                 "the length of the transform");
    const Size kept = onesided && !inverse ? bins_of_real_signal(length) : length;
    Value* spectra =
        transformed(builder, {data->dim(0), data->dim(2), length, parts}, kept, inverse, [&](const Shape& at) {
            // The upper half of the spectrum of a real signal mirrors the lower half, conjugated.
            const Size mirrored = gives_reals ? at_most(bins_of_real_signal(length), at[2]) : 0;
            const Size position = select(mirrored, length - at[2], at[2]);
            const Expr part = load(data, Shape{at[0], position, at[1], at[3]});
            return guard(holds(less(position, stored)), select(holds(both(mirrored, at[3])), -part, part),
                         like(part, 0));
        });

    Value* result = builder.map({data->dim(0), kept, data->dim(2), gives_reals ? 1 : 2}, [&](const Shape& at) {
        return load(spectra, Shape{at[0], at[2], at[1], at[3]}) / size_as(data->dtype(), inverse ? length : 1);
    });
    Shape shape = axis.spread({kept}, input->shape(), "lengths");
    shape.back() = result->dim(-1);
    node.set_output(builder.reshape(result, shape));
}

void import_stft(NodeImport& node) {
    Builder& builder = node.builder();
    Value* signal = real_input(node, 0, 2, 3);
    signal = signal->rank() == 2 ? builder.reshape(signal, joined({signal->shape(), {1}})) : signal;
    Value* window = node.has_input(2) ? real_input(node, 2, 1, 1) : nullptr;
    const Size parts = parts_of(builder, signal);
    const Size step = positive(builder, node.size(1), "the frame step");
    Size length = window != nullptr ? window->dim(0) : signal->dim(1);
    if (node.has_input(3)) {
        const Size given = node.size(3);
        builder.require(window != nullptr ? equal(given, length) : 1,
                        "the frame length is {}, but the window has {} elements", {given, length});
        length = window != nullptr ? length : given;
    }
    length = positive(builder, length, "the frame length");
    builder.require(at_most(length, signal->dim(1)), "a frame of {} samples does not fit in a signal of {}",
                    {length, signal->dim(1)});

    const Size frames = floor_div(max(signal->dim(1) - length, 0), step) + 1;
    const Size bins = node.flag("onesided", true) ? bins_of_real_signal(length) : length;
    node.set_output(transformed(builder, {signal->dim(0), frames, length, parts}, bins, false, [&](const Shape& at) {
        const Expr part = load(signal, Shape{at[0], at[1] * step + at[2], at[3]});
        return window != nullptr ? part * load(window, Shape{at[2]}) : part;
    }));
}

void set_converted_output(NodeImport& node, Value* value) {
    const ElementType type = element_type(node.integer("output_datatype", static_cast<i64>(ElementType::kFloat32)));
    node.set_output(0, convert_to(node.builder(), type, value));
}

/// The sum of `weights[k] * cos(k * angle)`.
void cosine_window(NodeImport& node, const std::vector<double>& weights) {
    const Size size = node.builder().require_extent(node.size(0), "the size of the window");
    const Size period = node.flag("periodic", true) ? size : size - 1;
    set_converted_output(node, node.builder().map({size}, [&](const Shape& at) {
        Expr sum = literal(kF64, weights.front());
        for (i64 harmonic = 1; harmonic < length(weights); ++harmonic) {
            sum = sum + cos(angle(at[0] * harmonic, period)) * weights[harmonic];
        }
        return sum;
    }));
}

void import_hann_window(NodeImport& node) { cosine_window(node, {0.5, -0.5}); }

void import_blackman_window(NodeImport& node) { cosine_window(node, {0.42, -0.5, 0.08}); }

void import_hamming_window(NodeImport& node) {
    if (node.opset() < 29) {
        cosine_window(node, {25.0 / 46, -21.0 / 46});
    } else {
        cosine_window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)});
    }
}

void import_mel_weight_matrix(NodeImport& node) {
    constexpr double kCornerHertz = 700;  // the mel scale is a multiple of log(1 + f / 700)
    Builder& builder = node.builder();
    const Size bands = builder.require_extent(node.size(0), "the number of bands");
    const Size length = positive(builder, node.size(1), "the length of the transform");
    const auto pitch = [&](i64 position) { return log1p(cast(kF64, node.scalar(position)) / kCornerHertz); };

    // Band k is a triangle over the bins at the edges k, k + 1 and k + 2.
    Value* edges = builder.map({bands + 2}, [&](const Shape& at) {
        const Expr hertz =
            expm1(pitch(3) + (pitch(4) - pitch(3)) / size_as(kF64, bands + 2) * size_as(kF64, at[0])) * kCornerHertz;
        return floor(size_as(kF64, length + 1) * hertz / cast(kF64, node.scalar(2)));
    });
    set_converted_output(node, builder.map({bins_of_real_signal(length), bands}, [&](const Shape& at) {
        const Expr bin = size_as(kF64, at[0]);
        const Expr peak = load(edges, Shape{at[1] + 1});
        const Expr foot = select(less(bin, peak), load(edges, Shape{at[1]}), load(edges, Shape{at[1] + 2}));
        const Expr height = (bin - foot) / (peak - foot);
        return select(equal(bin, peak), like(bin, 1),
                      select(less(abs(bin - peak), abs(foot - peak)), height, like(bin, 0)));
    }));
}

}  // namespace

Operators signal_operators() {
    return {
        {"BlackmanWindow", 17, import_blackman_window},    {"DFT", 17, import_dft},
        {"HammingWindow", 17, import_hamming_window},      {"HannWindow", 17, import_hann_window},
        {"MelWeightMatrix", 17, import_mel_weight_matrix}, {"STFT", 17, import_stft},
    };
}

}  // namespace ingot::onnx
