// The commonest epilogue, `clamp(sum + bias + residual, low, high)`, applied while the sums are still in registers.
//
// It gives the same bits as the layer's compiled epilogue, which still serves the edges of the result.
#pragma once

#include "kernels/math/scalar.h"
#include "kernels/matmul/tile.h"

namespace ingot::INGOT_ISA {

struct PlainEpilogue {
    bool applies = false;         // false for an epilogue of any other form
    const float* bias = nullptr;  // one for each column
    bool adds_residual = false;
    float low = -kInfinity<float>;
    float high = kInfinity<float>;
};

enum class Cache : u8 { kFirst, kSecond };

/// Rows that will be written soon, and lie in memory or in another core's cache. All offsets count bytes.
struct ColdRows {
    char* out = nullptr;
    const char* residual = nullptr;  // read in step with them; may be null
    i64 stride = 0;
    i64 count = 0;

    INGOT_INLINE ColdRows from(i64 row, i64 column) const {
        const i64 skipped = count > 0 ? row * stride + column : 0;
        return {.out = out + skipped,
                .residual = residual != nullptr ? residual + skipped : nullptr,
                .stride = stride,
                .count = count - row};
    }

    template <Cache Level = Cache::kFirst>
    INGOT_INLINE void prefetch_row(i64 columns) {
        constexpr bool kIsNear = Level == Cache::kFirst;
        for (i64 column = 0; column < columns; column += kCacheLine) {
            __builtin_prefetch(out + column, kIsNear ? 1 : 0, kIsNear ? 3 : 2);
            if (residual != nullptr) {
                __builtin_prefetch(residual + column, 0, kIsNear ? 3 : 2);
            }
        }
        out += stride;
        residual = residual != nullptr ? residual + stride : nullptr;
        --count;
    }

    /// May go past the last row, which does no harm.
    template <int Rows>
    INGOT_INLINE void prefetch_rows(i64 columns) {
        ColdRows rows = *this;
        unrolled<Rows>([&](int /*row*/) INGOT_INLINE_LAMBDA { rows.prefetch_row(columns); });
        *this = rows;
    }
};

/// A place in the result, which moves down row by row. `gap` floats are skipped after every `run` rows.
struct Outlet {
    float* out;
    const float* residual;  // may be null
    i64 stride;
    i64 room;  // rows before the next gap
    i64 run;
    i64 gap;
    PlainEpilogue plain;  // its bias starts at this column

    /// Finishes and stores a tile that starts so far down and to the right, without moving. There must be no gaps.
    template <int Rows, int Vectors>
    INGOT_INLINE void put(Floats (&sums)[Rows][Vectors], i64 row, i64 column) const {
        float* const corner = out + row * stride + column;
        finish(sums, row, column, [&](i64 down) INGOT_INLINE_LAMBDA { return corner + down * stride; });
    }

    /// Finishes and stores a tile, and moves below it.
    template <int Rows, int Vectors>
    INGOT_INLINE void append(Floats (&sums)[Rows][Vectors]) {
        Outlet place = *this;  // a copy, which the stores cannot be suspected of changing
        finish(sums, 0, 0, [&](i64 /*down*/) INGOT_INLINE_LAMBDA {
            float* const to = place.out;
            const bool run_ends = --place.room == 0;
            place.out += run_ends ? place.stride + place.gap : place.stride;
            place.room = run_ends ? place.run : place.room;
            return to;
        });
        out = place.out;
        room = place.room;
        residual = residual != nullptr ? residual + Rows * stride : nullptr;
    }

private:
    /// `start_of(row)` is asked once for each row, in turn. Each vector is stored before the next is begun, so that all
    /// the processor's units have work. That is worth more than skipping the steps that a layer does not have.
    template <int Rows, int Vectors, class StartOf>
    INGOT_INLINE void finish(Floats (&sums)[Rows][Vectors], i64 top, i64 column, StartOf start_of) const {
        const Floats nothing = splat(-0.0F);  // whose addition keeps even the sign of a zero
        Floats bias[Vectors];
        unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
            bias[vector] = plain.bias != nullptr ? load(AllLanes{}, plain.bias + column + vector * kLanes) : nothing;
        });
        if (plain.adds_residual) {
            for_each_sum(sums, [&](i64 row, i64 at, Floats& sum) {
                sum = sum + bias[at / kLanes] + load(AllLanes{}, residual + (top + row) * stride + column + at);
            });
            unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { bias[vector] = nothing; });
        }
        const Floats low = splat(plain.low);
        const Floats high = splat(plain.high);
        float* to = nullptr;
        for_each_sum(sums, [&](i64 row, i64 at, Floats& sum) {
            sum += bias[at / kLanes];
            sum = sum < low ? low : sum;
            to = at == 0 ? start_of(row) : to;
            store(AllLanes{}, to + at, high < sum ? high : sum);
        });
    }
};

}  // namespace ingot::INGOT_ISA
