#include "ir/graph/limits.h"

#include "support/error.h"

namespace ingot::limits {

void check_rank(i64 rank) {
    if (rank > kMostAxes) {
        fail("a tensor has more than {} axes; reshape it to fewer", kMostAxes);
    }
}

Size is_representable_product(const Shape& factors) {
    constexpr i64 kLargest = i64{1} << 60;  // so that a few such products can be added
    const auto is_within = [](const Size& size, const Size& bound) {
        return both(at_most(-bound, size), at_most(size, bound));
    };
    if (is_within(product(factors), kLargest) == 1) {
        return 1;
    }
    Size fits = 1;
    Size room = kLargest;
    for (const Size& factor : factors) {
        fits = both(fits, is_within(factor, room));
        room = floor_div(room, max(max(factor, -factor), 1));
    }
    return fits;
}

}  // namespace ingot::limits
