// Batches of plain matrix products.
#pragma once

#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

template <class T>
struct Product {
    const T* left;
    i64 row_stride;
    i64 rows;
    i64 depth;
    i64 columns;
    Weights<T> weights;
    Partition partition;
};

template <class T>
void multiply_matrices(const Product<T>& product, const Destination<T>& destination, const Task& task, i64 begin,
                       i64 end);

/// Calls `body(batch, begin, end)` with the units of each batch that `[begin, end)` touches, counted within it.
template <class Body>
INGOT_INLINE void for_each_batch(i64 begin, i64 end, i64 units, Body body) {
    for (i64 batch = natural_div(begin, units); batch * units < end; ++batch) {
        body(batch, max(begin - batch * units, 0), min(end - batch * units, units));
    }
}

}  // namespace ingot::INGOT_ISA
