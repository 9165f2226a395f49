#include "backends/common/weight_formats.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/common/codes.h"
#include "kernels/matmul/narrow.h"

namespace ingot {
namespace {

/// Fewer weights are narrowed only where `--weights` asks for it.
constexpr i64 kFewestNarrowed = 1024;

/// Drops the lowest `count` bits, rounding to the nearest and ties to even.
u32 shortened(u32 bits, u32 count) { return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count; }

u16 to_bfloat(float value) { return static_cast<u16>(shortened(std::bit_cast<u32>(value), 16)); }

bool is_half(float value) { return host::half_value(i32{to_half(value)}) == value; }
bool is_bfloat(float value) { return std::bit_cast<u32>(value) << 16U == 0; }

template <u16 (*Shorten)(float)>
Value* short_floats(Builder& builder, const Tensor& floats) {
    std::vector<u16> shorts(floats.count());
    for (i64 position = 0; position < length(shorts); ++position) {
        shorts[position] = Shorten(floats.at<float>(position));
    }
    return builder.constant(Tensor::of(floats.shape(), std::move(shorts)));
}

template <class T>
Tensor in_lines(std::vector<T> values, i64 depth, i64 width) {
    const i64 count = length(values);
    return Tensor::of({count / (depth * width), depth, width}, std::move(values));
}

std::vector<i8> in_nibbles(const std::vector<i8>& codes, Lines lines) {
    std::vector<i8> bytes;
    for (i64 line = 0; line * lines.width < length(codes);) {
        const bool is_last = line % lines.depth == lines.depth - 1;
        for (i64 at = line * lines.width; at < (line + 1) * lines.width; ++at) {
            bytes.push_back(static_cast<i8>((codes[at] & 15) + (is_last ? 0 : codes[at + lines.width] * 16)));
        }
        line += is_last ? 1 : 2;
    }
    return bytes;
}

Panels store_codes(Builder& builder, Codes codes, Lines lines) {
    const Lines grid =
        codes.across ? Lines{lines.depth, 1} : Lines{host::ceil_div(lines.depth, codes.block), lines.width};
    const Tensor scales = in_lines(std::move(codes.scales), grid.depth, grid.width);
    std::vector<i8> bytes = codes.bits == 4 ? in_nibbles(codes.values, lines) : std::move(codes.values);
    return {
        .data = builder.constant(in_lines(std::move(bytes), host::ceil_div(lines.depth * codes.bits, 8), lines.width)),
        .scales = codes.in_halves ? short_floats<to_half>(builder, scales) : builder.constant(scales),
        .zeros = codes.has_zeros() ? builder.constant(in_lines(codes.zeros, grid.depth, grid.width)) : nullptr,
        .block = codes.block,
        .across = codes.across,
        .format = fmt::format("int{}", codes.bits)};
}

template <u16 (*Shorten)(float)>
Panels store_shorts(Builder& builder, const Tensor& floats, Lines /*lines*/) {
    return {.data = short_floats<Shorten>(builder, floats)};
}

Panels store_bytes(Builder& builder, const Tensor& floats, Lines lines) {
    return store_codes(builder, nearest_codes(floats, lines), lines);
}

/// What `--weights` takes. On a CPU, kernels/matmul/narrow.cpp reads it.
struct WeightFormat {
    const char* name;
    i64 bytes;
    float largest;            // a layer with a larger weight stays in float32
    bool (*is_exact)(float);  // null where that depends on the other weights
    Panels (*store)(Builder& builder, const Tensor& floats, Lines lines);

