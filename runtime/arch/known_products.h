// The known answer that AVX2 and AVX-512 share.
#pragma once

#include "kernels/math/scalar.h"
#include "kernels/simd/byte_products.h"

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

template <ByteProduct How>
bool multiplies_bytes() {
    // The pixels are 255, 255, 255 and the lane's number; the weights 1, 2, -5 and -4. The first three
    // products must not cancel, or it would not matter whether pixels have a sign.
    const Ints lanes = convert<i32>(counting());
    const Ints sums = add_products<How>(splat(7), lanes << 24 | 0xFFFFFF, splat(static_cast<i32>(0xFCFB0201U)));
    return fold_lanes(sums == 7 - 2 * 255 - 4 * lanes, [](Ints a, Ints b) { return a & b; }) != 0;
}

}  // namespace ingot::INGOT_ISA
