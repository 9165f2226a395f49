#include "ir/tiled_operations.h"

#include <algorithm>

#include "kernels/blocking.h"

namespace ingot {

i64 column_group(const Size& columns) {
    if (!columns.is_constant() || columns == 0) {
        return blocking::kGroupWidth;
    }
    return round_up(ceil_div(columns, ceil_div(columns, blocking::kGroupWidth)), blocking::kPanelWidth).value();
}

i64 winograd_block_tiles(const TiledConv& conv, i64 tile) {
    constexpr i64 kCachedFloats = 100'000;
    const i64 points = (tile + 2) * (tile + 2);
    const bool weights_stay_cached = points * conv.channels * conv.filters <= kCachedFloats;
    const i64 fitting = kCachedFloats / (points * (conv.channels + column_group(conv.filters)));
    return weights_stay_cached ? std::clamp<i64>(fitting / 6 * 6, 12, 48) : conv.channels < 256 ? 24 : 54;
}

}  // namespace ingot
