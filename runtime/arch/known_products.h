// The known answers of the instructions that add up products.
#pragma once

#include "kernels/math/scalar.h"
#include "kernels/simd/byte_octets.h"
#include "kernels/simd/matrix_unit.h"

namespace ingot::INGOT_ISA {

/// 0, 1, 2 and so on, hidden from the optimizer so that the processor has to do the work.
INGOT_INLINE Floats counting() {
    float numbers[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
        numbers[lane] = static_cast<float>(lane);
    }
    __asm__ volatile("" : : "r"(numbers) : "memory");
    return load(AllLanes{}, numbers);
}

INGOT_INLINE bool are_equal(Ints a, Ints b) { return !any_lane(a != b); }

template <ByteProduct How>
bool multiplies_bytes() {
    // The pixels are 255, 255, 255 and the lane's number; the weights 1, 2, -5 and -4. The first three
    // products must not cancel, or it would not matter whether pixels have a sign.
    const Ints lanes = convert<i32>(counting());
    const Ints sums = add_products<How>(splat(7), lanes << 24 | 0xFFFFFF, splat(static_cast<i32>(0xFCFB0201U)));
    return are_equal(sums, 7 - 2 * 255 - 4 * lanes + (How == ByteProduct::kDot ? 6 * kDotShift : 0));
}

/// Against the widening code, on operands in which every word differs.
template <ByteProduct How>
bool multiplies_octets() {
    constexpr auto kSignBits = static_cast<i32>(0x80808080U);
    const Ints lanes = convert<i32>(counting());
    const auto mixed = [&](u32 first) { return bit_cast<Ints>((bit_cast<Vec<u32>>(lanes) + first) * 0x9E3779B1U); };
    const Ints rows = mixed(1);
    Octet<How, 1> octet = {{{mixed(5)}, {mixed(9)}}};
    Ints sums[2][1] = {{lanes}, {-lanes}};
    Ints wanted[2] = {lanes, -lanes};
    for (int quad = 0; quad < 4; ++quad) {
        const Ints line = octet.lines[quad % 2][0];
        wanted[quad / 2] += add_products<ByteProduct::kHalves>({}, splat<i32>(rows[quad] ^ kSignBits), line) -
                            add_products<ByteProduct::kHalves>({}, splat(kSignBits), line);
    }
    octet.arrange();
    octet.reorder(sums[0], sums[1]);
    octet.add_to(sums[0], sums[1], rows);
    octet.reorder(sums[0], sums[1]);
    return are_equal(sums[0][0], wanted[0]) && are_equal(sums[1][0], wanted[1]);
}

template <bool UsesDot>
bool multiplies_shorts() {
    const Ints lanes = convert<i32>(counting());
    const Ints weights = shorts_in_pairs(counting(), splat(-3.0F), splat(-300.0F), splat(1.0F));
    const auto halved = bit_cast<Ints>(times_fraction(bit_cast<Shorts>(lanes), 0x4000));
    return are_equal(add_short_products<UsesDot>(halved, splat(static_cast<i32>(0xFFFE0005U)), weights),
                     ((lanes + 1) >> 1) - 15 * lanes + 600);
}

inline bool multiplies_bfloats() {
    constexpr i32 kThreeAndMinusTwo = 0x4040C000;
    const Ints pairs = bfloats_in_order(counting(), counting() + kLanes);
    const Ints sums = add_bfloat_products(bit_cast<Ints>(splat(7.0F)), splat(kThreeAndMinusTwo), pairs);
    return are_equal(sums, bit_cast<Ints>(counting() * 2 + 10));
}

/// Against the vector code, on operands in which every word differs. Each product adds to those before it.
template <MatrixOperands... Operands>
bool multiplies_tiles(u32 mask, u32 bits) {
    constexpr i64 kWords = kMatrixSide * kMatrixSide;
    alignas(64) i32 words[2 * kWords];
    alignas(64) i32 sums[kWords];
    alignas(64) i32 wanted[kWords] = {};
    for (u32 at = 0; at < 2 * kWords; ++at) {
        words[at] = static_cast<i32>((at * 0x9E3779B1U & mask) | bits);
    }
    MatrixUnit unit;
    unit.load<0>(words, kMatrixSide * 4);
    unit.zero<0>();
    unit.load<1>(words, kMatrixSide * 4);
    unit.load<2>(words + kWords, kMatrixSide * 4);
    const auto agrees = [&] {
        unit.store<0>(sums, kMatrixSide * 4);
        Ints differences = {};
#pragma nounroll
        for (i64 at = 0; at < kWords; at += kLanes) {
            differences |= load(AllLanes{}, sums + at) ^ load(AllLanes{}, wanted + at);
        }
        return !any_lane(differences != 0);
    };
    return (
        (unit.add_product<Operands, 0, 1, 2>(), add_tile_product<Operands>(wanted, words, words + kWords), agrees()) &&
        ...);
}

inline bool multiplies_matrices() {
    using enum MatrixOperands;
    return multiplies_tiles<kUnsignedBySigned, kSignedByUnsigned, kBothSigned, kBothUnsigned>(~0U, 0) &&
           multiplies_tiles<kBfloats>(0x807F807FU, 0x40004000U);  // of one exponent, so that their sums are exact
}

}  // namespace ingot::INGOT_ISA
