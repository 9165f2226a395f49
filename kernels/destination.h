// Where the sums of a product or convolution go, through the layer's epilogue.
//
// Only the epilogue is compiled for each layer. The loops around it are compiled once for each instruction set, and
// call it through a pointer with a tile of sums that is still in the first-level cache.
#pragma once

#include "kernels/outlet.h"
#include "kernels/task.h"

namespace ingot::INGOT_ISA {

/// A rectangle of the result. Whole vectors may be read from each row of `sums`.
struct Patch {
    const float* sums;
    i64 sums_stride;
    i64 row;
    i64 rows;
    i64 column;
    i64 columns;
};

struct Epilogue {
    const void* closure;
    void (*apply)(const void* closure, const Patch& patch, float* out, i64 out_stride);
    PlainEpilogue plain;
};

/// `function(lanes, row, column, sums)` gives what is stored. It must outlive the result.
template <class Function>
INGOT_INLINE Epilogue epilogue_of(const Function& function, const PlainEpilogue& plain = {}) {
    return {&function,
            [](const void* closure, const Patch& given, float* out, i64 out_stride) {
                // Copies, which the stores cannot be suspected of changing.
                const Function finish = *static_cast<const Function*>(closure);
                const Patch patch = given;
#pragma nounroll
                for (i64 row = 0; row < patch.rows; ++row) {
                    const float* sums = patch.sums + row * patch.sums_stride;
                    for_each_vector(0, patch.columns, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
                        store(lanes, out + row * out_stride + column,
                              finish(lanes, patch.row + row, patch.column + column, load(AllLanes{}, sums + column)));
                    });
                }
            },
            plain};
}

/// A matrix whose element at `first_row` and `first_column` lies at `data`.
struct Destination {
    float* data;
    i64 stride;
    Epilogue epilogue;
    // What to fetch while the sums are computed: the result if it is too large to be in the cache, and a tensor of its
    // shape that the epilogue reads.
    bool is_cold = false;
    const float* residual = nullptr;
    i64 first_row = 0;
    i64 first_column = 0;
    // For the inside of a padded image: `gap` floats are skipped after every `run` rows.
    i64 run = 0;
    i64 gap = 0;
    ColdRows upcoming = {};  // of the same columns in the next layer, to fetch if this result is not cold

    /// What to prefetch while the patch is computed.
    INGOT_INLINE ColdRows cold_rows(const Patch& patch) const {
        const i64 row = patch.row - first_row;
        const ColdRows own{.out = data, .residual = residual, .stride = stride, .count = row + patch.rows};
        return (is_cold ? own : upcoming).from(row, patch.column - first_column);
    }

    INGOT_INLINE void prefetch(const Patch& patch) const {
        for (ColdRows rows = cold_rows(patch); rows.count > 0;) {
            rows.prefetch_row(patch.columns);
        }
    }

    /// The patch's first element. The plain epilogue applies there only if the patch is `whole` tiles wide.
    INGOT_INLINE Outlet outlet(const Patch& patch, bool whole) const {
        const i64 row = patch.row - first_row;
        const i64 runs = run > 0 ? natural_div(row, run) : 0;
        const i64 skipped = row * stride + patch.column - first_column;
        Outlet outlet{.out = data + skipped + runs * gap,
                      .residual = residual != nullptr ? residual + skipped : nullptr,
                      .stride = stride,
                      .room = (runs + 1) * run - row,
                      .run = run,
                      .gap = gap,
                      .plain = epilogue.plain};
        outlet.plain.applies = outlet.plain.applies && whole;
        outlet.plain.bias = outlet.plain.bias != nullptr ? outlet.plain.bias + patch.column : nullptr;
        return outlet;
    }

    /// The part from `row` and `column` on.
    INGOT_INLINE Destination from(i64 row, i64 column) const {
        Destination part = *this;
        const i64 skipped = (row - first_row) * stride + column - first_column;
        part.data += skipped;
        part.residual = residual != nullptr ? residual + skipped : nullptr;
        part.first_row = row;
        part.first_column = column;
        return part;
    }

    INGOT_INLINE void write(Patch patch) const {
        const i64 row = patch.row - first_row;
        float* out = data + row * stride + (patch.column - first_column);
        if (run > 0) {
            const i64 runs = natural_div(row, run);
            out += runs * gap;
            for (i64 room = (runs + 1) * run - row, left = patch.rows; left > room; room = run) {
                patch.rows = room;
                epilogue.apply(epilogue.closure, patch, out, stride);
                out += room * stride + gap;
                patch.sums += room * patch.sums_stride;
                patch.row += room;
                patch.rows = left -= room;
            }
        }
        epilogue.apply(epilogue.closure, patch, out, stride);
    }
};

}  // namespace ingot::INGOT_ISA
