#include "passes/weight_checks.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <span>

namespace ingot {
namespace {

constexpr i64 kTaps = 9;

float largest_magnitude(std::span<const float> numbers) {
    return std::abs(std::ranges::max(numbers, {}, [](float number) { return std::abs(number); }));
}

/// Whole numbers, or small ones over a power of two, as in a count over a mask or a binomial blur. The direct method's
/// sums are then exact, and models compare them for equality.
bool has_exact_sums(std::span<const float> filter) {
    constexpr int kFewBits = 6;
    const double unit = std::min(1.0, std::ldexp(1.0, std::ilogb(largest_magnitude(filter)) - kFewBits));
    return std::ranges::all_of(filter, [&](float weight) { return weight / unit == std::trunc(weight / unit); });
}

/// The guard listens to all channels together, so it cannot speak for a filter that hears few of them.
bool ignores_most_channels(std::span<const float> filter) {
    i64 ignored = 0;
    for (std::size_t first = 0; first < filter.size(); first += kTaps) {
        ignored += largest_magnitude(filter.subspan(first, kTaps)) == 0 ? kTaps : 0;
    }
    return 2 * ignored >= length(filter);
}

/// A masked convolution must not see through its taps of zero, not even by rounding.
bool masks_a_tap(std::span<const float> filter) {
    std::bitset<kTaps> used;
    for (std::size_t position = 0; position < filter.size() && !used.all(); ++position) {
        used[position % kTaps] = used[position % kTaps] || filter[position] != 0;
    }
    return !used.all();
}

}  // namespace

bool bears_padding(const Value* weights) {
    const Tensor* tensor = weights->dtype() == DType::kF32 ? constant_of(weights) : nullptr;
    for (i64 position = 0, count = tensor != nullptr ? tensor->count() : 0; position < count; ++position) {
        if (!std::isfinite(tensor->at<float>(position))) {
            return false;
        }
    }
    return true;
}

bool bears_winograd(const Tensor& weights) {
    constexpr float kLargest = 0x1p32F;  // so that no sum overflows in a tile whose squares do not
    std::vector<float> filter(weights.shape()[1] * kTaps);
    for (i64 first = 0; first < weights.count(); first += length(filter)) {
        std::ranges::generate(filter, [&, position = first]() mutable { return weights.at<float>(position++); });
        const float largest = largest_magnitude(filter);
        const bool is_alive = largest > 0x1p-100F;  // training leaves some filters to decay to nothing
        if (largest > kLargest ||
            (is_alive && (has_exact_sums(filter) || ignores_most_channels(filter) || masks_a_tap(filter)))) {
            return false;
        }
    }
    return true;
}

Tensor channel_importance(const Tensor& weights) {
    const i64 channels = weights.shape()[1];
    std::vector<double> sums(channels);
    for (i64 position = 0, count = weights.count(); position < count;) {
        for (double& sum : sums) {
            for (const i64 end = position + kTaps; position < end; ++position) {
                sum += double{weights.at<float>(position)} * weights.at<float>(position);
            }
        }
    }
    const double most = std::max(std::ranges::max(sums), std::numeric_limits<double>::min());
    std::vector<float> shares;
    for (const double sum : sums) {
        shares.push_back(std::max(static_cast<float>(sum / most), std::numeric_limits<float>::min()));
    }
    return Tensor::of({channels}, std::move(shares));
}

}  // namespace ingot
