// Weights in fewer bits, which are widened just before the float engine uses them.
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/floats.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kAheadBytes = 2048;

/// Of finite numbers.
INGOT_INLINE Floats from_halves(Vec<u16> halves) {
#if defined(__F16C__) || defined(__aarch64__)
    return __builtin_convertvector(bit_cast<Vec<_Float16>>(halves), Floats);
#else
    return half_value(convert<i32>(halves));
#endif
}

template <class Widen>
INGOT_INLINE void widen_pairs_of_bytes(const Weights<float>& weights, i64 first, i64 count, float* to, Widen widen) {
    const u16* from = static_cast<const u16*>(weights.data) + weights.offset + first * kPanelWidth;
#pragma unroll 2
    for (i64 at = 0; at < count * kPanelWidth; at += kPanelWidth) {
        __builtin_prefetch(from + at + kAheadBytes / 2);
#pragma unroll
        for (int lane = 0; lane < kPanelWidth; lane += kLanes) {
            store(AllLanes{}, to + at + lane, widen(load(AllLanes{}, from + at + lane)));
        }
    }
}

/// Lines that share their scales, which start at `parameters`.
template <int Bits, bool InHalves>
INGOT_INLINE void widen_block(const i8* panel, const Scales& scales, i64 parameters, i64 first, i64 last, float* to) {
    Floats scale[kVectorsPerPanel];
    Floats zero[kVectorsPerPanel];
#pragma unroll
    for (int vector = 0; vector < kVectorsPerPanel; ++vector) {
        const i64 at = parameters + i64{vector} * kLanes;
        scale[vector] = InHalves ? from_halves(load(AllLanes{}, static_cast<const u16*>(scales.data) + at))
                                 : load(AllLanes{}, static_cast<const float*>(scales.data) + at);
        zero[vector] = scales.zeros != nullptr ? convert<float>(load(AllLanes{}, scales.zeros + at)) : Floats{};
    }
    const auto widen_line = [&](const i8* codes, auto pick) INGOT_INLINE_LAMBDA {
#pragma unroll
        for (int vector = 0; vector < kVectorsPerPanel; ++vector, to += kLanes, codes += kLanes) {
            const Floats value =
                (convert<float>(pick(convert<i32>(load(AllLanes{}, codes)))) - zero[vector]) * scale[vector];
            store(AllLanes{}, to, InHalves ? to_half_digits(value) : value);
        }
    };
    const auto whole = [](Vec<i32> byte) { return byte; };
    const auto low = [](Vec<i32> byte) { return byte << 28 >> 28; };
    const auto high = [](Vec<i32> byte) { return byte >> 4; };
    constexpr i64 kLinesTogether = 8 / Bits;
    const i8* codes = panel + natural_div(first, kLinesTogether) * kPanelWidth;
    if (first % kLinesTogether != 0) {
        widen_line(codes, high);
        codes += kPanelWidth;
        ++first;
    }
    for (; first + kLinesTogether <= last; first += kLinesTogether, codes += kPanelWidth) {
        __builtin_prefetch(codes + kAheadBytes);
        if constexpr (Bits == 8) {
            widen_line(codes, whole);
        } else {
            widen_line(codes, low);
            widen_line(codes, high);
        }
    }
    if (first < last) {
        widen_line(codes, low);
    }
}

template <int Bits>
void widen_codes(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {
    const Scales scales = weights.scales;
    const i64 panel = natural_div(weights.offset, depth * kPanelWidth);
    const i8* codes = static_cast<const i8*>(weights.data) + panel * ceil_div(depth, 8 / Bits) * kPanelWidth;
    const i64 last = first + count;
    i64 block = natural_div(first, scales.block);
    for (i64 at = (panel * ceil_div(depth, scales.block) + block) * kPanelWidth; first < last; at += kPanelWidth) {
        const i64 end = min(++block * scales.block, last);
        if (scales.in_halves) {
            widen_block<Bits, true>(codes, scales, at, first, end, to);
        } else {
            widen_block<Bits, false>(codes, scales, at, first, end, to);
        }
        to += (end - first) * kPanelWidth;
        first = end;
    }
}

}  // namespace

void widen_f16(const Weights<float>& weights, i64 /*depth*/, i64 first, i64 count, float* to) {
    widen_pairs_of_bytes(weights, first, count, to, [](Vec<u16> bits) { return from_halves(bits); });
}

void widen_bf16(const Weights<float>& weights, i64 /*depth*/, i64 first, i64 count, float* to) {
    widen_pairs_of_bytes(weights, first, count, to,
                         [](Vec<u16> bits) { return bit_cast<Floats>(convert<i32>(bits) << 16); });
}

void widen_int8(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {
    widen_codes<8>(weights, depth, first, count, to);
}

void widen_int4(const Weights<float>& weights, i64 depth, i64 first, i64 count, float* to) {
    widen_codes<4>(weights, depth, first, count, to);
}

}  // namespace ingot::INGOT_ISA
