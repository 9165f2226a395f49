// Weights in fewer bits. A few rows use each line as it is widened. For more, a stretch of a panel is widened for the
// float engine.
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/floats.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kAheadBytes = 4096;
constexpr int kLinesTogether = 4;

using Line = Floats[kVectorsPerPanel];

/// Of finite numbers.
INGOT_INLINE Floats from_halves(Vec<u16> halves) {
#if defined(__F16C__) || defined(__aarch64__)
    return __builtin_convertvector(bit_cast<Vec<_Float16>>(halves), Floats);
#else
    return half_value(convert<i32>(halves));
#endif
}

// Each format's `read` calls `use(line, turn, floats)` for the lines `[first, last)` of a panel, and returns
// where their bytes end. The turn is a constant below `kLinesTogether`, which mostly differs between neighbours.
// With `IsBrief` each line is used so briefly that memory sets the pace.

template <bool AreHalves>
struct ShortFloats {
    template <bool IsBrief, class Use>
    INGOT_INLINE static const void* read(const Weights<float>& weights, i64 /*depth*/, i64 first, i64 last, Use use) {
        const u16* from = static_cast<const u16*>(weights.data) + weights.offset + first * kPanelWidth;
        const auto read_line = [&](int turn) INGOT_INLINE_LAMBDA {
            Line line;
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector, from += kLanes) {
                const Vec<u16> bits = load(AllLanes{}, from);
                line[vector] = AreHalves ? from_halves(bits) : bit_cast<Floats>(convert<i32>(bits) << 16);
            }
            use(first, turn, line);
        };
        // Memory gives more in two streams than in one, so the next panel is fetched in its two halves.
        const i64 half = (last - first) * kPanelWidth / 2;
        for (const u16* next = from + 2 * half; first + kLinesTogether <= last; next += kCacheLine / 2) {
            __builtin_prefetch(IsBrief ? next : from + kAheadBytes / 2, 0, 2);
            __builtin_prefetch(IsBrief ? next + half : from + (kAheadBytes + kCacheLine) / 2, 0, 2);
#pragma unroll
            for (int turn = 0; turn < kLinesTogether; ++turn, ++first) {
                read_line(turn);
            }
        }
#pragma nounroll
        for (; first < last; ++first) {
            read_line(0);
        }
        return from;
    }
};

template <int Bits>
struct WholeCodes {
    static constexpr i64 kLinesInByte = 8 / Bits;

    template <bool IsBrief, class Use>
    INGOT_INLINE static const void* read(const Weights<float>& weights, i64 depth, i64 first, i64 last, Use use) {
        const Scales scales = weights.scales;
        const i64 panel = natural_div(weights.offset, depth * kPanelWidth);
        const i8* codes = static_cast<const i8*>(weights.data) + panel * ceil_div(depth, kLinesInByte) * kPanelWidth;
        if (scales.across) {
            read_across(codes, scales, natural_div(panel, scales.block) * depth, first, last, use);
            first = last;
        }
        i64 block = natural_div(first, scales.block);
        for (i64 at = (panel * ceil_div(depth, scales.block) + block) * kPanelWidth; first < last; at += kPanelWidth) {
            const i64 end = min(++block * scales.block, last);
            if (scales.in_halves) {
                read_block<true, true>(codes, scales, at, first, end, use);
            } else if (scales.zeros != nullptr) {
                read_block<false, true>(codes, scales, at, first, end, use);
            } else {
                read_block<false, false>(codes, scales, at, first, end, use);
            }
            first = end;
        }
        return codes + natural_div(last, kLinesInByte) * kPanelWidth;
    }

    INGOT_INLINE static Floats codes_in(const i8* bytes, bool is_low) {
        const Vec<i32> wide = convert<i32>(load(AllLanes{}, bytes));
        return convert<float>(Bits == 8 ? wide : is_low ? wide << 28 >> 28 : wide >> 4);
    }

