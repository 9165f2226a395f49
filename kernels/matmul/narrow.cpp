// Engines for weights in fewer bits. Each widens them just before the float engine uses them.
#include "kernels/matmul/floats.h"

namespace ingot::INGOT_ISA {
namespace {

template <class Narrow, class Widen>
INGOT_INLINE void widen_lines(const Weights<float>& weights, i64 steps, float* to, Widen widen) {
    constexpr i64 kAhead = 2048;  // elements
    const Narrow* from = static_cast<const Narrow*>(weights.data) + weights.offset;
    for (i64 at = 0; at < steps * kPanelWidth; at += kPanelWidth) {
        __builtin_prefetch(from + at + kAhead, 0, 2);
        for (int lane = 0; lane < kPanelWidth; lane += kLanes) {
            store(AllLanes{}, to + at + lane, widen(convert<i32>(load(AllLanes{}, from + at + lane)), lane));
        }
    }
}

void widen_bytes(const Weights<float>& weights, i64 depth, i64 steps, float* to) {
    const float* scales = weights.scales + weights.offset / (depth * kPanelWidth) * kPanelWidth;
    widen_lines<i8>(weights, steps, to,
                    [&](Vec<i32> bits, int lane) { return convert<float>(bits) * load(AllLanes{}, scales + lane); });
}

void widen_bfloats(const Weights<float>& weights, i64 /*depth*/, i64 steps, float* to) {
    widen_lines<u16>(weights, steps, to, [](Vec<i32> bits, int) { return bit_cast<Floats>(bits << 16); });
}

void widen_halves(const Weights<float>& weights, i64 /*depth*/, i64 steps, float* to) {
    widen_lines<u16>(weights, steps, to, [](Vec<i32> bits, int) {
        // The packer stores no infinity or NaN. A subnormal half is a multiple of 2^-24.
        const Vec<i32> magnitude = bits & 0x7FFF;
        const Floats normal = bit_cast<Floats>((magnitude << 13) + (112 << 23));
        return copy_sign(select(magnitude < 0x400, convert<float>(magnitude) * 0x1p-24F, normal),
                         bit_cast<Floats>(bits << 16));
    });
}

}  // namespace

void multiply_f16(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                  BlockScratch& scratch, const Destination<float>& destination) {
    multiply_decoded(widen_halves, rows, weights, patch, scratch, destination);
}

void multiply_bf16(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                   BlockScratch& scratch, const Destination<float>& destination) {
    multiply_decoded(widen_bfloats, rows, weights, patch, scratch, destination);
}

void multiply_int8(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                   BlockScratch& scratch, const Destination<float>& destination) {
    multiply_decoded(widen_bytes, rows, weights, patch, scratch, destination);
}

}  // namespace ingot::INGOT_ISA
