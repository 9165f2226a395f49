// Where the sums of a product or convolution go, through the layer's epilogue.
//
// Only the epilogue is compiled for each layer. The loops around it are compiled once for each instruction set, and
// call it through a pointer with a tile of sums that is still in the first-level cache.
#pragma once

#include "contract/task.h"
#include "kernels/matmul/outlet.h"

namespace ingot::INGOT_ISA {

/// What the products of two `T` are added up in.
template <class T>
using Sum = decltype(T{} * T{});

/// A rectangle of the result. Whole vectors may be read from each row of `sums`.
template <class S>
struct Patch {
    const S* sums;
    i64 sums_stride;
    i64 row;
    i64 rows;
    i64 column;
    i64 columns;
    i64 column_stride = 1;  // of the sums; any other needs `epilogue_by_columns`
};

template <class S>
class MatrixSteps;

template <class S>
struct Epilogue {
    const void* closure;
    void (*apply)(const void* closure, const Patch<S>& patch, void* out, i64 out_stride);
    i64 result_bytes;
    PlainEpilogue plain;  // only from floats to floats
    /// If set, the same with turns of the matrix unit between its rows: see matrix_steps.h.
    void (*apply_beside)(const void* closure, const Patch<S>& patch, void* out, i64 out_stride,
                         MatrixSteps<S>& steps) = nullptr;
};

template <class Result, class Function, class S, class BeforeRow>
INGOT_INLINE void finish_rows(const void* closure, const Patch<S>& given, void* out, i64 out_stride,
                              BeforeRow before_row) {
    // Copies, which the stores cannot be suspected of changing.
    const Function finish = *static_cast<const Function*>(closure);
    const Patch<S> patch = given;
#pragma nounroll
    for (i64 row = 0; row < patch.rows; ++row) {
        before_row();
        const S* sums = patch.sums + row * patch.sums_stride;
        for_each_vector(0, patch.columns, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            store(lanes, static_cast<Result*>(out) + row * out_stride + column,
                  finish(lanes, patch.row + row, patch.column + column, load(AllLanes{}, sums + column)));
        });
    }
}

/// `function(lanes, row, column, sums)` gives what is stored. It must outlive the result.
template <class S, class Result, class Function>
INGOT_INLINE Epilogue<S> epilogue_of(const Function& function, const PlainEpilogue& plain = {}) {
    const auto apply = [](const void* closure, const Patch<S>& patch, void* out, i64 out_stride) {
        finish_rows<Result, Function>(closure, patch, out, out_stride, [] {});
    };
    return {.closure = &function, .apply = apply, .result_bytes = sizeof(Result), .plain = plain};
}

/// The same for rows too short to fill a vector. The lanes run down a column, or without `InLanes` there is only one.
template <class S, bool InLanes, class Function>
INGOT_INLINE Epilogue<S> epilogue_by_columns(const Function& function) {
    const auto apply = [](const void* closure, const Patch<S>& given, void* out, i64 out_stride) {
        const Function finish = *static_cast<const Function*>(closure);
        const Patch<S> patch = given;
#pragma nounroll
        for (i64 column = 0; column < patch.columns; ++column) {
            const S* sums = patch.sums + column * patch.column_stride;
            S* results = static_cast<S*>(out) + column;
            if constexpr (InLanes) {
                for_each_vector(0, patch.rows, [&](auto lanes, i64 row) INGOT_INLINE_LAMBDA {
                    const Vec<S> finished = finish(lanes, patch.row + row, patch.column + column,
                                                   load(lanes, sums + row * patch.sums_stride, patch.sums_stride));
                    if (out_stride == 1) {
                        store(lanes, results + row, finished);
                        return;
                    }
                    for (int lane = 0; lane < lanes.count; ++lane) {
                        results[(row + lane) * out_stride] = finished[lane];
                    }
                });
            } else {
                for (i64 row = 0; row < patch.rows; ++row) {
                    results[row * out_stride] =
                        finish(0, patch.row + row, patch.column + column, sums[row * patch.sums_stride]);
                }
            }
        }
    };
    return {.closure = &function, .apply = apply, .result_bytes = sizeof(S), .plain = {}};
}

