// Recognising maps that only rearrange another tensor.
#pragma once

#include "ir/operations/basic.h"

namespace ingot {

/// Axis `k` of the value is axis `order[k]` of `source`.
struct Transposition {
    Value* source = nullptr;
    std::vector<i64> order;
};

std::optional<Transposition> as_transposition(const Value* value);

/// The element at `indices` lies at `offset + sum(indices[k] * strides[k])` in `base`. An axis of size 1 has stride 0.
struct View {
    Value* base = nullptr;
    Size offset;
    Shape strides;

    INGOT_FIELDS(base, offset, strides)
};

/// `value` in its own memory.
View compact_view(Value* value);

/// `value` in the memory of what it was transposed, sliced, broadcast or reshaped from, as far back as strides can say
/// it.
View view_of(Value* value);

/// With the result of a concatenation seen as a matrix, the columns that one part fills in each row.
struct Band {
    Value* part;
    Size rows;
    Size columns;
    Size offset;
    Size stride;
};

std::vector<Band> bands_of(const Node& concatenation);

/// The same element, loaded from the value that `load`'s source is a reshape of. Its indices must not depend on data.
Expr through_reshapes(const Expr& load);

/// Whether the addresses in `expr` have grown too intricate to substitute anything more into them. Each reshape between
/// two transposes nests their quotients deeper and multiplies their coefficients, which would overflow in the end.
bool is_tangled(const Expr& expr);

/// The last axis that is not known to have size 1, or 0. Kernels put its elements in the lanes of a vector.
i64 innermost_axis(const Shape& shape);

}  // namespace ingot
