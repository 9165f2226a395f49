// Seeded property tests of the algebra of sizes: whatever it simplifies or proves must agree with plain arithmetic.
#include "ir/expr/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "support/error.h"

namespace ingot {
namespace {

constexpr int kFormulas = 3000;
constexpr int kPoints = 48;
constexpr int kDepth = 4;

/// Values for two extents, a signed symbol, an index below the first extent, and an index below 4.
using Point = std::array<i64, 5>;

/// A size, and beside it its value at each point, computed without the algebra. Empty where it divides by zero.
struct Formula {
    Size size;
    std::vector<std::optional<i64>> values;
    std::string text;
};

i64 floored(i64 a, i64 b) { return (a - ((a % b + b) % b)) / b; }

std::optional<i64> value_at(const Size& size, const Point& point) {
    return substitute(size, [&](const Atom& atom) { return point.at(atom.id); }).constant();
}

class Formulas {
public:
    explicit Formulas(u32 seed) : random_(seed) {
        for (int count = 0; count < kPoints; ++count) {
            const i64 extent = between(1, count % 2 == 0 ? 3 : 20);
            points_.push_back({extent, between(0, 9), between(-9, 9), between(0, extent - 1), between(0, 3)});
        }
    }

    const std::vector<Point>& points() const { return points_; }

    Formula make(int depth) {
        if (depth == 0 || between(0, 5) == 0) {
            return leaf();
        }
        const Formula a = make(depth - 1);
        const Formula b = make(between(0, depth - 1));
        switch (between(0, 10)) {
            case 0:
            case 1: return combine("add", a.size + b.size, a, b, std::plus());
            case 2: return combine("subtract", a.size - b.size, a, b, std::minus());
            case 3: return combine("multiply", a.size * b.size, a, b, std::multiplies());
            case 4: return divide("floor_div", floor_div(a.size, b.size), a, b, floored);
            case 5:
                return divide("ceil_div", ceil_div(a.size, b.size), a, b, [](i64 x, i64 y) { return -floored(-x, y); });
            case 6:
                return divide("floor_mod", floor_mod(a.size, b.size), a, b,
                              [](i64 x, i64 y) { return (x % y + y) % y; });
            case 7: return combine("min", min(a.size, b.size), a, b, [](i64 x, i64 y) { return std::min(x, y); });
            case 8: return combine("max", max(a.size, b.size), a, b, [](i64 x, i64 y) { return std::max(x, y); });
            case 9: return choose(combine("less", less(a.size, b.size), a, b, std::less()), make(depth - 1), b);
            default: return choose(combine("equal", equal(a.size, b.size), a, b, std::equal_to()), a, make(0));
        }
    }

private:
    using Arithmetic = std::function<std::optional<i64>(i64, i64)>;

    // The standard's distributions differ between libraries.
    i64 between(i64 low, i64 high) { return low + static_cast<i64>(random_() % (high - low + 1)); }

    Formula leaf() {
        const Size extent = Size::symbol(0, "");
        const std::array<Size, 5> atoms = {extent, Size::symbol(1, ""), Size::symbol(2, "", {}), Size::index(3, extent),
                                           Size::index(4, 4)};
        const i64 choice = between(0, 8);
        const i64 constant = between(-3, 8);
        Formula formula{.size = choice < length(atoms) ? atoms.at(choice) : constant};
        for (const Point& point : points_) {
            formula.values.emplace_back(choice < length(atoms) ? point.at(choice) : constant);
        }
        formula.text = to_string(formula.size);
        return formula;
    }

    static Formula combine(const char* name, const Size& size, const Formula& a, const Formula& b,
                           const Arithmetic& arithmetic) {
        Formula formula{.size = size, .text = fmt::format("{}({}, {})", name, a.text, b.text)};
        for (int point = 0; point < kPoints; ++point) {
            const bool defined = a.values[point] && b.values[point];
            formula.values.push_back(defined ? arithmetic(*a.values[point], *b.values[point]) : std::nullopt);
        }
        return formula;
    }

    static Formula divide(const char* name, const Size& size, const Formula& a, const Formula& b,
                          const Arithmetic& arithmetic) {
        return combine(name, size, a, b, [&](i64 x, i64 y) { return y != 0 ? arithmetic(x, y) : std::nullopt; });
    }