/// A matrix whose element at `first_row` and `first_column` lies at `data`.
template <class S>
struct Destination {
    void* data;
    i64 stride;
    Epilogue<S> epilogue;
    // What to fetch while the sums are computed: the result if it is too large to be in the cache, and a tensor of its
    // shape and element size that the epilogue reads.
    bool is_cold = false;
    const void* residual = nullptr;
    i64 first_row = 0;
    i64 first_column = 0;
    // For the inside of a padded image: `gap` elements are skipped after every `run` rows.
    i64 run = 0;
    i64 gap = 0;
    ColdRows upcoming = {};  // of the same columns in the next layer, to fetch if this result is not cold

    INGOT_INLINE i64 bytes(i64 elements) const { return elements * epilogue.result_bytes; }

    /// What to prefetch while the patch is computed.
    INGOT_INLINE ColdRows cold_rows(const Patch<S>& patch) const {
        const i64 row = patch.row - first_row;
        const ColdRows own{.out = static_cast<char*>(data),
                           .residual = static_cast<const char*>(residual),
                           .stride = bytes(stride),
                           .count = row + patch.rows};
        return (is_cold ? own : upcoming).from(row, bytes(patch.column - first_column));
    }

    INGOT_INLINE void prefetch(const Patch<S>& patch) const {
        ColdRows rows = cold_rows(patch);
        while (rows.count > 0 && bytes(patch.columns) <= kCacheLine) {  // as with bytes: no loop along the row
            rows.prefetch_row(kCacheLine);
        }
        while (rows.count > 0) {
            rows.prefetch_row(bytes(patch.columns));
        }
    }

    /// The part from `row` and `column` on.
    INGOT_INLINE Destination from(i64 row, i64 column) const {
        Destination part = *this;
        const i64 skipped = bytes((row - first_row) * stride + column - first_column);
        part.data = static_cast<char*>(data) + skipped;
        part.residual = residual != nullptr ? static_cast<const char*>(residual) + skipped : nullptr;
        part.first_row = row;
        part.first_column = column;
        return part;
    }

    INGOT_INLINE void write(const Patch<S>& patch) const {
        write(patch, [&](const Patch<S>& part, void* out)
                         INGOT_INLINE_LAMBDA { epilogue.apply(epilogue.closure, part, out, stride); });
    }

    /// Calls `apply(part, out)` for each part of the patch that has no gap.
    template <class Apply>
    INGOT_INLINE void write(Patch<S> patch, Apply apply) const {
        const i64 row = patch.row - first_row;
        char* out = static_cast<char*>(data) + bytes(row * stride + patch.column - first_column);
        if (run > 0) {
            const i64 runs = natural_div(row, run);
            out += bytes(runs * gap);
            for (i64 room = (runs + 1) * run - row, left = patch.rows; left > room; room = run) {
                patch.rows = room;
                apply(patch, out);
                out += bytes(room * stride + gap);
                patch.sums += room * patch.sums_stride;
                patch.row += room;
                patch.rows = left -= room;
            }
        }
        apply(patch, out);
    }
};

/// The patch's first element. The plain epilogue applies there only if the patch is `whole` tiles wide.
INGOT_INLINE Outlet outlet_at(const Destination<float>& to, const Patch<float>& patch, bool whole) {
    const i64 row = patch.row - to.first_row;
    const i64 runs = to.run > 0 ? natural_div(row, to.run) : 0;
    const i64 skipped = row * to.stride + patch.column - to.first_column;
    Outlet outlet{.out = static_cast<float*>(to.data) + skipped + runs * to.gap,
                  .residual = to.residual != nullptr ? static_cast<const float*>(to.residual) + skipped : nullptr,
                  .stride = to.stride,
                  .room = (runs + 1) * to.run - row,
                  .run = to.run,
                  .gap = to.gap,
                  .plain = to.epilogue.plain};
    outlet.plain.applies = outlet.plain.applies && whole;
    outlet.plain.bias = outlet.plain.bias != nullptr ? outlet.plain.bias + patch.column : nullptr;
    return outlet;
}

}  // namespace ingot::INGOT_ISA