    bool holds(const Tensor& floats, bool exactly) const {
        for (i64 position = 0, count = floats.count(); position < count; ++position) {
            const auto weight = floats.at<float>(position);
            if (!(std::abs(weight) <= largest) || (exactly && (is_exact == nullptr || !is_exact(weight)))) {
                return false;
            }
        }
        return true;
    }
};

constexpr auto kWeightFormats = std::to_array<WeightFormat>({
    {"f16", 2, 65504, is_half, store_shorts<to_half>},
    {"bf16", 2, 0x1.FEp127F, is_bfloat, store_shorts<to_bfloat>},
    {"int8", 1, 0x1.FEp127F, nullptr, store_bytes},
});

/// Of those that hold the weights exactly or were asked for, the smallest, and then an exact one. Null if there is
/// none.
const WeightFormat* best_format(const Tensor& floats, const std::string& asked, bool seeks_exact) {
    const WeightFormat* best = nullptr;
    for (const bool exactly : {true, false}) {
        for (const WeightFormat& format : kWeightFormats) {
            if ((exactly ? seeks_exact : format.name == asked) && (best == nullptr || format.bytes < best->bytes) &&
                format.holds(floats, exactly)) {
                best = &format;
            }
        }
    }
    return best;
}

bool has_narrow_constant(const Graph& graph) {
    return std::ranges::any_of(graph.nodes(), [](const Node* node) {
        const auto* constant = node->as<Constant>();
        const DType dtype = constant != nullptr ? constant->tensor.dtype() : DType::kF32;
        return (byte_width(dtype) < 4 && dtype != DType::kBool && constant->tensor.count() >= kFewestNarrowed) ||
               std::ranges::any_of(node->bodies(), [](const Graph* body) { return has_narrow_constant(*body); });
    });
}

// These two are the functions of kernels/matmul/narrow.h, as expressions.
Expr half_value(const Expr& stored) {
    const Expr bits = cast(DType::kI32, stored);
    const Expr magnitude = bits & 0x7FFF;
    const Expr subnormal = bit_cast(DType::kI32, cast(DType::kF32, magnitude) * 0x1p-24);
    return bit_cast(DType::kF32, select(less(magnitude, 0x400), subnormal, (magnitude * 0x2000) + (112 << 23)) |
                                     ((bits & 0x8000) * 0x10000));
}

Expr to_half_digits(const Expr& value) {
    const Expr bits = bit_cast(DType::kI32, value);
    const Expr odd = apply(Function::kShiftRight, {bits, literal(DType::kI32, 13)}) & 1;
    return bit_cast(DType::kF32, (bits + odd + 0xFFF) & -0x2000);
}

}  // namespace

u16 to_half(float value) {
    const float magnitude = std::abs(value);
    const u32 bits = magnitude < 0x1p-14F ? static_cast<u32>(host::round_even(magnitude * 0x1p24F))
                                          : shortened(std::bit_cast<u32>(magnitude * 0x1p-112F), 13);
    return static_cast<u16>(bits | (std::signbit(value) ? 0x8000U : 0));
}

void check_weight_format(const std::string& name) {
    if (name != "f32" && std::ranges::count(kWeightFormats, name, &WeightFormat::name) == 0) {
        fail<UsageError>("unknown --weights {}; give one of {}", in_quotes(name),
                         join(kWeightFormats, ", ", [](const WeightFormat& one) { return one.name; }));
    }
}

std::string format_for(const Graph& graph, const std::string& given) {
    return given == "f32" && has_narrow_constant(graph) ? kLossless : given;
}

Panels store_weights(Builder& builder, const Tensor& floats, Lines lines, const std::string& format) {
    const bool is_narrowed = format != "f32" && floats.count() > 0;
    const bool seeks_exact = is_narrowed && floats.count() >= kFewestNarrowed;
    const WeightFormat* plain = is_narrowed ? best_format(floats, format, seeks_exact) : nullptr;
    std::optional<Codes> codes = seeks_exact ? exact_codes(floats, lines) : std::nullopt;
    // Rounded bytes have scales too, and are never worth the loss.
    if (codes && codes->stored_bytes() < floats.count() * (plain != nullptr ? std::max<i64>(plain->bytes, 2) : 4)) {
        return store_codes(builder, std::move(*codes), lines);
    }
    if (plain == nullptr) {
        return {.data = builder.constant(floats)};
    }
    Panels stored = plain->store(builder, floats, lines);
    stored.format = plain->name;
    return stored;
}

Expr stored_weight(Builder& builder, const Panels& stored, Lines lines, const Exprs& at) {
    const auto element = [&](Value* value, i64 lines_together) {
        const Size depth = ceil_div(Size(lines.depth), lines_together);
        Value* shaped = builder.reshape(value, {floor_div(value->count(), depth * lines.width), depth, lines.width});
        return load(shaped, {at[0], depth == 1 ? Expr(Size(0)) : at[1] / lines_together, at[2]});
    };
    if (stored.scales == nullptr) {
        const Expr bits = element(stored.data, 1);
        return stored.format == "f16"    ? half_value(bits)
               : stored.format == "bf16" ? bit_cast(DType::kF32, cast(DType::kI32, bits) * 0x10000)
                                         : bits;
    }
    Expr code = cast(DType::kI32, element(stored.data, stored.format == "int4" ? 2 : 1));
    if (stored.format == "int4") {
        const Expr raised = apply(Function::kShiftLeft, {code, 28 - (cast(DType::kI32, at[1] & 1) * 4)});
        code = apply(Function::kShiftRight, {raised, literal(DType::kI32, 28)});
    }
    const auto parameter = [&](Value* value) {
        const Expr zero = Size(0);
        return stored.across ? load(value, {value->dim(0) == 1 ? zero : at[0] / stored.block, at[1], zero})
                             : element(value, stored.block);
    };
    const Expr steps =
        cast(DType::kF32, stored.zeros != nullptr ? code - cast(DType::kI32, parameter(stored.zeros)) : code);
    const Expr scale = parameter(stored.scales);
    return scale.dtype() == DType::kF32 ? steps * scale : to_half_digits(steps * half_value(scale));
}

}  // namespace ingot