    /// Lines that have one scale each. Those of the panel start at `parameters`.
    template <class Use>
    INGOT_INLINE static void read_across(const i8* panel, const Scales& scales, i64 parameters, i64 first, i64 last,
                                         Use use) {
#pragma nounroll
        for (; first < last; ++first) {
            const i64 at = parameters + first;
            const Floats scale = scales.in_halves ? from_halves(splat(static_cast<const u16*>(scales.data)[at]))
                                                  : splat(static_cast<const float*>(scales.data)[at]);
            const float zero = scales.zeros != nullptr ? scales.zeros[at] : 0;
            const i8* codes = panel + natural_div(first, kLinesInByte) * kPanelWidth;
            __builtin_prefetch(codes + kAheadBytes);
            Line line;
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
                const Floats value = (codes_in(codes + vector * kLanes, first % 2 == 0) - zero) * scale;
                line[vector] = scales.in_halves ? to_half_digits(value) : value;
            }
            use(first, 0, line);
        }
    }

    /// Lines that share their scales, which start at `parameters`.
    template <bool InHalves, bool Subtracts, class Use>
    INGOT_INLINE static void read_block(const i8* panel, const Scales& scales, i64 parameters, i64 first, i64 last,
                                        Use use) {
        Floats scale[kVectorsPerPanel];
        Floats zero[kVectorsPerPanel];
#pragma unroll
        for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
            const i64 at = parameters + i64{vector} * kLanes;
            scale[vector] = InHalves ? from_halves(load(AllLanes{}, static_cast<const u16*>(scales.data) + at))
                                     : load(AllLanes{}, static_cast<const float*>(scales.data) + at);
            zero[vector] =
                Subtracts && scales.zeros != nullptr ? convert<float>(load(AllLanes{}, scales.zeros + at)) : Floats{};
        }
        const auto read_line = [&](const i8* codes, bool is_low, int turn) INGOT_INLINE_LAMBDA {
            Line line;
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
                const Floats value = (codes_in(codes + vector * kLanes, is_low) - zero[vector]) * scale[vector];
                line[vector] = InHalves ? to_half_digits(value) : value;
            }
            use(first, turn, line);
        };
        const auto bytes_now = [&] { return panel + natural_div(first, kLinesInByte) * kPanelWidth; };
        while (first < last) {
            if (first % kLinesInByte != 0 || first + kLinesTogether > last) {
                read_line(bytes_now(), first % 2 == 0, 0);
                ++first;
                continue;
            }
            for (const i8* codes = bytes_now(); first + kLinesTogether <= last;
                 codes += kLinesTogether / kLinesInByte * kPanelWidth) {
                __builtin_prefetch(codes + kAheadBytes);
#pragma unroll
                for (int turn = 0; turn < kLinesTogether; ++turn, ++first) {
                    read_line(codes + turn / kLinesInByte * kPanelWidth, turn % 2 == 0, turn);
                }
            }
        }
    }
};

template <class Format>
const void* widen_lines(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {
    return Format::template read<false>(
        weights, depth, first, first + count, [=](i64 line, int /*turn*/, const Line& floats) INGOT_INLINE_LAMBDA {
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
                store(AllLanes{}, to + (line - first) * kPanelWidth + vector * kLanes, floats[vector]);
            }
        });
}

/// One run of each row times one panel. Fewer rows have several sets of sums, so that none waits for the last.
template <class Format, int Height>
void multiply_while_widening(const Rows<float>& rows, i64 top, const Weights<float>& weights, float* sums) {
    constexpr int kSets = max(kLinesTogether / Height, 1);
    const float* starts[Height];
#pragma unroll
    for (int row = 0; row < Height; ++row) {
        starts[row] = rows.starts[min(top + row, rows.count - 1)] + rows.offsets[0];
    }
    Floats sets[kSets][Height][kVectorsPerPanel] = {};
    Format::template read<true>(
        weights, rows.depth, 0, rows.depth, [&](i64 line, int turn, const Line& floats) INGOT_INLINE_LAMBDA {
            for_each_sum(sets[turn % kSets], [&](i64 row, i64 at, Floats& sum) INGOT_INLINE_LAMBDA {
                sum = splat(starts[row][line]) * floats[at / kLanes] + sum;
            });
        });
#pragma unroll
    for (int set = 1; set < kSets; ++set) {
        for_each_sum(sets[0], [&](i64 row, i64 at, Floats& sum) { sum += sets[set][row][at / kLanes]; });
    }
    store_tile(sets[0], sums, kGroupWidth);
}

template <class Format>
void multiply_narrow(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                     BlockScratch& scratch, const Destination<float>& destination) {
    constexpr int kTallest = max(tile_rows(1), 4);
    if (rows.count > kMostTileRows || rows.taps > 1) {
        multiply_f32(rows, weights, patch, scratch, destination);
        return;
    }
    const i64 height = rows.count > kTallest ? ceil_div(rows.count, 2) : rows.count;
    const auto multiply_tile = height == 1   ? multiply_while_widening<Format, 1>
                               : height == 2 ? multiply_while_widening<Format, 2>
                               : height <= 4 ? multiply_while_widening<Format, 4>
                                             : multiply_while_widening<Format, kTallest>;
    for (i64 column = 0; column < patch.columns; column += kPanelWidth) {
        for (i64 top = 0; top < rows.count; top += height) {
            multiply_tile(rows, top, weights.after(column, 1, rows.depth),
                          const_cast<float*>(patch.sums) + top * kGroupWidth + column);
        }
    }
    destination.write(patch);
}

}  // namespace

#define INGOT_NARROW_FORMAT(name, Format)                                                                   \
    const void* widen_##name(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {   \
        return widen_lines<Format>(weights, depth, first, count, to);                                       \
    }                                                                                                       \
    void multiply_##name(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch, \
                         BlockScratch& scratch, const Destination<float>& destination) {                    \
        multiply_narrow<Format>(rows, weights, patch, scratch, destination);                                \
    }
INGOT_NARROW_FORMAT(f16, ShortFloats<true>)
INGOT_NARROW_FORMAT(bf16, ShortFloats<false>)
INGOT_NARROW_FORMAT(int8, WholeCodes<8>)
INGOT_NARROW_FORMAT(int4, WholeCodes<4>)
#undef INGOT_NARROW_FORMAT

}  // namespace ingot::INGOT_ISA
