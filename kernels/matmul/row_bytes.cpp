// The engine for quantized weights where the model lets the rows be rounded to bytes. Each stretch of a row has a unit
// of its own, which keeps an outlier from spoiling the rest.
//
// The weights' zero is taken out with the sum of the row's codes. The unit keeps the sum of two neighbouring codes
// within 128, so that no pair of products can saturate, whatever the weights.
#include "kernels/matmul/byte_codes.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/prepared.h"

namespace ingot::INGOT_ISA {
namespace {

/// With codes of under a byte, the products of so many add up within 16 bits.
constexpr i64 longest_stretch(int bits) { return bits == 2 ? 128 : bits == 4 ? 32 : 256; }

constexpr i64 kWordsAhead = 1024;

struct Stretch {
    float unit;
    i32 start;  // of each sum, which takes out what flipping their sign bits adds to the weights
    i32 total;  // of the codes
};

/// The stretches of a row follow its codes.
struct RowLayout {
    i64 depth;
    i64 stretch;
    i64 code_bytes = ceil_div(depth, kCacheLine) * kCacheLine;
    i64 row_bytes = prepared_row_bytes(2 * depth);

    i64 stretches_offset() const { return code_bytes + kCacheLine / 2; }
};

template <int Bits>
INGOT_INLINE Stretch round_to_bytes(const float* from, i64 length, i8* to) {
    constexpr float kLeastMagnitude = 0x1p-100F;
    const auto larger = [](Ints a, Ints b) { return a < b ? b : a; };
    // The bits of magnitudes have their order, with NaN last.
    Ints largest = splat(bit_cast<i32>(kLeastMagnitude));
    for_each_vector(0, length, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
        const Floats values = load(lanes, from + at);
        largest = larger(largest, bit_cast<Ints>(abs(values)));
        largest = Bits == 8 ? larger(largest, bit_cast<Ints>(abs(values + swap_lanes<1>(values)))) : largest;
    });
    const float unit = bit_cast<float>(fold_lanes(largest, larger)) * (1.0F / 127);
    const Floats factor = splat(1 / unit);
    Ints total = {};
    for_each_vector_pair(from, length, [&](i64 at, Floats first, Floats second) INGOT_INLINE_LAMBDA {
        using Bytes = i8 __attribute__((vector_size(2 * kLanes)));
        const Ints codes = shorts_in_order(first, second, factor);
        const Bytes bytes = __builtin_convertvector(bit_cast<Shorts>(codes), Bytes);
        __builtin_memcpy(to + at, &bytes, sizeof(bytes));
        total = add_short_products<false>(total, splat(0x10001), codes);
    });
    return {.unit = unit, .total = fold_lanes(total, [](Ints a, Ints b) { return a + b; })};
}

template <ByteProduct How, int Bits>
void prepare_bytes(const Rows<float>& rows, const RowLayout& layout, PreparedBlock& block, float* room) {
    block.start(rows.count, layout.row_bytes);
    for (i64 row = 0; row < rows.count; ++row) {
        i8* const codes = block.row<i8>(row, layout.row_bytes);
        auto* stretch = reinterpret_cast<Stretch*>(codes + layout.stretches_offset());
        if constexpr (32 / Bits > 2 * kLanes) {  // the last line of weights reaches further than the rounding does
            __builtin_memset(codes + layout.depth, 0, 32 / Bits);
        }
        for (i64 first = 0; first < layout.depth; first += layout.stretch, ++stretch) {
            const i64 length = min(layout.stretch, layout.depth - first);
            const float* values = stretch_of(rows, row, first, length, room);
            *stretch = round_to_bytes<Bits>(values, length, codes + first);
            stretch->start = ByteCodes<How, Bits>::start_for(stretch->total);
            if (!(stretch->unit > 0x1p-90F && stretch->unit < 0x1p90F)) {
                block.look_closely(row, values, length);
            }
        }
    }
}

/// The steps `[first, last)` of one panel's depth. They start with a stretch.
struct PanelPart {
    const i32* words;
    i64 first;
    i64 last;
    const Scales& scales;
    i64 parameters;  // the position of the panel's first scales
};

/// Some rows times a part of a panel, whose words are as they are stored or, if `IsUnpacked`, as `unpack` gives them.
template <ByteProduct How, int Bits, int Height, bool IsUnpacked>
class ByteTile {
public:
    [[gnu::noinline]] static void multiply(const i8* const* starts, const RowLayout layout, const PanelPart& part,
                                           float* sums) {
        const Scales scales = part.scales;
        const i32* words = part.words;
        const i8* rows[Height];
        Floats results[Height][kVectorsPerPanel];
        unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA { rows[row] = starts[row]; });
        for_each_sum(results, [&](i64 row, i64 column, Floats& sum) INGOT_INLINE_LAMBDA {
            sum = part.first > 0 ? load(AllLanes{}, sums + row * kGroupWidth + column) : Floats{};
        });
        const i64 blocks_before = part.first > 0 ? natural_div(part.first, scales.block) : 0;
        i64 parameters = part.parameters + blocks_before * kPanelWidth;
        i64 block_end = (blocks_before + 1) * scales.block;
        i64 offset = layout.stretches_offset() +
                     (part.first > 0 ? natural_div(part.first, layout.stretch) : 0) * i64{sizeof(Stretch)};
        for (i64 first = part.first; first < part.last; offset += sizeof(Stretch)) {
            const auto stretch = [&](int row) INGOT_INLINE_LAMBDA {
                return reinterpret_cast<const Stretch*>(rows[row] + offset);
            };
            Tile tile;
            for_each_of(tile, [&](int row, int /*vector*/, Ints& sum)
                                  INGOT_INLINE_LAMBDA { sum = splat(Codes::kAreSigned ? 0 : stretch(row)->start); });
            const i64 last = min(first + layout.stretch, part.last);
#pragma nounroll
            do {
                add_round(tile, rows, first, words);
                words += (IsUnpacked ? Codes::kQuads : Codes::kLines) * kPanelWidth;
            } while ((first += Codes::kSteps) < last);
            unrolled<kPairs>([&](int pair) INGOT_INLINE_LAMBDA { Lines::reorder(tile[2 * pair], tile[2 * pair + 1]); });
            for_each_of(
                tile, [&](int /*row*/, int /*vector*/, Ints& sum) INGOT_INLINE_LAMBDA { sum = Codes::finished(sum); });
            if (scales.zeros != nullptr) {
                for_each_of(tile, [&](int row, int vector, Ints& sum) INGOT_INLINE_LAMBDA {
                    const Ints zeros = convert<i32>(load(AllLanes{}, scales.zeros + parameters + vector * kLanes));
                    sum -= multiply_halves(zeros & 0xFFFF, splat(stretch(row)->total));
                });
            }
            Floats scale[kVectorsPerPanel];
            unrolled<kVectorsPerPanel>([&](int vector) INGOT_INLINE_LAMBDA {
                scale[vector] = scales_at(scales.data, parameters + i64{vector} * kLanes, scales.in_halves);
            });
            for_each_of(tile, [&](int row, int vector, Ints& sum) INGOT_INLINE_LAMBDA {
                results[row][vector] += convert<float>(sum) * stretch(row)->unit * scale[vector];
            });
            parameters += first >= block_end ? kPanelWidth : 0;
            block_end += first >= block_end ? scales.block : 0;
        }
        store_tile(results, sums, kGroupWidth);
    }

private:
    using Tile = Ints[Height][kVectorsPerPanel];
    using Codes = ByteCodes<How, Bits>;
    using Lines = Octet<How, kVectorsPerPanel>;

