// The register tile of every float product: a few rows of the left matrix times a few panels of the right one.
//
// A panel is 16 columns, stored as `[depth][16]`. That layout suits every vector width, so one copy of the weights
// serves all instruction sets. The left matrix is read where it lies, through one pointer for each row.
#pragma once

#include "contract/panels.h"
#include "kernels/math/integers.h"
#include "kernels/simd/vector.h"

namespace ingot::INGOT_ISA {

constexpr int kVectorsPerPanel = kPanelWidth / kLanes;

#if defined(__AVX512F__) || defined(__aarch64__) || INGOT_LANES == 16
constexpr int kRegisters = 32;
#elif defined(__i386__)
constexpr int kRegisters = 8;
#elif defined(__wasm__)
constexpr int kRegisters = 11;  // on x64 V8 has 15, and loads all of a step's operands before it uses one
#else
constexpr int kRegisters = 16;
#endif

constexpr int kMostTileRows = 8;  // each takes a general register
constexpr int kMostTilePanels = 4;
/// How many panels a tile with many rows should have.
constexpr int kTilePanels = kLanes == 16 ? 4 : 1;

/// The rows that fit beside `panels` panels, leaving a quarter of the registers for the operands. May be 0.
constexpr int tile_rows(int panels) {
    return static_cast<int>(min(kMostTileRows, kRegisters * 3 / 4 / max(panels * kVectorsPerPanel, 1)));
}

/// Calls `body(row, column, sum)` for each vector of a tile.
template <int Rows, int Vectors, class Body>
INGOT_INLINE void for_each_sum(Floats (&sums)[Rows][Vectors], Body body) {
#pragma GCC unroll 16
    for (i64 row = 0; row < Rows; ++row) {
#pragma GCC unroll 16
        for (i64 vector = 0; vector < Vectors; ++vector) {
            body(row, vector * kLanes, sums[row][vector]);
        }
    }
}

template <int Rows, int Vectors>
INGOT_INLINE void store_tile(Floats (&sums)[Rows][Vectors], float* first, i64 stride) {
    for_each_sum(sums, [&](i64 row, i64 at, Floats& sum) { store(AllLanes{}, first + row * stride + at, sum); });
}

/// No panels stands for the first half of one.
template <int Rows, int Panels>
struct Tile {
    static constexpr int kVectors = Panels > 0 ? Panels* kVectorsPerPanel : kVectorsPerPanel / 2;

    Floats sums[Rows][kVectors] = {};

    template <class Body>
    INGOT_INLINE void for_each(Body body) {
        for_each_sum(sums, body);
    }

    /// One step along the depth: adds `rows[r][offset]` times the 16 numbers at `panel`, and at each next panel.
    INGOT_INLINE void add(const float* const (&rows)[Rows], i64 offset, const float* panel, i64 panel_stride) {
        const auto right_at = [&](int vector) INGOT_INLINE_LAMBDA {
            return load(AllLanes{},
                        panel + vector / kVectorsPerPanel * panel_stride + vector % kVectorsPerPanel * kLanes);
        };
        // The shorter side stays in registers.
        if constexpr (Rows < kVectors && Rows * kVectors + kVectors >= kRegisters) {
#pragma GCC unroll 16
            for (int vector = 0; vector < kVectors; ++vector) {
                const Floats right = right_at(vector);
#pragma GCC unroll 16
                for (int row = 0; row < Rows; ++row) {
                    sums[row][vector] = multiply_add(splat(rows[row][offset]), right, sums[row][vector]);
                }
            }
        } else {
            Floats right[kVectors];
#pragma GCC unroll 16
            for (int vector = 0; vector < kVectors; ++vector) {
                right[vector] = right_at(vector);
            }
            for_each([&](i64 row, i64 column, Floats& sum) INGOT_INLINE_LAMBDA {
                sum = multiply_add(splat(rows[row][offset]), right[column / kLanes], sum);
            });
        }
    }
};

}  // namespace ingot::INGOT_ISA
