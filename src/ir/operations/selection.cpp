#include "ir/operations/selection.h"

#include "ir/graph/builder.h"

namespace ingot {

Value* positions_of(Builder& builder, Value* flags) {
    const Size& count = flags->dim(0);
    if (const Tensor* known = constant_of(flags)) {
        Shape positions;
        for (i64 position = 0; position < known->count(); ++position) {
            if (known->at<u8>(position) != 0) {
                positions.emplace_back(position);
            }
        }
        return builder.sizes(positions);
    }
    ListFlags list;
    list.flags = flags;
    const Size blocks = max(ceil_div(count, ListFlags::kBlockLength), 1);
    const Values results =
        builder.add_node(list, {{DType::kI64, {count}}, {DType::kI64, {1}}, {DType::kI64, {blocks}}}).results();
    const Size found = builder.new_symbol("the number of elements that node " + in_quotes(builder.name()) + " selects",
                                          {.low = 0, .high = std::min(count.range().high, kLargestExtent)});
    builder.add_node(Bind(results[1]), {}).binds = {found};
    return builder.slice(results[0], 0, 0, found);
}

}  // namespace ingot
