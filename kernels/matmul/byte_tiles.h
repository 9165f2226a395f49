// Register tiles for unsigned bytes times signed ones, which read their rows where they lie.
#pragma once

#include "kernels/matmul/product.h"
#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

constexpr i64 kLineBytes = kPanelWidth * kQuadBytes;

struct ByteBlock {
    const i64* offsets;
    i64 taps;
    i64 run_bytes;
    const i8* weights;
    const u8* are_small;
    const i32* start;  // what each column's sum starts from
    const i8* ahead;   // the weights to prefetch next; never read
    i64 ahead_step;

    i64 panel_bytes() const { return taps * run_bytes * kPanelWidth; }
};

/// Adds one quad of each pixel to its row of sums.
template <ByteProduct How, int Height, int Vectors>
INGOT_INLINE void multiply_quad(Ints (&sums)[Height][Vectors], const u8* const (&pixels)[Height], i64 offset,
                                const i8* weights, i64 panel_bytes) {
    Ints filters[Vectors];
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) {
        const i64 filter = i64{vector} * kLanes;
        __builtin_memcpy(&filters[vector],
                         weights + filter / kPanelWidth * panel_bytes + filter % kPanelWidth * kQuadBytes,
                         sizeof(Ints));
    }
#pragma GCC unroll 6
    for (int row = 0; row < Height; ++row) {
        i32 quad = 0;
        __builtin_memcpy(&quad, pixels[row] + offset, sizeof(quad));
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            sums[row][vector] = add_products<How>(sums[row][vector], splat(quad), filters[vector]);
        }
    }
}

/// Adds two quads in the way that is next quicker than `How`. After `kPairs`, that adds four products in 16 bits, and
/// so needs three multiplications instead of four.
template <ByteProduct How, int Height, int Vectors>
INGOT_INLINE void multiply_small_quads(Ints (&sums)[Height][Vectors], const u8* const (&pixels)[Height], i64 offset,
                                       const i8* weights) {
    static_assert(Vectors * kLanes == kPanelWidth);
    using UnalignedWord [[gnu::aligned(1)]] = i32;
    Ints lines[2][Vectors];
    __builtin_memcpy(lines, weights, sizeof(lines));
    unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA {
        const auto* words = reinterpret_cast<const UnalignedWord*>(pixels[row] + offset);
        const Ints quads[] = {splat<i32>(words[0]), splat<i32>(words[1])};
        unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
            const auto pairs = [&](int quad) { return multiply_pairs(quads[quad], lines[quad][vector]); };
            sums[row][vector] +=
                How == ByteProduct::kPairs
                    ? add_halves(bit_cast<Ints>(bit_cast<Shorts>(pairs(0)) + bit_cast<Shorts>(pairs(1))))
                    : add_halves(pairs(0)) + add_halves(pairs(1));
            keep_in_register(sums[row][vector]);
        });
    });
}

/// Calls `beside()` after each step.
template <ByteProduct How, bool Looks, int Height, int Vectors, class Beside = decltype([] {})>
INGOT_INLINE void multiply_byte_tile(ByteBlock& block, const u8* const* starts, i64 column, i32* results,
                                     Beside beside = {}) {
    const u8* pixels[Height];
    Ints sums[Height][Vectors];
#pragma GCC unroll 6
    for (int row = 0; row < Height; ++row) {
        pixels[row] = starts[row];
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            sums[row][vector] = load(AllLanes{}, block.start + column + vector * kLanes);
        }
    }
    const i64 panel_bytes = block.panel_bytes();
    const i8* weights = block.weights + column / kPanelWidth * panel_bytes + column % kPanelWidth * kQuadBytes;
    const i8* ahead = block.ahead;
    const u8* are_small =
        Looks ? block.are_small + column / kPanelWidth * block.taps * (block.run_bytes >> 3) : nullptr;
    // No loop may be empty: otherwise the sums do not stay in their registers.
    const i64* tap = block.offsets;
    do {
        i64 offset = *tap;
        const i64 last = offset + block.run_bytes;
#pragma GCC unroll 1
        do {
            __builtin_prefetch(ahead, 0, 2);
            ahead += block.ahead_step;
            if constexpr (Looks) {
                __builtin_prefetch(ahead, 0, 2);
                ahead += block.ahead_step;
                if (__builtin_expect(*are_small++, 1)) {
                    multiply_small_quads<How>(sums, pixels, offset, weights);
                    weights += 2 * kLineBytes;
                    offset += 2 * kQuadBytes;
                    continue;
                }
            }
#pragma GCC unroll 1
            for (int quad = 0; quad < (Looks ? 2 : 1); ++quad, weights += kLineBytes, offset += kQuadBytes) {
                multiply_quad<How>(sums, pixels, offset, weights, panel_bytes);
                beside();
            }
        } while (offset != last);
    } while (++tap != block.offsets + block.taps);
    block.ahead = ahead;
#pragma GCC unroll 6
    for (int row = 0; row < Height; ++row) {
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            store(AllLanes{}, results + row * kGroupWidth + column + vector * kLanes, sums[row][vector]);
        }
    }
}

// Making the pixels signed, on 32-bit Arm, takes registers.
constexpr int byte_tile_height(ByteProduct how) { return how == ByteProduct::kDot && kDotShift == 0 ? 6 : 4; }

}  // namespace ingot::INGOT_ISA
