// The block product: rows of the left matrix, wherever they lie, times packed panels. Products and convolutions reach
// the register tiles only through it. Below it lies an engine for each format of the weights, in a file of its own.
#pragma once

#include "contract/panels.h"
#include "kernels/matmul/destination.h"

namespace ingot::INGOT_ISA {

/// A block of the left matrix. Each row is `taps` runs of `depth` elements, which start at `offsets` from its pointer.
template <class T>
struct Rows {
    const T* const* starts;
    i64 count;
    const i64* offsets;
    i64 taps;
    i64 depth;
    const T* next = nullptr;   // if set, this is prefetched instead of the weights that follow
    i64 next_share = 0;        // elements of it for each step along the depth
    bool is_prepared = false;  // an earlier call has left these rows in `Weights::prepared`
    bool is_share = false;     // their count follows the number of threads, so it must not change a sum
};

constexpr i64 kOneRun = 0;  // the `offsets` of rows that have no more

/// So many weights stay in the cache from one step of a loop to the next.
constexpr i64 kMostCachedWeights = 1 << 18;

/// Narrow weights are widened this many steps of the depth at a time.
constexpr i64 kDecodedDepth = 256;

/// The start of every such kernel's scratch. It has one size on all targets, so that the compiler can reserve it.
struct BlockScratch {
    float sums[kMostBlockRows * kGroupWidth];
    float decoded[kDecodedDepth * kGroupWidth];
    u64 pointers[kMostBlockRows];

    template <class T = float>
    const T** starts() {
        return reinterpret_cast<const T**>(pointers);
    }
    template <class T = float>
    T* rest() {
        return reinterpret_cast<T*>(this + 1);
    }
};
constexpr i64 kBlockScratchBytes = sizeof(BlockScratch);

/// The first block of so many rows that lie `stride` apart.
template <class T>
INGOT_INLINE Rows<T> evenly_spaced(const T* first, i64 stride, i64 count, i64 depth, BlockScratch& scratch) {
    const Rows<T> rows{.starts = scratch.starts<T>(),
                       .count = min(kMostBlockRows, count),
                       .offsets = &kOneRun,
                       .taps = 1,
                       .depth = depth};
    for (i64 index = 0; index < rows.count; ++index) {
        scratch.starts<T>()[index] = first + index * stride;
    }
    return rows;
}

struct PreparedBlock;

template <class T>
struct Weights;

/// Multiplies a block by the patch's group of columns, at whose first panel the weights start, into the destination.
template <class T>
using Engine = void(const Rows<T>& rows, const Weights<T>& weights, const Patch<Sum<T>>& patch, BlockScratch& scratch,
                    const Destination<Sum<T>>& destination);

/// Writes `count` steps of the depth as lines of floats, from `first` on, of the panel at which the weights start.
/// Returns where their bytes end.
using Widener = const void*(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to);

/// What makes weights of codes: `(code - zero) * scale`, or `book[code] * scale`. Each panel has a line of scales, and
/// one of zeros, for each `block` steps of the depth.
struct Scales {
    const void* data = nullptr;
    const i8* zeros = nullptr;  // null if all are 0
    i64 block = 0;
    bool across = false;     // instead, each `block` panels share one scale and one zero for each step
    bool in_halves = false;  // the scales are float16
    bool rounds = false;     // each weight is rounded to float16
    const float* book = nullptr;
};

/// Panels that floats are multiplied by, from the element `offset` on.
template <>
struct Weights<float> {
    Engine<float>* engine;
    const void* data;
    i64 offset = 0;
    Widener* widen = nullptr;  // null for float32
    Scales scales = {};
    PreparedBlock* prepared = nullptr;  // these two are for an engine that rounds the rows
    Features features = 0;

    /// Skips columns of that depth.
    Weights after(i64 columns, i64 taps, i64 depth) const {
        Weights rest = *this;
        rest.offset += columns * taps * depth;
        return rest;
    }

