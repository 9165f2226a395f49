// Each engine of the block product against plain loops, at the edges of its tiles. The numbers are small and whole, so
// every format holds them and every order of the sum gives the same. Prints the cases that differ.
#include <cstdio>
#include <memory>
#include <vector>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "kernels/matmul/bytes.cpp"
#include "kernels/matmul/floats.cpp"
#include "kernels/matmul/narrow.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kSlack = 64;  // elements that a kernel may read past an end

/// The runs of a row lie apart, as a convolution's do.
struct Problem {
    i64 rows;
    i64 taps;
    i64 depth;
    i64 columns;

    i64 run() const { return depth + 3; }
    static int left(i64 row, i64 tap, i64 step) {
        return static_cast<int>(((row * 7) + (tap * 5) + (step * step)) % 11);
    }
    static int weight(i64 tap, i64 step, i64 column) {
        return static_cast<int>(((column * column) + (tap * 3) + (step * 5)) % 13) - 6;
    }

    /// Lines of 16 words, each word with `steps` steps of the depth.
    template <class Stored, class Encode>
    std::vector<Stored> packed(i64 steps, Encode encode) const {
        const i64 lines = ceil_div(depth, steps);
        std::vector<Stored> panels((ceil_div(columns, kPanelWidth) * taps * lines * kPanelWidth * steps) + kSlack);
        for (i64 at = 0; at < columns * taps * depth; ++at) {
            const i64 column = at % columns;
            const i64 step = at / columns % depth;
            const i64 tap = at / columns / depth;
            const i64 line = (((column / kPanelWidth * taps) + tap) * lines) + (step / steps);
            panels[(((line * kPanelWidth) + (column % kPanelWidth)) * steps) + (step % steps)] =
                encode(weight(tap, step, column));
        }
        return panels;
    }

    int sum(i64 row, i64 column, int zero_point) const {
        int total = 0;
        for (i64 at = 0; at < taps * depth; ++at) {
            total += (left(row, at / depth, at % depth) - zero_point) * weight(at / depth, at % depth, column);
        }
        return total;
    }

    template <class T>
    void check(const char* engine, const Weights<T>& weights, int zero_point = 0) const {
        std::vector<T> input((rows * taps * run()) + kSlack, 99);
        std::vector<const T*> starts;
        std::vector<i64> offsets;
        for (i64 at = 0; at < rows * taps * depth; ++at) {
            input[(at / depth * run()) + (at % depth)] = left(at / depth / taps, at / depth % taps, at % depth);
        }
        for (i64 row = 0; row < rows; ++row) {
            starts.push_back(&input[row * taps * run()]);
        }
        for (i64 tap = 0; tap < taps; ++tap) {
            offsets.push_back(tap * run());
        }
        constexpr Sum<T> kUntouched = 12345;
        std::vector<Sum<T>> result(rows * (columns + 1), kUntouched);
        const auto keep = [](auto /*lanes*/, i64 /*row*/, i64 /*column*/, auto sums) { return sums; };
        struct alignas(kCacheLine) Scratch : BlockScratch {};
        static const auto kScratch = std::make_unique<Scratch>();
        multiply_block<T>({starts.data(), rows, offsets.data(), taps, depth}, 0, weights, 0, columns, kGroupWidth,
                          *kScratch, {result.data(), columns + 1, epilogue_of<Sum<T>, Sum<T>>(keep)});
        for (i64 at = 0; at < rows * (columns + 1); ++at) {
            const i64 column = at % (columns + 1);
            if (result[at] != (column < columns ? sum(at / (columns + 1), column, zero_point) : kUntouched)) {
                std::printf("%s: %ld rows, %ld taps, depth %ld, %ld columns\n", engine, rows, taps, depth, columns);
                return;
            }
        }
    }
};

