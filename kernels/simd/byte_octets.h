// Two rows times some columns over an octet, which is eight steps of the depth. Both sides are signed bytes.
//
// A vector of the left side holds an octet of one row and then that of the other. Arm's dot product picks its quads
// from there, and its matrix instruction takes the vector whole, so one layout serves both. Off Arm this is their
// portable twin.
#pragma once

#include "kernels/simd/byte_products.h"
#include "kernels/simd/shuffles.h"

namespace ingot::INGOT_ISA {

#if defined(INGOT_NEON_BYTES) || defined(INGOT_ARM_TWINS)
constexpr bool kHasOctets = true;
#else
constexpr bool kHasOctets = false;
#endif

/// Runs of `Words` from both in turn: those of their first halves into `a`, and the others into `b`.
template <int Words>
INGOT_INLINE void zip(Ints& a, Ints& b) {
    const Ints first = zip<Words, kLanes, 0>(a, b);
    b = zip<Words, kLanes, 1>(a, b);
    a = first;
}

/// Adds one quad of `rows` times each column's quad.
template <int Quad>
INGOT_INLINE Ints add_quad_products(Ints sums, Ints rows, Ints line) {
#ifdef INGOT_NEON_BYTES
    __asm__(".arch_extension dotprod\nsdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sums) : "w"(line), "w"(rows), "i"(Quad));
    return sums;
#else
    return add_signed_products(sums, splat<i32>(rows[Quad]), line);
#endif
}

/// The sums are two rows of two, and `columns` has an octet of one column and then that of the other.
INGOT_INLINE Ints add_matrix_product(Ints sums, Ints rows, Ints columns) {
#ifdef INGOT_NEON_BYTES
    __asm__(".arch_extension i8mm\nsmmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
#else
    for (int quad = 0; quad < 2; ++quad) {
        sums = add_signed_products(sums, Ints{rows[quad], rows[quad], rows[quad + 2], rows[quad + 2]},
                                   Ints{columns[quad], columns[quad + 2], columns[quad], columns[quad + 2]});
    }
#endif
    return sums;
}

/// The right side: some vectors from each of two lines of a panel.
template <ByteProduct How, int Vectors>
struct Octet {
    static constexpr bool kIsMatrix = How == ByteProduct::kMatrix;

    Ints lines[2][Vectors];

    /// From the panel's order into that which `add_to` needs.
    INGOT_INLINE void arrange() {
        if constexpr (kIsMatrix) {
            unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { zip<1>(lines[0][vector], lines[1][vector]); });
        }
    }

    /// Puts two rows of sums into the order in which `add_to` keeps them, or back.
    INGOT_INLINE static void reorder(Ints (&upper)[Vectors], Ints (&lower)[Vectors]) {
        if constexpr (kIsMatrix) {
            unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { zip<2>(upper[vector], lower[vector]); });
        }
    }

    INGOT_INLINE void add_to(Ints (&upper)[Vectors], Ints (&lower)[Vectors], Ints rows) const {
        unrolled<2 * Vectors>([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            constexpr int kLine = At / Vectors;
            constexpr int kVector = At % Vectors;
            if constexpr (kIsMatrix) {
                Ints& sums = kLine == 0 ? upper[kVector] : lower[kVector];
                sums = add_matrix_product(sums, rows, lines[kLine][kVector]);
            } else {
                upper[kVector] = add_quad_products<kLine>(upper[kVector], rows, lines[kLine][kVector]);
                lower[kVector] = add_quad_products<2 + kLine>(lower[kVector], rows, lines[kLine][kVector]);
            }
        });
    }
};

}  // namespace ingot::INGOT_ISA