    /// The same lines that `widen` takes, as floats: where they lie if they are float32, and otherwise in `room`.
    INGOT_INLINE const float* lines(i64 depth, i64 first, i64 count, float* room) const {
        if (widen == nullptr) {
            return static_cast<const float*>(data) + offset + first * kPanelWidth;
        }
        widen(*this, depth, first, count, room);
        return room;
    }
};

template <>
struct Weights<double> {
    Engine<double>* engine;
    const double* data;
    i64 offset = 0;

    Weights after(i64 columns, i64 taps, i64 depth) const {
        return {.engine = engine, .data = data, .offset = offset + columns * taps * depth};
    }
};

struct ByteBlock;

/// Multiplies a patch of whole tiles and a whole group of columns, and finishes it: see overlapped_tiles.h.
using OverlappedTiles = void(ByteBlock& block, const u8* const* starts, const Patch<i32>& patch,
                             const Destination<i32>& destination);

/// Signed bytes, each run of them padded with zeros to whole quads. The left side's zero point stays out of the inner
/// loop: each sum starts from minus that times the total of its column.
template <>
struct Weights<u8> {
    Engine<u8>* engine;
    const i8* data;
    const i32* totals;
    u8 zero_point;   // of the left side, made unsigned
    bool pairs_fit;  // no two neighbouring products can leave 16 bits
    Features features;
    PreparedBlock* prepared;  // for the matrix unit, and for Arm's octets
    /// For each two lines of a panel, whether their weights are so small that the next quicker way is exact there: see
    /// byte_tiles.h. Null unless most are, and every run has an even number of lines.
    const u8* are_small = nullptr;
    OverlappedTiles* overlapped = nullptr;  // for the dot product, where the layer has them

    Weights after(i64 columns, i64 taps, i64 depth) const {
        Weights rest = *this;
        rest.data += columns * taps * ceil_div(depth, kQuadBytes) * kQuadBytes;
        rest.totals += columns;
        rest.are_small += are_small != nullptr ? columns / kPanelWidth * taps * ceil_div(depth, 2 * kQuadBytes) : 0;
        return rest;
    }
};

/// Multiplies a block by the columns `[first, last)` of `weights`. Column 0 is the destination's first.
template <class T>
INGOT_INLINE void multiply_block(Rows<T> rows, i64 first_row, const Weights<T>& weights, i64 first, i64 last, i64 group,
                                 BlockScratch& scratch, const Destination<Sum<T>>& destination) {
    for (i64 column = first; column < last && rows.count > 0; column += group) {
        const Patch<Sum<T>> patch{.sums = reinterpret_cast<Sum<T>*>(scratch.sums),
                                  .sums_stride = kGroupWidth,
                                  .row = first_row,
                                  .rows = rows.count,
                                  .column = destination.first_column + column,
                                  .columns = min(group, last - column)};
        weights.engine(rows, weights.after(column, rows.taps, rows.depth), patch, scratch, destination);
        rows.is_prepared = true;
    }
}

/// A unit of work is one of `row_blocks` equal blocks of rows, times `span` columns, in groups of `group`.
struct Partition {
    i64 row_blocks;
    i64 span;
    i64 group;

    INGOT_INLINE i64 first_row(i64 block, i64 rows) const { return natural_div(rows * block, row_blocks); }

    /// For a kernel that cuts its work up otherwise on some processors. Calls `body(first, last)` with the same share
    /// of the other partition's units, unless that is none.
    template <class Body>
    INGOT_INLINE void share_out(const Partition& other, i64 columns, i64 begin, i64 end, Body body) const {
        const auto unit_there = [&](i64 unit) {
            return natural_div(unit * other.row_blocks * ceil_div(columns, other.span),
                               row_blocks * ceil_div(columns, span));
        };
        if (begin < end && unit_there(begin) < unit_there(end)) {
            body(unit_there(begin), unit_there(end));
        }
    }

    /// Calls `body(block, first_column, last_column)` for each block that the units touch.
    template <class Body>
    INGOT_INLINE void for_each_block(i64 begin, i64 end, i64 columns, Body body) const {
        const i64 spans = ceil_div(columns, span);
        for (i64 block = natural_div(begin, spans); block * spans < end; ++block) {
            body(block, max(begin - block * spans, 0) * span, min((end - block * spans) * span, columns));
        }
    }
};

}  // namespace ingot::INGOT_ISA
