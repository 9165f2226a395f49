#include "kernels/matmul/matrix.h"

namespace ingot::INGOT_ISA {

void multiply(const Product& product, const Destination<float>& destination, const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const Partition& partition = product.partition;
    partition.for_each_block(begin, end, product.columns, [&](i64 block, i64 first, i64 last) {
        const i64 row = partition.first_row(block, product.rows);
        const i64 offset = 0;
        const Rows<float> rows{.starts = scratch.starts(),
                               .count = partition.first_row(block + 1, product.rows) - row,
                               .offsets = &offset,
                               .taps = 1,
                               .depth = product.depth};
        for (i64 index = 0; index < rows.count; ++index) {
            scratch.starts()[index] = product.left + (row + index) * product.row_stride;
        }
        multiply_block(rows, destination.first_row + row, product.weights, first, last, partition.group, scratch,
                       destination);
    });
}

}  // namespace ingot::INGOT_ISA
