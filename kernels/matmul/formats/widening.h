// Weights in fewer bits. A few rows use each line as it is widened. For more, a stretch of a panel is widened for the
// float engine. Each format has a source file, so that a library compiles only those that it has.
#pragma once

#include "kernels/matmul/floats.h"
#include "kernels/matmul/narrow.h"
#include "kernels/simd/look_up.h"

namespace ingot::INGOT_ISA {
namespace widening {

constexpr i64 kAheadBytes = 4096;
constexpr int kLinesTogether = 4;

using Line = Floats[kVectorsPerPanel];

// Each format's `read` calls `use(line, turn, floats)` for the steps `[first, last)` of a panel's depth, and returns
// where their bytes end. The turn is a constant below `kLinesTogether`, which mostly differs between neighbours.
// With `IsBrief` each line is used so briefly that memory sets the pace.

struct Halves {
    template <bool IsBrief, class Use>
    INGOT_INLINE static const void* read(const Weights<float>& weights, i64 /*depth*/, i64 first, i64 last, Use use) {
        const u16* from = static_cast<const u16*>(weights.data) + weights.offset + first * kPanelWidth;
        const auto read_line = [&](int turn) INGOT_INLINE_LAMBDA {
            Line line;
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector, from += kLanes) {
                line[vector] = from_halves(load(AllLanes{}, from));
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

/// A panel whose words hold several steps of the depth each.
template <int Bits>
class PackedPanel {
public:
    INGOT_INLINE PackedPanel(const Weights<float>& weights, i64 depth)
        : number(natural_div(weights.offset, depth * kPanelWidth)),
          words_(static_cast<const i32*>(weights.data) + number * ceil_div(depth, kSteps) * kPanelWidth) {}

    INGOT_INLINE const i32* line_of(i64 step) const { return words_ + natural_div(step, kSteps) * kPanelWidth; }

    /// Calls `use` as `read` does. `widen(vector, raised)` gets a step's bits at the top of each word, above those of
    /// other steps.
    template <class Widen, class Use>
    INGOT_INLINE void read(i64 first, i64 last, Widen widen, Use use) const {
        constexpr int kTogether = max(kSteps, kLinesTogether);
        const auto read_step = [&](const i32* words, int step, int turn) INGOT_INLINE_LAMBDA {
            Line line;
#pragma unroll
            for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
                const Vec<i32> own = load(AllLanes{}, words + vector * kLanes);
                line[vector] = widen(vector, own << (32 - Bits - bit_of_step(Bits, step)));
            }
            use(first, turn, line);
        };
        while (first < last) {
            if (first % kSteps != 0 || first + kTogether > last) {
                read_step(line_of(first), static_cast<int>(first % kSteps), 0);
                ++first;
                continue;
            }
            for (const i32* words = line_of(first); first + kTogether <= last;) {
#pragma unroll
                for (int step = 0; step < kTogether; ++step, ++first) {
                    if (step % kSteps == 0) {
                        __builtin_prefetch(words + kAheadBytes / kQuadBytes);
                    }
                    read_step(words, step % kSteps, step % kLinesTogether);
                    words += (step + 1) % kSteps == 0 ? kPanelWidth : 0;
                }
            }
        }
    }

    const i64 number;

private:
    static constexpr int kSteps = 32 / Bits;

    const i32* words_;
};

struct Bfloats {
    template <bool IsBrief, class Use>
    INGOT_INLINE static const void* read(const Weights<float>& weights, i64 depth, i64 first, i64 last, Use use) {
        const PackedPanel<16> panel(weights, depth);
        panel.read(
            first, last, [](int /*vector*/, Vec<i32> raised) { return bit_cast<Floats>(raised & ~0xFFFF); }, use);
        return panel.line_of(last);
    }
};

// These two say what a code at the top of a word stands for.

template <int Bits>
struct WholeNumbers {
    INGOT_INLINE explicit WholeNumbers(const Scales& /*scales*/) {}
    INGOT_INLINE Floats operator()(Vec<i32> raised) const { return convert<float>(raised >> (32 - Bits)); }
};

struct BookEntries : SixteenFloats {
    INGOT_INLINE explicit BookEntries(const Scales& scales) : SixteenFloats(scales.book) {}
    INGOT_INLINE Floats operator()(Vec<i32> raised) const { return at_top_bits(raised); }
};

template <int Bits, class Meaning = WholeNumbers<Bits>>
struct ScaledCodes {
    template <bool IsBrief, class Use>
    INGOT_INLINE static const void* read(const Weights<float>& weights, i64 depth, i64 first, i64 last, Use use) {
        constexpr bool kIsModels = Bits < 16;  // codes that Ingot makes itself need none of the other forms
        const Scales scales = weights.scales;
        const PackedPanel<Bits> panel(weights, depth);
        if (kIsModels && scales.across) {
            read_across(panel, scales, natural_div(panel.number, scales.block) * depth, first, last, use);
            first = last;
        }
        i64 block = natural_div(first, scales.block);
        for (i64 at = (panel.number * ceil_div(depth, scales.block) + block) * kPanelWidth; first < last;
             at += kPanelWidth) {
            const i64 end = min(++block * scales.block, last);
            if (kIsModels && scales.rounds) {
                read_block<true, true>(panel, scales, at, first, end, use);
            } else if (kIsModels && kSame<Meaning, WholeNumbers<Bits>> && scales.zeros != nullptr) {
                read_block<false, true>(panel, scales, at, first, end, use);
            } else {
                read_block<false, false>(panel, scales, at, first, end, use);
            }
            first = end;
        }
        return panel.line_of(last);
    }

    /// Steps that have one scale each. Those of the panel start at `parameters`.
    template <class Use>
    INGOT_INLINE static void read_across(const PackedPanel<Bits>& panel, const Scales& scales, i64 parameters,
                                         i64 first, i64 last, Use use) {
        const Meaning code_of(scales);
#pragma nounroll
        for (; first < last; ++first) {
            const i64 at = parameters + first;
            const Floats scale = scales.in_halves ? from_halves(splat(static_cast<const u16*>(scales.data)[at]))
                                                  : splat(static_cast<const float*>(scales.data)[at]);
            const float zero = scales.zeros != nullptr ? scales.zeros[at] : 0;
            const auto widen = [&](int /*vector*/, Vec<i32> raised) INGOT_INLINE_LAMBDA {
                const Floats value = (code_of(raised) - zero) * scale;
                return scales.rounds ? to_half_digits(value) : value;
            };
            __builtin_prefetch(panel.line_of(first) + kAheadBytes / kQuadBytes);
            panel.read(first, first + 1, widen, use);
        }
    }

    /// Steps that share their scales, which start at `parameters`.
    template <bool Rounds, bool Subtracts, class Use>
    INGOT_INLINE static void read_block(const PackedPanel<Bits>& panel, const Scales& scales, i64 parameters, i64 first,
                                        i64 last, Use use) {
        const Meaning code_of(scales);
        Floats scale[kVectorsPerPanel];
        Floats zero[kVectorsPerPanel];
#pragma unroll
        for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
            const i64 at = parameters + i64{vector} * kLanes;
            scale[vector] = scales_at(scales.data, at, scales.in_halves);
            zero[vector] =
                Subtracts && scales.zeros != nullptr ? convert<float>(load(AllLanes{}, scales.zeros + at)) : Floats{};
        }
        const auto widen = [&](int vector, Vec<i32> raised) INGOT_INLINE_LAMBDA {
            const Floats value = (code_of(raised) - zero[vector]) * scale[vector];
            return Rounds ? to_half_digits(value) : value;
        };
        panel.read(first, last, widen, use);
    }
};

using BookCodes = ScaledCodes<4, BookEntries>;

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
                sum = multiply_add(splat(starts[row][line]), floats[at / kLanes], sum);
            });
        });
#pragma unroll
    for (int set = 1; set < kSets; ++set) {
        for_each_sum(sets[0], [&sets, set](i64 row, i64 at, Floats& sum)
                                  INGOT_INLINE_LAMBDA { sum += sets[set][row][at / kLanes]; });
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

}  // namespace widening

#define INGOT_NARROW_FORMAT(name, Format)                                                                   \
    const void* widen_##name(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {   \
        return widening::widen_lines<widening::Format>(weights, depth, first, count, to);                   \
    }                                                                                                       \
    void multiply_##name(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch, \
                         BlockScratch& scratch, const Destination<float>& destination) {                    \
        widening::multiply_narrow<widening::Format>(rows, weights, patch, scratch, destination);            \
    }

}  // namespace ingot::INGOT_ISA
