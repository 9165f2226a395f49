// Transcendental functions in single precision, for scalars and vectors, within a few units in the last place.
// The polynomials are minimax fits over the ranges that the comments give.
#pragma once

#include "kernels/math/double.h"

namespace ingot::INGOT_ISA {

template <class V>
concept Single = kSame<Element<V>, float>;

/// `value * 2^power`, for a whole `power` from -252 to 254, rounded once.
template <Single V>
INGOT_INLINE V scale_by_power_of_two(V value, V power) {
#if defined(__AVX512F__) && defined(__clang__) && INGOT_LANES == 16
    if constexpr (Vector<V>) {
        return __builtin_ia32_scalefps512_mask(value, power, value, 0xFFFF, 4);
    }
#endif
    const auto whole = bit_cast<BitsOf<V>>(power + 0x1.8p23F) - bit_cast<i32>(0x1.8p23F);
    const auto half = whole >> 1;
    return value * bit_cast<V>((half + 127) << 23) * bit_cast<V>((whole - half + 127) << 23);
}

/// Adding this rounds a number from -126 to 127 to a whole one, and leaves it in the low bits as a biased exponent.
constexpr float kExponentRounder = 0x1.8p23F + 127;

/// Two to the whole number that was added to `kExponentRounder`.
template <Single V>
INGOT_INLINE V power_of_two_from(V shifted) {
    return bit_cast<V>(bit_cast<BitsOf<V>>(shifted) << 23);
}

/// `exp` for an argument that is NaN or between -170 and 170.
template <Single V>
INGOT_INLINE V exp_in_range(V x) {
    const V power = (x * 1.44269504F + 0x1.8p23F) - 0x1.8p23F;
    // ln 2 in two parts, the first so short that its product is exact. The rest is within ln 2 / 2 of zero.
    const V rest = power * 2.12194440e-4F + (power * -0.693359375F + x);
    return scale_by_power_of_two(
        polynomial(rest, 1.0F, 1.0F, 0.50000001F, 0.166665184F, 0.0416662045F, 0.00836894693F, 0.00139505848F), power);
}

template <Single V>
INGOT_INLINE V exp(V x) {
    // At -170 the result is zero without passing through a denormal, which is slow on some processors.
    return exp_in_range(minimum(maximum(x, filled<V>(-170)), filled<V>(170)));
}

template <Single V>
INGOT_INLINE V sigmoid(V x) {
    // It ends long epilogues, so its chain of dependent steps is kept short. At the lower limit the power is infinite.
    const V limited = minimum(maximum(x, filled<V>(-88.7F)), filled<V>(80));
    const V shifted = limited * -1.44269504F + kExponentRounder;
    const V whole = shifted - kExponentRounder;
    const V rest = whole * 2.12194440e-4F - (whole * 0.693359375F + limited);
    const V square = rest * rest;
    const V high =
        polynomial(rest, 0.041898391F, 0.00829022744F) * square + polynomial(rest, 0.499991461F, 0.166676401F);
    return 1.0F / ((high * square + (rest * 0.999999705F + 1.0F)) * power_of_two_from(shifted) + 1.0F);
}

template <Single V>
INGOT_INLINE V tanh(V x) {
    const V magnitude = minimum(abs(x), filled<V>(10));
    const V square = magnitude * magnitude;
    const V near = polynomial(square, -0.333332851F, 0.133315152F, -0.0537451446F, 0.0206552184F, -0.00572162989F) *
                       square * magnitude +
                   magnitude;
    const V far = 1.0F - 2.0F / (exp_in_range(magnitude + magnitude) + 1.0F);
    return copy_sign(select(magnitude < 0.625F, near, far), x);
}

template <Single V>
INGOT_INLINE V erf(V x) {
    // erfc(x) is 2^(x * slope), where the fit from 0 to 4 is weighted by its effect on erf.
    const V magnitude = minimum(abs(x), filled<V>(4));
    // It ends the epilogue of GELU, so the chain of dependent steps is kept short.
    const V square = magnitude * magnitude;
    const V low = polynomial(magnitude, 0.0276320641F, 0.000231344648F) * square +
                  polynomial(magnitude, -0.918447624F, -0.148277076F);
    const V high = polynomial(magnitude, -0.000169712915F, 1.33531564e-05F) * square +
                   polynomial(magnitude, -0.0024049578F, 0.000912962332F);
    const V slope = (high * (square * square) + low) * magnitude - 1.62790704F;
    const V shifted = magnitude * slope + kExponentRounder;
    const V fraction = magnitude * slope - (shifted - kExponentRounder);
    const V power = power_of_two_from(shifted);
    // 2^fraction - 1 is fitted from -1/2 to 1/2. Keeping the 1 apart keeps the digits near zero, with no second case.
    const V excess = fraction * polynomial(fraction, 0.693147188F, 0.240226498F, 0.0555035742F, 0.00961823749F,
                                           0.00133907433F, 0.000154035257F);
    return copy_sign((1.0F - power) - power * excess, x);
}

template <Single V>
INGOT_INLINE V expm1(V x) {
    const V near =
        x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040, 1.0F / 40320);
    return select(abs(x) < 0.5F, near, exp(x) - 1.0F);
}

template <Single V>
INGOT_INLINE Binade<V> binade_of(V x) {
    const auto denormal = x < 0x1p-126F;
    constexpr i32 kRootHalf = bit_cast<i32>(0.707106781F);
    const auto bits = bit_cast<BitsOf<V>>(select(denormal, x * 0x1p24F, x)) - kRootHalf;
    return {.exponent = convert<float>(bits >> 23) - select(denormal, filled<V>(24), V{}),
            .fraction = bit_cast<V>((bits & 0x7FFFFF) + kRootHalf) - 1.0F};
}

template <Single V>
INGOT_INLINE V log(V x) {
    const auto [exponent, f] = binade_of(x);
    // log(1 + f) = 2 atanh(s), and 2 s = f - f s.
    const V s = f / (f + 2.0F);
    const V tail = s * s * polynomial(s * s, 0.666667753F, 0.399776382F, 0.29869631F);
    const V result = exponent * 0.693359375F + (exponent * -2.12194440e-4F + (s * (tail - f) + f));
    const V special = select(x == 0.0F, filled<V>(-kInfinity<float>), select(x < 0.0F, filled<V>(kNaN<float>), x));
    return select(x > 0.0F, select(x < kInfinity<float>, result, x), special);
}

/// The quotient undoes the rounding of `1 + x`.
template <Real V>
INGOT_INLINE V log1p(V x) {
    const V sum = x + 1;
    return select(sum == 1, x, select(sum == kInfinity<Element<V>>, x, log(sum) * (x / (sum - 1))));
}

}  // namespace ingot::INGOT_ISA
