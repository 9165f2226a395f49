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

Value* as_halves(Builder& builder, const Tensor& floats) {
    std::vector<u16> shorts(floats.count());
    for (i64 position = 0; position < length(shorts); ++position) {
        shorts[position] = to_half(floats.at<float>(position));
    }
    return builder.constant(Tensor::of(floats.shape(), std::move(shorts)));
}

template <class T>
Tensor in_lines(std::vector<T> values, i64 depth, i64 width) {
    const i64 count = length(values);
    return Tensor::of({count / (depth * width), depth, width}, std::move(values));
}

/// `[any, lines of words, the elements of such a line]`. `T` holds `code_at(position)`, or several of few bits.
template <class T, class CodeAt>
Tensor in_words(i64 count, Lines lines, int bits, CodeAt code_at) {
    constexpr int kElementBits = 8 * sizeof(T);
    constexpr i64 kElements = 32 / kElementBits;
    const i64 steps = 32 / bits;
    const i64 word_lines = host::ceil_div(lines.depth, steps);
    std::vector<T> elements(count / lines.depth * word_lines * kElements);
    for (i64 line = 0; line * lines.width < count; ++line) {
        const i64 step = line % lines.depth;
        const int bit = bit_of_step(bits, static_cast<int>(step % steps));
        T* word = &elements[(((line / lines.depth * word_lines) + (step / steps)) * lines.width * kElements) +
                            (bit / kElementBits)];
        for (i64 lane = 0; lane < lines.width; ++lane, word += kElements) {
            *word = static_cast<T>(*word | (code_at((line * lines.width) + lane) & ((1 << bits) - 1))
                                               << (bit % kElementBits));
        }
    }
    return in_lines(std::move(elements), word_lines, lines.width * kElements);
}

Panels store_codes(Builder& builder, Codes codes, Lines lines) {
    const Lines grid =
        codes.across ? Lines{lines.depth, 1} : Lines{host::ceil_div(lines.depth, codes.block), lines.width};
    const Tensor scales = in_lines(std::move(codes.scales), grid.depth, grid.width);
    const auto code_at = [&](i64 position) { return codes.values[position]; };
    return {.data = builder.constant(in_words<i8>(length(codes.values), lines, codes.bits, code_at)),
            .scales = codes.in_halves ? as_halves(builder, scales) : builder.constant(scales),
            .zeros = codes.has_zeros() ? builder.constant(in_lines(codes.zeros, grid.depth, grid.width)) : nullptr,
            .book = codes.book != nullptr
                        ? builder.constant(
                              Tensor::of({length(*codes.book)}, std::vector(codes.book->begin(), codes.book->end())))
                        : nullptr,
            .block = codes.block,
            .across = codes.across,
            .rounds_to_halves = codes.rounds,
            .format = fmt::format("{}{}", codes.book != nullptr ? "book" : "int", codes.bits)};
}

Panels store_halves(Builder& builder, const Tensor& floats, Lines /*lines*/) {
    return {.data = as_halves(builder, floats)};
}

Panels store_bfloats(Builder& builder, const Tensor& floats, Lines lines) {
    const auto code_at = [&](i64 position) { return to_bfloat(floats.at<float>(position)); };
    return {.data = builder.constant(in_words<u16>(floats.count(), lines, 16, code_at))};
}

Panels store_shorts(Builder& builder, const Tensor& floats, Lines lines) {
    return store_int16(builder, floats, lines, kShortStretch, [](std::span<const float> stretch) {
        double squares = 0;
        double largest = 0;
        for (const double weight : stretch) {
            squares += weight * weight;
            largest = std::max(largest, std::abs(weight));
        }
        return std::max(std::sqrt(squares) / kShortColumnNorm, largest / kShortRowNorm);
    });
}

Panels store_bytes(Builder& builder, const Tensor& floats, Lines lines) {
    return store_codes(builder, nearest_codes(floats, lines), lines);
}

/// What `--weights` takes. On a CPU, kernels/matmul/formats/ reads it.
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
    {"f16", 2, 65504, is_half, store_halves},
    {"bf16", 2, 0x1.FEp127F, is_bfloat, store_bfloats},
    {"int16", 2, 0x1p60F, nullptr, store_shorts},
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

/// The int32 that `in_words` keeps at these three indices.
Expr stored_code(Builder& builder, const Panels& stored, Lines lines, const Exprs& at) {
    const i64 bits = bits_in(stored.format);
    const i64 elements = stored.data->dim(2).value() / lines.width;  // in a word
    if (lines.width == 1 && bits >= 8) {
        Value* rows = builder.reshape(stored.data, {stored.data->dim(0), stored.data->dim(1) * elements});
        return cast(DType::kI32, load(rows, {at[0], at[1]}));
    }
    const auto remainder = [](const Expr& index, i64 divisor) {
        return apply(Function::kRemainder, {index, Size(divisor)});
    };
    Expr element = cast(
        DType::kI32, load(stored.data, {at[0], at[1] / (32 / bits), (at[2] * elements) + remainder(at[1], elements)}));
    if (bits >= 8) {
        return element;
    }
    const Expr below = cast(DType::kI32, remainder(at[1] / elements, 8 / bits)) * bits;
    const Expr raised = apply(Function::kShiftLeft, {element, (32 - bits) - below});
    return apply(Function::kShiftRight, {raised, literal(DType::kI32, 32 - bits)});
}

}  // namespace

u16 to_half(float value) {
    const float magnitude = std::abs(value);
    const u32 bits = magnitude < 0x1p-14F ? static_cast<u32>(host::round_even(magnitude * 0x1p24F))
                                          : shortened(std::bit_cast<u32>(magnitude * 0x1p-112F), 13);
    return static_cast<u16>(bits | (std::signbit(value) ? 0x8000U : 0));
}

