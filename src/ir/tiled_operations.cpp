#include "ir/tiled_operations.h"

#include "kernels/blocking.h"

namespace ingot {

i64 column_group(const Size& columns) {
    if (!columns.is_constant() || columns == 0) {
        return blocking::kGroupWidth;
    }
    return round_up(ceil_div(columns, ceil_div(columns, blocking::kGroupWidth)), blocking::kPanelWidth).value();
}

i64 winograd_block_tiles(const TiledConv& conv) { return (conv.channels < 256 ? 30 : 54) * conv.block_percent / 100; }

}  // namespace ingot