    static Formula choose(const Formula& test, const Formula& a, const Formula& b) {
        Formula formula{.size = select(test.size, a.size, b.size),
                        .text = fmt::format("select({}, {}, {})", test.text, a.text, b.text)};
        for (int point = 0; point < kPoints; ++point) {
            formula.values.push_back(test.values[point] ? (*test.values[point] != 0 ? a : b).values[point]
                                                        : std::nullopt);
        }
        return formula;
    }

    std::mt19937 random_;
    std::vector<Point> points_;
};

TEST(SizeAlgebra, SimplifiedFormulasKeepTheirValuesAndStayInTheirRanges) {
    Formulas formulas(1);
    for (int count = 0; count < kFormulas; ++count) {
        const Formula formula = formulas.make(kDepth);
        const Range range = formula.size.range();
        for (int point = 0; point < kPoints; ++point) {
            if (const std::optional<i64> wanted = formula.values[point]) {
                const auto where = [&] {
                    return fmt::format("{} became {}, at {}", formula.text, formula.size,
                                       join(formulas.points()[point]));
                };
                ASSERT_EQ(value_at(formula.size, formulas.points()[point]), wanted) << where();
                ASSERT_TRUE(range.low <= *wanted && *wanted <= range.high) << where();
            }
        }
    }
}

TEST(SizeAlgebra, WhatIsProvedHoldsEverywhere) {
    Formulas formulas(2);
    int proofs = 0;
    for (int count = 0; count < 4 * kFormulas; ++count) {
        const Formula a = formulas.make(2);
        const Formula b = formulas.make(2);
        if (!provably_at_most(a.size, b.size)) {
            continue;
        }
        ++proofs;
        for (int point = 0; point < kPoints; ++point) {
            ASSERT_TRUE(!a.values[point] || !b.values[point] || *a.values[point] <= *b.values[point])
                << a.text << " <= " << b.text;
        }
    }
    EXPECT_GT(proofs, kFormulas / 4);
}

TEST(SizeAlgebra, AStrideIsWhatOneStepOfTheIndexAdds) {
    Formulas formulas(3);
    int strides = 0;
    for (int count = 0; count < kFormulas; ++count) {
        const Formula formula = formulas.make(3);
        const std::optional<Size> stride = stride_along(formula.size, 4);
        if (!stride || *stride == 0) {
            continue;
        }
        ++strides;
        for (Point point : formulas.points()) {
            const i64 steps = point.back();
            const i64 there = value_at(formula.size, point).value();
            point.back() = 0;
            ASSERT_EQ(there - value_at(formula.size, point).value(), steps * value_at(*stride, point).value())
                << formula.text;
        }
    }
    EXPECT_GT(strides, kFormulas / 100);
}

TEST(SizeAlgebra, ReshapingThereAndBackCancels) {
    const Shape shape{Size::symbol(0, ""), 3, 1, Size::symbol(1, ""), 8};
    const Size offset = Size::index(0, product(shape));
    EXPECT_EQ(linearize(delinearize(offset, shape), shape), offset);
    EXPECT_EQ(delinearize(linearize(indices_of(shape), shape), shape), indices_of(shape));
}

TEST(SizeAlgebra, EqualPolynomialsAreEqualObjects) {
    const Size n = Size::symbol(0, "");
    const Size m = Size::symbol(1, "");
    EXPECT_EQ((n + 1) * (m - 2), m * n + m - n * 2 - 2);
    EXPECT_EQ(floor_div((n + 1) * m * 12, (n + 1) * 4), m * 3);
    EXPECT_EQ(min(n, std::numeric_limits<i64>::max()), n);
    EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(m, n));
}

TEST(SizeAlgebra, AnUnboundedSymbolMayBeTheLargestInteger) {
    EXPECT_FALSE(equal(Size::symbol(0, "", Range{}), std::numeric_limits<i64>::max()).is_constant());
}

TEST(SizeAlgebra, OverflowIsAnError) {
    const Size n = Size::symbol(0, "");
    EXPECT_THROW(n * kLargestExtent * kLargestExtent, Error);
    EXPECT_THROW(Size(std::numeric_limits<i64>::max()) + 1, Error);
}

}  // namespace
}  // namespace ingot