int bits_in(const std::string& format) {
    return format == "bf16" ? 16 : std::stoi(format.substr(format.find_first_of("123456789")));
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

Panels store_int16(Builder& builder, const Tensor& floats, Lines lines, i64 block,
                   const std::function<double(std::span<const float>)>& least_unit) {
    const i64 blocks = host::ceil_div(lines.depth, block);
    std::vector<float> units;
    std::vector<i16> codes(floats.count());
    std::vector<float> stretch;
    for (i64 number = 0; number < floats.count() / lines.depth * blocks; ++number) {
        const i64 step = number / lines.width % blocks * block;
        const i64 first =
            (((number / lines.width / blocks * lines.depth) + step) * lines.width) + (number % lines.width);
        stretch.resize(std::min(block, lines.depth - step));
        for (i64 at = 0; at < length(stretch); ++at) {
            stretch[at] = floats.at<float>(first + (at * lines.width));
        }
        const float factor = 1 / units.emplace_back(std::max(static_cast<float>(least_unit(stretch)),
                                                             std::numeric_limits<float>::min()));
        for (i64 at = 0; at < length(stretch); ++at) {
            // No weight becomes zero, which would make NaN of an infinity.
            const float size =
                std::max(host::round_even(std::abs(stretch[at]) * factor), stretch[at] != 0 ? 1.0F : 0.0F);
            codes[first + (at * lines.width)] = static_cast<i16>(std::copysign(size, stretch[at]));
        }
    }
    return {.data = builder.constant(
                in_words<i16>(length(codes), lines, 16, [&](i64 position) { return codes[position]; })),
            .scales = builder.constant(in_lines(std::move(units), blocks, lines.width)),
            .block = block,
            .format = "int16"};
}

Panels store_weights(Builder& builder, const Tensor& floats, Lines lines, const Storage& storage) {
    const std::string& format = storage.format;
    const bool is_narrowed = (format != "f32" || storage.may_multiply_bytes) && floats.count() > 0;
    const bool seeks_exact = is_narrowed && floats.count() >= kFewestNarrowed;
    const WeightFormat* plain =
        is_narrowed ? best_format(floats, format, seeks_exact && !storage.multiplies_in_it) : nullptr;
    std::optional<Codes> codes = seeks_exact ? exact_codes(floats, lines) : std::nullopt;
    // Rounded bytes have scales too, and are never worth the loss.
    if (codes && codes->stored_bytes() < floats.count() * (plain != nullptr ? std::max<i64>(plain->bytes, 2) : 4)) {
        Panels stored = store_codes(builder, std::move(*codes), lines);
        stored.rounds_rows = storage.may_multiply_bytes && !stored.across && stored.book == nullptr;
        return stored;
    }
    if (plain == nullptr) {
        return {.data = builder.constant(floats)};
    }
    Panels stored = plain->store(builder, floats, lines);
    stored.format = plain->name;
    stored.rounds_rows = storage.multiplies_in_it;
    return stored;
}

Expr stored_weight(Builder& builder, const Panels& stored, Lines lines, const Exprs& at) {
    const auto element = [&](Value* value, i64 lines_together) {
        const Size depth = ceil_div(Size(lines.depth), lines_together);
        Value* shaped = builder.reshape(value, {floor_div(value->count(), depth * lines.width), depth, lines.width});
        return load(shaped, {at[0], depth == 1 ? Expr(Size(0)) : at[1] / lines_together, at[2]});
    };
    if (stored.format == "f32" || stored.format == "f16") {
        return stored.format == "f16" ? half_value(element(stored.data, 1)) : element(stored.data, 1);
    }
    const Expr code = stored_code(builder, stored, lines, at);
    if (stored.format == "bf16") {
        return bit_cast(DType::kF32, code * 0x10000);
    }
    const auto parameter = [&](Value* value) {
        const Expr zero = Size(0);
        return stored.across ? load(value, {value->dim(0) == 1 ? zero : at[0] / stored.block, at[1], zero})
                             : element(value, stored.block);
    };
    const Expr steps =
        stored.book != nullptr
            ? load(stored.book, {cast(DType::kI64, code & 15)})
            : cast(DType::kF32, stored.zeros != nullptr ? code - cast(DType::kI32, parameter(stored.zeros)) : code);
    const Expr scale = parameter(stored.scales);
    const Expr weight = steps * (scale.dtype() == DType::kF32 ? scale : half_value(scale));
    return stored.rounds_to_halves ? to_half_digits(weight) : weight;
}

Panels scaled_bfloats(Builder& builder, Panels stored, const std::function<Expr(const Size& step)>& factor) {
    const Tensor& halves = *constant_of(stored.data);
    const std::vector<i64> shape{halves.shape()[0], halves.shape()[1], kPanelWidth};
    Value* words = builder.constant(Tensor(DType::kI32, shape, halves.bytes()));
    const auto scaled = [&](const Expr& upper_half, const Size& step) {
        return bit_cast(DType::kI32, round_to_bfloat(bit_cast(DType::kF32, upper_half) * factor(step)));
    };
    stored.data = builder.map(words->shape(), [&](const Shape& at) {
        const Expr word = load(words, at);
        const Expr even = apply(Function::kShiftRight, {scaled(word * 0x10000, at[1] * 2), literal(DType::kI32, 16)});
        return (even & 0xFFFF) | (scaled(word & -0x10000, at[1] * 2 + 1) & -0x10000);
    });
    return stored;
}

}  // namespace ingot