    static constexpr int kPairs = Codes::kInOctets && Height % 2 == 0 ? Height / 2 : 0;  // of rows

    template <class Body>
    INGOT_INLINE static void for_each_of(Tile& tile, Body body) {
        unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA {
            unrolled<kVectorsPerPanel>([&](int vector) INGOT_INLINE_LAMBDA { body(row, vector, tile[row][vector]); });
        });
    }

    INGOT_INLINE static void add_round(Tile& tile, const i8* const* rows, i64 first, const i32* words) {
        unrolled<IsUnpacked ? 0 : Codes::kLines>(
            [&](int line) INGOT_INLINE_LAMBDA { __builtin_prefetch(words + kWordsAhead + line * kPanelWidth); });
        if constexpr (kPairs > 0) {
            add_octets(tile, rows, first, words);
        } else {
            add_quads(tile, rows, first, words);
        }
    }

    INGOT_INLINE static void add_quads(Tile& tile, const i8* const* rows, i64 first, const i32* words) {
        unrolled<Codes::kQuads>([&](int quad) INGOT_INLINE_LAMBDA {
            Ints codes[kVectorsPerPanel];
            unrolled<kVectorsPerPanel>([&](int vector) INGOT_INLINE_LAMBDA {
                codes[vector] = IsUnpacked ? load(AllLanes{}, words + quad * kPanelWidth + vector * kLanes)
                                           : Codes::quad_at(words + vector * kLanes, quad);
            });
            for_each_of(tile, [&](int row, int vector, Ints& sum) INGOT_INLINE_LAMBDA {
                i32 bytes = 0;
                __builtin_memcpy(&bytes, rows[row] + first + quad * kQuadBytes, sizeof(bytes));
                sum = Codes::add(sum, codes[vector], splat(bytes));
                keep_in_register(sum);
            });
        });
    }

    INGOT_INLINE static void add_octets(Tile& tile, const i8* const* rows, i64 first, const i32* words) {
        unrolled<Codes::kQuads / 2>([&](int number) INGOT_INLINE_LAMBDA {
            const Lines octet =
                IsUnpacked ? reinterpret_cast<const Lines*>(words)[number] : Codes::octet_at(words, number);
            unrolled<kPairs>([&](int pair) INGOT_INLINE_LAMBDA {
                const auto of = [&](int row) { return reinterpret_cast<const i64*>(rows[row] + first)[number]; };
                const HalvesOf<i64>::Type both = {of(2 * pair), of(2 * pair + 1)};
                octet.add_to(tile[2 * pair], tile[2 * pair + 1], bit_cast<Ints>(both));
            });
        });
    }
};

