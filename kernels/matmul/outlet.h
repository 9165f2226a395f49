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

    INGOT_INLINE void prefetch_row(i64 columns) {
        for (i64 column = 0; column < columns; column += kCacheLine) {
            __builtin_prefetch(out + column, 1);
            if (residual != nullptr) {
                __builtin_prefetch(residual + column);
            }
        }
        out += stride;
        residual = residual != nullptr ? residual + stride : nullptr;
        --count;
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

    /// Finishes and stores a tile that starts `column` to the right, without moving.
    template <int Rows, int Vectors>
    INGOT_INLINE void put(Floats (&sums)[Rows][Vectors], i64 column) const {
        finish(sums, column);
        store_tile(sums, out + column, stride);
    }

    /// Finishes and stores a tile, and moves below it.
    template <int Rows, int Vectors>
    INGOT_INLINE void append(Floats (&sums)[Rows][Vectors]) {
        finish(sums, 0);
        Outlet place = *this;  // a copy, which the stores cannot be suspected of changing
        for_each_sum(sums, [&](i64 /*row*/, i64 at, Floats& sum) {
            store(AllLanes{}, place.out + at, sum);
            if (at == (Vectors - 1) * kLanes) {
                const bool run_ends = --place.room == 0;
                place.out += run_ends ? place.stride + place.gap : place.stride;
                place.room = run_ends ? place.run : place.room;
            }
        });
        out = place.out;
        room = place.room;
        residual = residual != nullptr ? residual + Rows * stride : nullptr;
    }

private:
    template <int Rows, int Vectors>
    INGOT_INLINE void finish(Floats (&sums)[Rows][Vectors], i64 column) const {
        if (plain.bias != nullptr) {
            for_each_sum(sums,
                         [&](i64 /*row*/, i64 at, Floats& sum) { sum += load(AllLanes{}, plain.bias + column + at); });
        }
        if (plain.adds_residual) {
            for_each_sum(sums, [&](i64 row, i64 at, Floats& sum) {
                sum += load(AllLanes{}, residual + row * stride + column + at);
            });
        }
        if (plain.low != -kInfinity<float>) {
            const Floats low = splat(plain.low);
            for_each_sum(sums, [&](i64 /*row*/, i64 /*at*/, Floats& sum) { sum = sum < low ? low : sum; });
        }
        if (plain.high != kInfinity<float>) {
            const Floats high = splat(plain.high);
            for_each_sum(sums, [&](i64 /*row*/, i64 /*at*/, Floats& sum) { sum = high < sum ? high : sum; });
        }
    }
};

}  // namespace ingot::INGOT_ISA
