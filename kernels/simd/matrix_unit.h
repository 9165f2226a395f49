// Intel's AMX: eight tiles of 16 lines of 16 words, and the product of two added to a third. Without AVX-512 this is
// its portable twin.
#pragma once

#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

/// Only with `kMatrixUnit`.
constexpr bool kHasMatrixUnit = kLanes == 16;
constexpr i64 kMatrixSide = 16;

/// Bytes, by their signs on the left and on the right, or bfloat16.
enum class MatrixOperands : u8 { kUnsignedBySigned, kSignedByUnsigned, kBothSigned, kBothUnsigned, kBfloats };

/// The products of the even or of the odd parts of two words: of one bfloat16, or the sum of two of bytes.
template <MatrixOperands Operands, int Parity>
INGOT_INLINE auto matrix_products(Ints left, Ints right) {
    using enum MatrixOperands;
    if constexpr (Operands == kBfloats) {
        const auto part = [](Ints words) { return bit_cast<Floats>(Parity == 0 ? words << 16 : words & ~0xFFFF); };
        return part(left) * part(right);
    } else {
        const auto part = [](Ints words, bool has_sign) {
            return Parity == 0 ? (has_sign ? even_bytes<i16>(words) : even_bytes<u16>(words))
                               : (has_sign ? odd_bytes<i16>(words) : odd_bytes<u16>(words));
        };
        return multiply_halves(part(left, Operands == kSignedByUnsigned || Operands == kBothSigned),
                               part(right, Operands == kUnsignedBySigned || Operands == kBothSigned));
    }
}

/// The whole product in vectors, on tiles whose lines follow each other. It adds in the unit's order, so bfloat16
/// rounds unlike a chain of dot products.
template <MatrixOperands Operands>
[[gnu::noinline]] void add_tile_product(i32* sums, const i32* left, const i32* right) {
    using Sums = decltype(matrix_products<Operands, 0>({}, {}));
    for (i64 at = 0; at < kMatrixSide * kMatrixSide; at += kLanes) {
        const i64 column = at % kMatrixSide;
        Sums even = {};
        Sums odd = {};
#pragma nounroll
        for (i64 step = 0; step < kMatrixSide; ++step) {
            const Ints word = splat(left[at - column + step]);
            const Ints line = load(AllLanes{}, right + step * kMatrixSide + column);
            even += matrix_products<Operands, 0>(word, line);
            odd += matrix_products<Operands, 1>(word, line);
        }
        store(AllLanes{}, sums + at, bit_cast<Ints>(bit_cast<Sums>(load(AllLanes{}, sums + at)) + (even + odd)));
    }
}

/// They may be used between `set_up` and `release`. The threads may be the host's, so that must not outlast a kernel's
/// call.
class MatrixTiles {
public:
#if INGOT_LANES == 16 && defined(INGOT_AVX_BYTES)
    INGOT_INLINE static void set_up() {
        struct alignas(64) Configuration {
            u8 palette = 1;
            u8 reserved[15] = {};
            u16 line_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
            u8 lines[16] = {16, 16, 16, 16, 16, 16, 16, 16};
        };
        static constexpr Configuration kWholeTiles;
        __asm__ volatile("ldtilecfg %0" : : "m"(kWholeTiles));
    }
    INGOT_INLINE static void release() { __asm__ volatile("tilerelease"); }

    template <int Tile>
    INGOT_INLINE void zero() {
        __asm__ volatile("tilezero %%tmm%c0" : : "i"(Tile));
    }

    template <int Tile>
    INGOT_INLINE void load(const void* from, i64 line_bytes) {
        __asm__ volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(line_bytes), "i"(Tile) : "memory");
    }

    /// A load that does not displace what the first-level cache holds.
    template <int Tile>
    INGOT_INLINE void stream(const void* from, i64 line_bytes) {
        __asm__ volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(line_bytes), "i"(Tile) : "memory");
    }

    template <int Tile>
    INGOT_INLINE void store(void* to, i64 line_bytes) {
        __asm__ volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(line_bytes), "i"(Tile) : "memory");
    }

    template <MatrixOperands Operands, int Sums, int Left, int Right>
    INGOT_INLINE void add_product() {
#define INGOT_TILE_PRODUCT(operands, instruction)                                                           \
    if constexpr (Operands == MatrixOperands::operands) {                                                   \
        __asm__ volatile(instruction " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right)); \
    }
        INGOT_TILE_PRODUCT(kUnsignedBySigned, "tdpbusd")
        INGOT_TILE_PRODUCT(kSignedByUnsigned, "tdpbsud")
        INGOT_TILE_PRODUCT(kBothSigned, "tdpbssd")
        INGOT_TILE_PRODUCT(kBothUnsigned, "tdpbuud")
        INGOT_TILE_PRODUCT(kBfloats, "tdpbf16ps")
#undef INGOT_TILE_PRODUCT
    }

    /// After some 1,000 cycles without a product the unit sleeps, and takes as long again to wake. This spoils tile 0.
    INGOT_INLINE void stay_awake() { add_product<MatrixOperands::kBothSigned, 0, 1, 2>(); }
#else
    static void set_up() {}
    static void release() {}
    void stay_awake() {}

    template <int Tile>
    void zero() {
        __builtin_memset(tiles_[Tile], 0, sizeof(tiles_[Tile]));
    }

    template <int Tile>
    void load(const void* from, i64 line_bytes) {
        for (i64 line = 0; line < kMatrixSide; ++line) {
            __builtin_memcpy(tiles_[Tile] + line * kMatrixSide, static_cast<const char*>(from) + line * line_bytes,
                             kMatrixSide * 4);
        }
    }

    template <int Tile>
    void stream(const void* from, i64 line_bytes) {
        load<Tile>(from, line_bytes);
    }

    template <int Tile>
    void store(void* to, i64 line_bytes) {
        for (i64 line = 0; line < kMatrixSide; ++line) {
            __builtin_memcpy(static_cast<char*>(to) + line * line_bytes, tiles_[Tile] + line * kMatrixSide,
                             kMatrixSide * 4);
        }
    }

    template <MatrixOperands Operands, int Sums, int Left, int Right>
    void add_product() {
        add_tile_product<Operands>(tiles_[Sums], tiles_[Left], tiles_[Right]);
    }

private:
    i32 tiles_[8][kMatrixSide * kMatrixSide];
#endif
};

/// Tiles that are set up while it lives.
struct MatrixUnit : MatrixTiles {
    INGOT_INLINE MatrixUnit() { set_up(); }
    INGOT_INLINE ~MatrixUnit() { release(); }
    MatrixUnit(const MatrixUnit&) = delete;
    MatrixUnit& operator=(const MatrixUnit&) = delete;
};

}  // namespace ingot::INGOT_ISA