template <ByteProduct How, int Bits>
PanelPart unpacked(PanelPart part, i32* room) {
    using Codes = ByteCodes<How, Bits>;
    const i32* words = part.words;
    part.words = room;
    for (i64 step = part.first; step < part.last; step += Codes::kSteps) {
        __builtin_prefetch(words + kWordsAhead);
        Codes::unpack(words, room);
        words += Codes::kLines * kPanelWidth;
        room += Codes::kQuads * kPanelWidth;
    }
    return part;
}

/// For many rows, a part is unpacked once and stays in the first-level cache.
template <ByteProduct How, int Bits>
void multiply_part(const i8* const* rows, i64 count, const RowLayout& layout, const PanelPart& part, float* sums,
                   BlockScratch& scratch) {
    constexpr int kTallest = min(kRegisters / 2 / kVectorsPerPanel, kMostTileRows);
    i64 top = 0;
    const auto cover = [&]<int Height, bool IsUnpacked>(const PanelPart& source) {
        for (; top + Height <= count; top += Height) {
            ByteTile<How, Bits, Height, IsUnpacked>::multiply(rows + top, layout, source, sums + top * kGroupWidth);
        }
    };
    constexpr bool kUnpacks = ByteCodes<How, Bits>::kGainsByUnpacking;
    if (kUnpacks && count >= 3 * kTallest) {
        cover.template operator()<kTallest, kUnpacks>(
            unpacked<How, Bits>(part, reinterpret_cast<i32*>(scratch.decoded)));
    }
    cover.template operator()<kTallest, false>(part);
    cover.template operator()<2, false>(part);
    cover.template operator()<1, false>(part);
}

template <ByteProduct How, int Bits>
void multiply_with(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                   BlockScratch& scratch) {
    constexpr i64 kDeepestPart = 1024;
    constexpr int kSteps = 32 / Bits;
    const Scales& scales = weights.scales;
    const RowLayout layout{.depth = rows.taps * rows.depth, .stretch = min(scales.block, longest_stretch(Bits))};
    if (!rows.is_prepared) {
        prepare_bytes<How, Bits>(rows, layout, *weights.prepared, scratch.decoded);
    }
    const i64 deepest = patch.rows == 1 ? layout.depth : kDeepestPart - kDeepestPart % layout.stretch;
    const i64 first_column = natural_div(weights.offset, layout.depth);
    const i64 blocks = ceil_div(layout.depth, scales.block);
    for (i64 column = 0; column < patch.columns; column += kPanelWidth) {
        const i32* words =
            static_cast<const i32*>(weights.data) + (first_column + column) * ceil_div(layout.depth, kSteps);
        for (i64 first = 0; first < layout.depth; first += deepest) {
            const PanelPart part{.words = words + first / kSteps * kPanelWidth,
                                 .first = first,
                                 .last = min(first + deepest, layout.depth),
                                 .scales = scales,
                                 .parameters = (first_column + column) * blocks};
            multiply_part<How, Bits>(reinterpret_cast<const i8* const*>(weights.prepared->pointers), patch.rows, layout,
                                     part, const_cast<float*>(patch.sums) + column, scratch);
        }
    }
}

template <int Bits>
void multiply_in_bytes(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                       BlockScratch& scratch, const Destination<float>& destination) {
    constexpr ByteProduct kPlain = kHasPairs ? ByteProduct::kPairs : ByteProduct::kHalves;
    constexpr ByteProduct kBest = kHasDot ? ByteProduct::kDot : kPlain;
    if (kHasOctets && (weights.features & kByteMatrix) != 0) {
        multiply_with<kHasOctets ? ByteProduct::kMatrix : kBest, Bits>(rows, weights, patch, scratch);
    } else if ((weights.features & kDotProduct) != 0) {
        multiply_with<kBest, Bits>(rows, weights, patch, scratch);
    } else {
        multiply_with<kPlain, Bits>(rows, weights, patch, scratch);
    }
    multiply_unfit_rows(*weights.prepared, rows, weights, patch, scratch);
    destination.write(patch);
}

}  // namespace

void multiply_rounded_int8(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                           BlockScratch& scratch, const Destination<float>& destination) {
    multiply_in_bytes<8>(rows, weights, patch, scratch, destination);
}

void multiply_rounded_int4(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                           BlockScratch& scratch, const Destination<float>& destination) {
    multiply_in_bytes<4>(rows, weights, patch, scratch, destination);
}

void multiply_rounded_int2(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                           BlockScratch& scratch, const Destination<float>& destination) {
    multiply_in_bytes<2>(rows, weights, patch, scratch, destination);
}

}  // namespace ingot::INGOT_ISA
