// Each engine of the block product against plain loops, at the edges of its tiles. The numbers are small and whole, so
// every format holds them and every order of the sum gives the same, unless an engine rounds the rows. Prints the cases
// that differ.
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "kernels/matmul/bfloats.cpp"
#include "kernels/matmul/bytes.cpp"
#include "kernels/matmul/floats.cpp"
#include "kernels/matmul/formats/bf16.cpp"
#include "kernels/matmul/formats/f16.cpp"
#include "kernels/matmul/formats/int16.cpp"
#include "kernels/matmul/formats/int4.cpp"
#include "kernels/matmul/formats/int8.cpp"
#include "kernels/matmul/passes.cpp"
#include "kernels/matmul/row_bytes.cpp"
#include "kernels/matmul/short_tiles.cpp"
#include "kernels/matmul/shorts.cpp"
// NOLINTEND(bugprone-suspicious-include)
#include "runtime/arch/known_products.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kSlack = 64;  // elements that a kernel may read past an end

/// The runs of a row lie apart, as a convolution's do.
struct Problem {
    i64 rows;
    i64 taps;
    i64 depth;
    i64 columns;
    mutable std::map<std::array<i64, 3>, int> sums;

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

    /// The same where the steps of a word run on from one tap to the next. `encode` takes a weight and its place.
    template <class Encode>
    std::vector<u32> words(int bits, Encode encode) const {
        const auto weights = packed<int>(1, [](int weight) { return weight; });
        const i64 steps = 32 / bits;
        const i64 lines = ceil_div(taps * depth, steps);
        std::vector<u32> panels((ceil_div(columns, kPanelWidth) * lines * kPanelWidth) + (bits == 8 ? kPanelWidth : 0));
        for (i64 at = 0; at + kSlack < std::ssize(weights); ++at) {
            const i64 lane = at % kPanelWidth;
            const i64 step = at / kPanelWidth % (taps * depth);
            const i64 panel = at / kPanelWidth / (taps * depth);
            panels[(((panel * lines) + (step / steps)) * kPanelWidth) + lane] |=
                (encode(weights[at], panel, step, lane) & ((1U << bits) - 1))
                << bit_of_step(bits, static_cast<int>(step % steps));
        }
        return panels;
    }

    /// Room of just the size that the compiler reserves.
    auto prepared(i64 row_bytes) const {
        void* room = std::aligned_alloc(kCacheLine, prepared_block_bytes(rows, row_bytes));
        return std::unique_ptr<PreparedBlock, decltype(&std::free)>(static_cast<PreparedBlock*>(room), std::free);
    }

    int sum(i64 row, i64 column, int zero_point) const {
        // Rows repeat after 11, and columns after 13.
        auto [known, is_new] = sums.try_emplace({row % 11, column % 13, zero_point});
        return is_new ? known->second = added_up(row, column, zero_point) : known->second;
    }

    int added_up(i64 row, i64 column, int zero_point) const {
        int total = 0;
        for (i64 at = 0; at < taps * depth; ++at) {
            total += (left(row, at / depth, at % depth) - zero_point) * weight(at / depth, at % depth, column);
        }
        return total;
    }

    template <class T>
    void check(const char* engine, const Weights<T>& weights, int zero_point = 0, double slack = 0) const {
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
            const double wanted = column < columns ? sum(at / (columns + 1), column, zero_point) : kUntouched;
            if (!(std::abs(result[at] - wanted) <= slack)) {
                std::printf("%s: %ld rows, %ld taps, depth %ld, %ld columns\n", engine, rows, taps, depth, columns);
                return;
            }
        }
    }
};

void check_floats(const Problem& problem, Features features) {
    const auto floats = problem.packed<float>(1, [](int weight) { return static_cast<float>(weight); });
    problem.check<float>("f32", {multiply_f32, floats.data()});
    const auto halves = problem.packed<u16>(1, [](int weight) { return bit_cast<u16>(static_cast<_Float16>(weight)); });
    problem.check<float>("f16", {multiply_f16, halves.data(), 0, widen_f16});
    const auto cut =
        problem.words(16, [](int weight, auto...) { return bit_cast<u32>(static_cast<float>(weight)) >> 16U; });
    problem.check<float>("bf16", {multiply_bf16, cut.data(), 0, widen_bf16});
    const auto room = problem.prepared(2 * problem.taps * problem.depth);
    problem.check<float>("rounded bf16", {multiply_rounded_bf16, cut.data(), 0, widen_bf16, {}, room.get(), features});
}

struct CodeFormat {
    const char* name;
    int bits;
    Engine<float>* widening;
    Widener* widen;
    Engine<float>* rounding;
    double unit;  // the largest of a row whose numbers are at most 10
};

