// How each way of multiplying bytes takes quantized weights, for rows that are rounded to signed bytes.
//
// On x86 the weights are the unsigned side, and what that adds to them is taken out with the sum of the row's codes.
// Arm multiplies two signed sides, so a code only moves to the top of its byte, and the sum is shifted back.
#pragma once

#include "kernels/matmul/tile.h"
#include "kernels/simd/byte_octets.h"
#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

template <ByteProduct How, int Bits>
struct ByteCodes {
    static constexpr bool kAddsShorts = How == ByteProduct::kPairs && Bits < 8;
    static constexpr bool kAreSigned = kDotShift != 0 && (How == ByteProduct::kDot || How == ByteProduct::kMatrix);
    static constexpr bool kInOctets = kAreSigned && kHasOctets;

    /// What one round of a tile's loop covers. With an odd line at the end, the rows' zeros meet one more.
    static constexpr int kLines = kInOctets && Bits == 8 ? 2 : 1;
    static constexpr int kQuads = kLines * 8 / Bits;
    static constexpr int kSteps = kQuads * kQuadBytes;

    /// Whether many rows should share the work of `quad_at` and `octet_at`.
    static constexpr bool kGainsByUnpacking = Bits < 8 || How == ByteProduct::kMatrix;

    /// What each sum starts from. Two sums of 16 bits take half of it each, so that neither overflows.
    static i32 start_for(i32 total) {
        constexpr i32 kExcess = 1 << (Bits - 1);
        return kAddsShorts ? static_cast<i32>(static_cast<u16>(-kExcess / 2 * total) * 0x10001U) : -kExcess * total;
    }

    /// Four steps of the depth from a round's stored weights, as bytes.
    INGOT_INLINE static Ints quad_at(const i32* words, int quad) {
        const Ints line = load(AllLanes{}, words + quad * Bits / 8 * kPanelWidth);
        const int first_bit = quad * Bits % 8;
        if constexpr (kAreSigned) {
            const auto moved = bit_cast<HalvesOf<u8>::Type>(line) << static_cast<u8>(8 - Bits - first_bit);
            return bit_cast<Ints>(moved & static_cast<u8>(0xFF << (8 - Bits)));
        } else {
            constexpr auto kSignBits = static_cast<i32>(0xFFFFFFFFU / ((1U << Bits) - 1) << (Bits - 1));
            constexpr auto kLowCodes = static_cast<i32>(0x01010101U * ((1U << Bits) - 1));
            return Bits == 8 ? line ^ kSignBits : (line ^ kSignBits) >> first_bit & kLowCodes;
        }
    }

    /// Eight steps of a whole panel.
    INGOT_INLINE static auto octet_at(const i32* words, int number) {
        Octet<How, kVectorsPerPanel> octet;
        unrolled<2 * kVectorsPerPanel>([&](int at) INGOT_INLINE_LAMBDA {
            const int line = at / kVectorsPerPanel;
            const int vector = at % kVectorsPerPanel;
            octet.lines[line][vector] = quad_at(words + vector * kLanes, 2 * number + line);
        });
        octet.arrange();
        return octet;
    }

    /// Writes a round's quads, a line for each.
    INGOT_INLINE static void unpack(const i32* words, i32* to) {
        if constexpr (kInOctets) {
            unrolled<kQuads / 2>([&](int number) INGOT_INLINE_LAMBDA {
                const auto octet = octet_at(words, number);
                __builtin_memcpy(to + 2 * number * kPanelWidth, &octet, sizeof(octet));
            });
        } else {
            unrolled<kQuads * kVectorsPerPanel>([&](int at) INGOT_INLINE_LAMBDA {
                store(AllLanes{}, to + at * kLanes,
                      quad_at(words + at % kVectorsPerPanel * kLanes, at / kVectorsPerPanel));
            });
        }
    }

    INGOT_INLINE static Ints add(Ints sums, Ints codes, Ints row) {
        if constexpr (kAddsShorts) {
            return bit_cast<Ints>(bit_cast<Shorts>(sums) + bit_cast<Shorts>(multiply_pairs(codes, row)));
        } else if constexpr (kAreSigned) {
            return add_signed_products(sums, codes, row);
        } else {
            return add_products<How>(sums, codes, row);
        }
    }

    /// The sums of the codes' products, from what was added up.
    INGOT_INLINE static Ints finished(Ints sums) {
        return kAddsShorts ? add_halves(sums) : kAreSigned ? sums >> (8 - Bits) : sums;
    }
};

}  // namespace ingot::INGOT_ISA
