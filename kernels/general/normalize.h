// Softmax and normalization, a row at a time: each reads its row a few times while it is in the first-level cache.
// `finish(lanes, row, column, vector)` gives what is stored.
#pragma once

#include "kernels/general/reductions.h"

namespace ingot::INGOT_ISA {

/// The sum of `term(lanes, column)` over a row.
template <int Chains = 1, class Term>
INGOT_INLINE float row_sum(i64 columns, Term term) {
    return reduce_in_lanes<Chains>(columns, 0.0F, [](auto a, auto b) { return a + b; }, term);
}

/// One instruction, because it passes over a NaN in `candidate`. For softmax that NaN shows in the sum anyway.
template <class V>
INGOT_INLINE V larger(V so_far, V candidate) {
    return select(candidate > so_far, candidate, so_far);
}

INGOT_INLINE float row_maximum(const float* row, i64 columns) {
    return reduce_in_lanes<4>(
        columns, -kInfinity<float>, [](auto a, auto b) { return larger(a, b); },
        [&](auto lanes, i64 column) { return load(lanes, row + column); });
}

/// `exp` for an argument that is NaN or not positive. What would be a denormal is zero, since some processors take a
/// hundred cycles to make one or to multiply by it.
INGOT_INLINE Floats exp_of_negative(Floats x) { return exp_in_range(select(x < -87.336F, splat(-170.0F), x)); }

/// Stores `finish` of `element(lanes, column)` over one row of `output`.
template <class Finish, class Element>
INGOT_INLINE void finish_row(float* output, i64 columns, i64 row, Finish finish, Element element) {
    for_each_vector(0, columns, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
        store(lanes, output + row * columns + column, finish(lanes, row, column, element(lanes, column)));
    });
}

template <class Finish>
INGOT_INLINE void softmax_row(const float* input, float* output, i64 columns, i64 row, Finish finish) {
    const float* source = input + row * columns;
    float* powers = output + row * columns;
    const float largest = row_maximum(source, columns);
    const float total = row_sum(columns, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
        const Floats power = exp_of_negative(load(lanes, source + column) - largest);
        store(lanes, powers + column, power);
        return power;
    });
    const float factor = 1.0F / total;
    const float least = total * 0x1.0001p-126F;  // whose weight is no denormal
    finish_row(output, columns, row, finish, [&](auto lanes, i64 column) {
        const Floats power = load(lanes, powers + column);
        return select(power < least, Floats{}, power) * factor;
    });
}

template <class Finish>
INGOT_INLINE void log_softmax_row(const float* input, float* output, i64 columns, i64 row, Finish finish) {
    const float* source = input + row * columns;
    const float largest = row_maximum(source, columns);
    const auto shifted = [&](auto lanes, i64 column) { return load(lanes, source + column) - largest; };
    const float logarithm =
        log(row_sum(columns, [&](auto lanes, i64 column) { return exp_of_negative(shifted(lanes, column)); }));
    finish_row(output, columns, row, finish,
               [&](auto lanes, i64 column) { return shifted(lanes, column) - logarithm; });
}

/// Divides `deviation(lanes, column)` by its root mean square.
template <class Finish, class Deviation>
INGOT_INLINE void rescale_row(float* output, i64 columns, i64 row, float epsilon, Finish finish, Deviation deviation) {
    const float squares = row_sum<4>(columns, [&](auto lanes, i64 column) {
        const Floats value = deviation(lanes, column);
        return value * value;
    });
    const float factor = 1.0F / sqrt(squares / static_cast<float>(columns) + epsilon);
    finish_row(output, columns, row, finish, [&](auto lanes, i64 column) { return deviation(lanes, column) * factor; });
}

/// The deviations are measured from one of the row's own elements first: see `Centre` in the compiler.
template <class Finish>
INGOT_INLINE void standard_score_row(const float* input, float* output, i64 columns, i64 row, float epsilon,
                                     Finish finish) {
    const float* source = input + row * columns;
    const auto smaller = [](float a, float b) { return abs(b) < abs(a) ? b : a; };
    const float pivot = columns > 0 ? smaller(smaller(source[0], source[columns / 2]), source[columns - 1]) : 0;
    const auto distance = [&](auto lanes, i64 column) { return load(lanes, source + column) - pivot; };
    const float shift = row_sum<4>(columns, distance) / static_cast<float>(columns);
    rescale_row(output, columns, row, epsilon, finish,
                [&](auto lanes, i64 column) { return distance(lanes, column) - shift; });
}

template <class Finish>
INGOT_INLINE void root_mean_square_row(const float* input, float* output, i64 columns, i64 row, float epsilon,
                                       Finish finish) {
    rescale_row(output, columns, row, epsilon, finish,
                [&](auto lanes, i64 column) { return load(lanes, input + row * columns + column); });
}

}  // namespace ingot::INGOT_ISA
