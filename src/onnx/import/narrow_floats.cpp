// Everything here is float and i32 arithmetic without branches, so conversions fuse, fold and run in vector lanes.
#include "onnx/import/narrow_floats.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/common/elementwise.h"

namespace ingot::onnx {
namespace {

using enum ElementType;
using DType::kF32, DType::kF64, DType::kI32, DType::kI64;

/// Which codes are not finite numbers.
enum class Specials : u8 { kIeee, kNanIsAllOnes, kNanIsNegativeZero, kNone };

struct Format {
    ElementType type;
    int mantissa_bits;
    int bias;
    double largest;
    Specials specials;

    i32 sign_bit() const { return 1 << (traits(type).bits - 1); }
    i32 mantissa_mask() const { return (1 << mantissa_bits) - 1; }
    i32 exponent_mask() const { return (sign_bit() - 1) & ~mantissa_mask(); }
    double smallest_normal() const { return std::ldexp(1.0, 1 - bias); }
    double smallest() const { return std::ldexp(smallest_normal(), -mantissa_bits); }
};

constexpr auto kFormats = std::to_array<Format>({
    {kFloat16, 10, 15, 65504, Specials::kIeee},
    {kBfloat16, 7, 127, 0x1.FEp127, Specials::kIeee},
    {kFloat8E4M3FN, 3, 7, 448, Specials::kNanIsAllOnes},
    {kFloat8E4M3FNUZ, 3, 8, 240, Specials::kNanIsNegativeZero},
    {kFloat8E5M2, 2, 15, 57344, Specials::kIeee},
    {kFloat8E5M2FNUZ, 2, 16, 57344, Specials::kNanIsNegativeZero},
    {kFloat6E2M3, 3, 1, 7.5, Specials::kNone},
    {kFloat6E3M2, 2, 3, 28, Specials::kNone},
    {kFloat4E2M1, 1, 1, 6, Specials::kNone},
});

// The layout of float32.
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr i32 kExponentMask = 0x7F800000;
constexpr i32 kQuietBit = 0x400000;

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kLargestScale = 0x1p127;  // of float8_e8m0fnu, which is an exponent and nothing else

const Format& format_of(ElementType type) {
    const auto found = std::ranges::find(kFormats, type, &Format::type);
    INGOT_ASSERT(found != kFormats.end());
    return *found;
}

/// The power of two at or below a normal number.
Expr binade(const Expr& magnitude) {
    const bool single = magnitude.dtype() == kF32;
    const Expr mask = bit_cast(single ? kI32 : kI64, like(magnitude, kInfinite));
    return bit_cast(magnitude.dtype(), bit_cast(mask.dtype(), magnitude) & mask);
}

Expr round_to_scale(const Expr& number, Rounding rounding) {
    const Expr size = abs(cast(kF64, number));
    const Expr bounded = minimum(maximum(size, 1 / kLargestScale), kLargestScale);
    const Expr below = binade(bounded);
    const Expr goes_up = rounding.mode == Rounding::Mode::kUp        ? less(below, bounded)
                         : rounding.mode == Rounding::Mode::kNearest ? at_most(below * 1.5, bounded)
                                                                     : holds(0);
    const Expr valid = equal(bounded, rounding.saturate ? bounded : size);
    return cast(kF32, select(valid, select(goes_up, below * 2, below), like(size, kNotANumber)));
}

/// What a magnitude beyond the largest value becomes.
double overflow_of(const Format& format, Rounding rounding) {
    if (format.specials == Specials::kNone || (rounding.saturate && traits(format.type).bits == 8)) {
        return format.largest;
    }
    return format.specials == Specials::kIeee ? kInfinite : kNotANumber;
}

}  // namespace

Expr round_to_float(ElementType type, const Expr& number, Rounding rounding) {
    if (type == kFloat8E8M0) {
        return round_to_scale(number, rounding);
    }
    const bool single = number.dtype() == kF32 || byte_width(number.dtype()) < 4;
    const Expr x = cast(single ? kF32 : kF64, number);
    if (type == kBfloat16 && single) {
        return round_to_bfloat(x);
    }
    // Adding a number whose last digit is worth one step of the format lets the processor do the rounding.
    const Format& format = format_of(type);
    const int spare_bits = (single ? kMantissaBits : std::numeric_limits<double>::digits - 1) - format.mantissa_bits;
    const Expr size = minimum(abs(x), format.largest * 2);
    const Expr offset = maximum(binade(size), format.smallest_normal()) * std::ldexp(1.0, spare_bits);
    const Expr nearest = (size + offset) - offset;
    const Expr result =
        with_sign_of(x, select(less(format.largest, nearest), like(x, overflow_of(format, rounding)), nearest));
    const Expr kept_nan = select(is_nan(x), format.specials == Specials::kNone ? like(x, 0) : x, result);
    return cast(kF32, format.specials == Specials::kNanIsNegativeZero ? kept_nan + 0 : kept_nan);
}

Expr decode_float(ElementType type, const Expr& code) {
    const Expr nan = literal(kF32, kNotANumber);
    if (type == kBfloat16) {
        return bit_cast(kF32, shifted_left(code, 16));
    }
    if (type == kFloat8E8M0) {
        return select(equal(code, 0xFF), nan,
                      maximum(bit_cast(kF32, shifted_left(code, kMantissaBits)), 1 / kLargestScale));
    }
    const Format& format = format_of(type);
    const Expr magnitude = code & (format.sign_bit() - 1);
    const Expr moved = shifted_left(magnitude, kMantissaBits - format.mantissa_bits);
    Expr bits =
        select(at_most(magnitude, format.mantissa_mask()), bit_cast(kI32, cast(kF32, magnitude) * format.smallest()),
               moved + ((kBias - format.bias) << kMantissaBits));
    if (format.specials == Specials::kIeee) {
        bits = select(less(magnitude, format.exponent_mask()), bits, moved | kExponentMask);
    } else if (format.specials != Specials::kNone) {
        const bool all_ones = format.specials == Specials::kNanIsAllOnes;
        bits = select(all_ones ? equal(magnitude, format.sign_bit() - 1) : equal(code, format.sign_bit()),
                      bit_cast(kI32, nan), bits);
    }
    return bit_cast(kF32, bits | shifted_left(code & format.sign_bit(), 32 - traits(type).bits));
}

Expr encode_float(ElementType type, const Expr& value) {
    const Expr bits = bit_cast(kI32, value);
    if (type == kFloat8E8M0) {
        return shifted_right(bits, kMantissaBits) & 0xFF;
    }
    const Format& format = format_of(type);
    const int dropped = kMantissaBits - format.mantissa_bits;
    const Expr sign = shifted_right(bits, 32 - traits(type).bits) & format.sign_bit();
    const Expr moved = shifted_right(bits & 0x7FFFFFFF, dropped);
    Expr code = moved - ((kBias - format.bias) << format.mantissa_bits);
    if (format.bias != kBias) {
        code =
            select(less(abs(value), format.smallest_normal()), cast(kI32, abs(value) * (1 / format.smallest())), code);
    }
    switch (format.specials) {
        case Specials::kIeee: {
            // A NaN keeps as much of its payload as fits, and must not become an infinity where none does.
            const Expr payload = moved & format.mantissa_mask();
            const Expr mantissa = select(is_nan(value) & equal(payload, 0), like(bits, kQuietBit >> dropped), payload);
            return sign | select(is_finite(value), code, mantissa | format.exponent_mask());
        }
        case Specials::kNanIsAllOnes: return sign | select(is_nan(value), like(bits, format.sign_bit() - 1), code);
        case Specials::kNanIsNegativeZero:
            return select(is_nan(value), like(bits, format.sign_bit()), select(equal(code, 0), code, sign | code));
        case Specials::kNone: break;
    }
    return sign | code;
}

}  // namespace ingot::onnx
