// Matrix products on packed weights. product.cpp has the code.
#pragma once

#include "kernels/blocking.h"
#include "kernels/destination.h"

namespace ingot::INGOT_ISA {

/// Panels, from the element `offset` on.
struct Weights {
    const void* data;
    i64 offset;
    blocking::WeightFormat format = blocking::WeightFormat::kFloat32;
    const float* scales = nullptr;  // of int8: one for each column of each panel

    const float* floats() const { return static_cast<const float*>(data) + offset; }
    Weights operator+(i64 count) const {
        return {.data = data, .offset = offset + count, .format = format, .scales = scales};
    }
};

/// A block of the left matrix. Each row is `taps` runs of `depth` floats, which start at `offsets` from its pointer.
struct Rows {
    const float* const* starts;
    i64 count;
    const i64* offsets;
    i64 taps;
    i64 depth;
    const float* next = nullptr;  // if set, as many compact rows from here are prefetched instead of weights
};

/// Multiplies by one group of packed columns, into `patch.sums`, which has room for all rows. With a destination, each
/// tile goes there as soon as it is complete. Meanwhile the weights that follow in memory are prefetched.
void multiply_group(const Rows& rows, const float* weights, const Patch& patch, const Destination* destination);

/// Adds to `patch.sums` the product with a stretch of the depth of a group of columns, whose panels lie that far apart.
void accumulate_group(const Rows& rows, const float* weights, i64 panel_stride, const Patch& patch);

/// A unit of work is one of `row_blocks` equal blocks of rows, times `span` columns, in groups of `group`.
struct Partition {
    i64 row_blocks;
    i64 span;
    i64 group;

    INGOT_INLINE i64 first_row(i64 block, i64 rows) const { return natural_div(rows * block, row_blocks); }

    /// Calls `body(block, first_column, last_column)` for each block that the units touch.
    template <class Body>
    INGOT_INLINE void for_each_block(i64 begin, i64 end, i64 columns, Body body) const {
        const i64 spans = ceil_div(columns, span);
        for (i64 block = natural_div(begin, spans); block * spans < end; ++block) {
            body(block, max(begin - block * spans, 0) * span, min((end - block * spans) * span, columns));
        }
    }
};

/// The start of every such kernel's scratch.
struct BlockScratch {
    float sums[blocking::kMostBlockRows * blocking::kGroupWidth];
    float widened[blocking::kWidenedDepth * blocking::kGroupWidth];
    const float* starts[blocking::kMostBlockRows];

    float* rest() { return reinterpret_cast<float*>(this + 1); }
};
static_assert(sizeof(BlockScratch) == blocking::kBlockScratch * sizeof(float));

/// Multiplies a block by the columns `[first, last)` of `weights`. Column 0 is the destination's first.
void multiply_block(const Rows& rows, i64 first_row, const Weights& weights, i64 first, i64 last, i64 group,
                    BlockScratch& scratch, const Destination& destination);

struct Product {
    const float* left;
    i64 row_stride;
    i64 rows;
    i64 depth;
    i64 columns;
    Weights weights;
    Partition partition;
};

void multiply(const Product& product, const Destination& destination, const Task& task, i64 begin, i64 end);

/// Calls `body(batch, begin, end)` with the units of each batch that `[begin, end)` touches, counted within it.
template <class Body>
INGOT_INLINE void for_each_batch(i64 begin, i64 end, i64 units, Body body) {
    for (i64 batch = natural_div(begin, units); batch * units < end; ++batch) {
        body(batch, max(begin - batch * units, 0), min(end - batch * units, units));
    }
}

}  // namespace ingot::INGOT_ISA