void check_floats(const Problem& problem) {
    const auto floats = problem.packed<float>(1, [](int weight) { return static_cast<float>(weight); });
    problem.check<float>("f32", {multiply_f32, floats.data()});
    const auto halves = problem.packed<u16>(1, [](int weight) { return bit_cast<u16>(static_cast<_Float16>(weight)); });
    problem.check<float>("f16", {multiply_f16, halves.data(), 0, widen_f16});
    const auto cut =
        problem.packed<u16>(1, [](int weight) { return bit_cast<u32>(static_cast<float>(weight)) >> 16U; });
    problem.check<float>("bf16", {multiply_bf16, cut.data(), 0, widen_bf16});
}

/// Each block of each column has another scale and zero.
void check_codes(const Problem& problem, i64 bits, i64 block, bool in_halves) {
    const auto weights = problem.packed<int>(1, [](int weight) { return weight; });
    const i64 depth = problem.taps * problem.depth;
    const i64 panels = ceil_div(problem.columns, kPanelWidth);
    std::vector<i8> codes(panels * ceil_div(depth * bits, 8) * kPanelWidth);
    std::vector<i8> zeros(panels * ceil_div(depth, block) * kPanelWidth);
    std::vector<float> scales(zeros.size());
    std::vector<u16> halves(zeros.size());
    for (i64 at = 0; at < panels * depth * kPanelWidth; ++at) {
        const i64 lane = at % kPanelWidth;
        const i64 line = at / kPanelWidth % depth;
        const i64 panel = at / kPanelWidth / depth;
        const i64 own = (((panel * ceil_div(depth, block)) + (line / block)) * kPanelWidth) + lane;
        const int steps = (own % 5 < 2 ? -1 : 1) * (bits == 8 && own % 7 < 3 ? 4 : 1);
        zeros[own] = static_cast<i8>((own % 3) - 1);
        scales[own] = 1.0F / static_cast<float>(steps);
        halves[own] = bit_cast<u16>(static_cast<_Float16>(scales[own]));
        const int code = ((weights[at] * steps) + zeros[own]) & ((1 << bits) - 1);
        i8& byte = codes[(((panel * ceil_div(depth * bits, 8)) + (line * bits / 8)) * kPanelWidth) + lane];
        byte = static_cast<i8>(byte | (code << (line * bits % 8)));
    }
    const Scales given{in_halves ? static_cast<const void*>(halves.data()) : scales.data(), zeros.data(), block, false,
                       in_halves};
    problem.check<float>(bits == 8 ? "int8" : "int4", {bits == 8 ? multiply_int8 : multiply_int4, codes.data(), 0,
                                                       bits == 8 ? widen_int8 : widen_int4, given});
}

void check_bytes(const Problem& problem, Features features) {
    const auto bytes = problem.packed<i8>(kQuadBytes, [](int weight) { return weight; });
    std::vector<i32> totals(problem.columns + kSlack);
    for (i64 column = 0; column < problem.columns; ++column) {
        totals[column] = problem.sum(0, column, 0) - problem.sum(0, column, 1);
    }
    for (const bool pairs_fit : {false, true}) {
        problem.check<u8>("bytes", {multiply_bytes, bytes.data(), totals.data(), 5, pairs_fit, features}, 5);
    }
}

}  // namespace
}  // namespace ingot::INGOT_ISA

/// With an argument, the dot product of bytes is used too.
int main(int count, char** /*arguments*/) {
    using namespace ingot;
    int cases = 0;
    for (const i64 rows : {1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 25}) {
        for (const i64 columns : {1, 7, 8, 15, 16, 17, 24, 33, 48, 63, 64, 65, 100}) {
            for (const auto& [taps, depth] : {std::pair(1, 1), {1, 6}, {3, 5}, {1, 257}, {2, 130}}) {
                const INGOT_ISA::Problem problem{rows, taps, depth, columns};
                INGOT_ISA::check_floats(problem);
                INGOT_ISA::check_codes(problem, 8, cases % 2 == 0 ? 16 : i64{taps} * depth, cases % 3 == 0);
                INGOT_ISA::check_codes(problem, 4, cases % 2 == 0 ? i64{taps} * depth : 32, cases % 3 == 0);
                INGOT_ISA::check_bytes(problem, count > 1 ? kDotProduct : 0);
                ++cases;
            }
        }
    }
    std::printf("%d cases\n", cases);
}
