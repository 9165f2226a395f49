// Tiles of bytes that run their layer's epilogue while they multiply. Dot products leave the units that add and convert
// idle, and requantizing takes a shallow layer as long as its products do.
//
// A call would cost the tile its registers, so this is compiled for each such layer. It takes 32 registers of 16 lanes.
#pragma once

#include "kernels/matmul/byte_tiles.h"

namespace ingot::INGOT_ISA {

constexpr int kOverlappedRows = 6;  // of a tile
constexpr i64 kFewestOverlappedRows = 3 * kOverlappedRows;

/// Between its first steps, each tile finishes the rows of the one before. So it must have at least as many steps.
template <class Result, class Function>
void multiply_overlapped(ByteBlock& given, const u8* const* starts, const Patch<i32>& patch,
                         const Destination<i32>& destination) {
    constexpr int kVectors = kGroupWidth / kLanes;
    constexpr i64 kWidestSpacing = 4;
    constexpr double kSeldom = 0.02;  // or Clang keeps the epilogue's constants in registers, and spills the sums
    // Copies, which the stores cannot be suspected of changing.
    ByteBlock block = given;
    const Function finish = *static_cast<const Function*>(destination.epilogue.closure);
    const i64 stride = destination.stride;
    const i64 column = patch.column;
    auto* const sums = const_cast<i32*>(patch.sums);

    const i64 spacing = min(kWidestSpacing, natural_div(block.taps * block.run_bytes, kQuadBytes * kOverlappedRows));
    auto* out = static_cast<Result*>(destination.from(patch.row, column).data);
    i64 row = patch.row;
    const i32* unfinished = sums;
    i64 wait = 0;  // steps until the next row, if positive
    const auto finish_row = [&]() INGOT_INLINE_LAMBDA {
        if (__builtin_expect_with_probability(--wait == 0, 1, kSeldom)) {
            unrolled<kVectors>([&](int vector) INGOT_INLINE_LAMBDA {
                const i64 at = vector * kLanes;
                store(AllLanes{}, out + at, finish(AllLanes{}, row, column + at, load(AllLanes{}, unfinished + at)));
            });
            out += stride;
            ++row;
            unfinished += kGroupWidth;
            wait = unfinished == sums + kOverlappedRows * kGroupWidth ? 0 : spacing;
        }
    };
    ColdRows cold = destination.cold_rows(patch);
    for (const u8* const* end = starts + patch.rows; starts != end; starts += kOverlappedRows) {
        if (cold.count > 0) {
            cold.prefetch_rows<kOverlappedRows>(kGroupWidth * sizeof(Result));
        }
        multiply_byte_tile<ByteProduct::kDot, false, kOverlappedRows, kVectors>(block, starts, 0, sums, finish_row);
        unfinished = sums;
        wait = 1;
    }
    given.ahead = block.ahead;
    Patch<i32> last = patch;
    last.row = row;
    last.rows = kOverlappedRows;
    destination.write(last);
}

/// For `epilogue_of<i32, Result>(function)`. Null where the registers do not suffice.
template <class Result, class Function>
constexpr OverlappedTiles* overlapped_tiles(const Function& /*function*/) {
    if constexpr (kLanes == kPanelWidth && kHasDot) {
        return multiply_overlapped<Result, Function>;
    } else {
        return nullptr;
    }
}

}  // namespace ingot::INGOT_ISA