constexpr CodeFormat kShorts{
    "int16", 16, multiply_int16, widen_int16, multiply_rounded_int16, 10.0 * 23 / kShortRowNorm};
constexpr CodeFormat kBytes{"int8", 8, multiply_int8, widen_int8, multiply_rounded_int8, 20.0 / 127};
constexpr CodeFormat kNibbles{"int4", 4, multiply_int4, widen_int4, multiply_rounded_int4, 10.0 / 127};

/// Each block of each column has another scale and zero.
void check_codes(const Problem& problem, const CodeFormat& format, i64 block, bool in_halves, Features features) {
    const i64 depth = problem.taps * problem.depth;
    std::vector<i8> zeros(ceil_div(problem.columns, kPanelWidth) * ceil_div(depth, block) * kPanelWidth);
    std::vector<float> scales(zeros.size());
    std::vector<u16> halves(zeros.size());
    const auto codes = problem.words(format.bits, [&](int weight, i64 panel, i64 step, i64 lane) {
        const i64 own = (((panel * ceil_div(depth, block)) + (step / block)) * kPanelWidth) + lane;
        const int steps = (own % 5 < 2 ? -1 : 1) * (format.bits > 4 && own % 7 < 3 ? 16 : 1);
        zeros[own] = static_cast<i8>(format.bits < 16 ? (own % 3) - 1 : 0);
        scales[own] = 1.0F / static_cast<float>(steps);
        halves[own] = bit_cast<u16>(static_cast<_Float16>(scales[own]));
        return (weight * steps) + zeros[own];
    });
    const Scales given{in_halves ? static_cast<const void*>(halves.data()) : scales.data(),
                       zeros.data(),
                       block,
                       false,
                       in_halves,
                       in_halves && block == 16};
    problem.check<float>(format.name, {format.widening, codes.data(), 0, format.widen, given});
    // Each step may be off by half a unit, times a weight of up to 6. They add up like a random walk.
    const auto room = problem.prepared(2 * depth);
    problem.check<float>(format.name, {format.rounding, codes.data(), 0, format.widen, given, room.get(), features}, 0,
                         6 * format.unit * std::sqrt(depth));
}

void check_bytes(const Problem& problem, Features features) {
    const auto bytes = problem.packed<i8>(kQuadBytes, [](int weight) { return weight; });
    std::vector<i32> totals(problem.columns + kSlack);
    for (i64 column = 0; column < problem.columns; ++column) {
        totals[column] = problem.sum(0, column, 0) - problem.sum(0, column, 1);
    }
    const auto room = problem.prepared(problem.taps * ceil_div(problem.depth, kQuadBytes) * kQuadBytes);
    for (const bool pairs_fit : {false, true}) {
        problem.check<u8>("bytes", {multiply_bytes, bytes.data(), totals.data(), 5, pairs_fit, features, room.get()},
                          5);
    }
}

}  // namespace
}  // namespace ingot::INGOT_ISA

/// The argument is the `Features` to use.
int main(int /*count*/, char** arguments) {
    using namespace ingot;
    using namespace INGOT_ISA;
    const auto features = static_cast<Features>(std::strtoul(arguments[1], nullptr, 0));
    if ((features & kMatrixUnit) != 0 && !multiplies_matrices()) {
        std::printf("the matrix unit's twin fails the check that the real one must pass\n");
    }
    int cases = 0;
    for (const i64 rows : {1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 25, 49}) {
        for (const i64 columns : {1, 7, 8, 15, 16, 17, 24, 33, 48, 63, 64, 65, 100}) {
            for (const auto& [taps, depth] : {std::pair(1, 1), {1, 6}, {3, 5}, {1, 257}, {2, 290}}) {
                const Problem problem{rows, taps, depth, columns};
                check_floats(problem, features);
                check_codes(problem, kShorts, kShortStretch, false, features);
                check_codes(problem, kBytes, cases % 2 == 0 ? 16 : i64{taps} * depth, cases % 3 == 0, features);
                check_codes(problem, kNibbles, cases % 2 == 0 ? i64{taps} * depth : 64, cases % 3 == 0, features);
                check_bytes(problem, features);
                ++cases;
            }
        }
    }
    for (const i64 rows : {kFewestSplitRows - 1, kFewestSplitRows, i64{81}, kMostBlockRows}) {
        for (const auto& [taps, depth] : {std::pair(1, 127), {1, 128}, {1, 129}, {3, 55}, {2, 290}, {1, 1025}}) {
            check_codes({rows, taps, depth, cases % 2 == 0 ? 17 : 80}, kShorts, kShortStretch, false, features);
            ++cases;
        }
    }
    std::printf("%d cases\n", cases);
}
