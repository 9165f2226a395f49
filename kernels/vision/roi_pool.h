// RoI pooling: a region is rounded to whole pixels, and each of its bins gives its largest.
#pragma once

#include "kernels/vision/regions.h"

namespace ingot::INGOT_ISA {

struct PixelRange {
    i64 first;
    i64 last;  // excluded

    i64 length() const { return max(last - first, 0); }
};

/// The bins along one axis of a region. Neighbours may share a pixel.
template <class T>
class RoundedAxis {
public:
    /// `inclusive` says whether the pixel at `high` belongs to the region. No bin goes past `limit`.
    RoundedAxis(T low, T high, bool inclusive, i64 bins, i64 limit)
        : start_(rounded(low)),
          bin_(static_cast<T>(max(rounded(high) - start_ + i64{inclusive}, 1)) / static_cast<T>(bins)),
          limit_(limit) {}

    PixelRange operator[](i64 bin) const {
        const T far = static_cast<T>(bin + 1) * bin_;
        const auto whole = static_cast<i64>(far);
        return {on_image(static_cast<i64>(static_cast<T>(bin) * bin_)),
                on_image(whole + i64{static_cast<T>(whole) < far})};
    }

private:
    /// Halves go away from zero.
    static i64 rounded(T value) {
        const auto whole = static_cast<i64>(value);
        return whole + static_cast<i64>(2 * (value - static_cast<T>(whole)));
    }
    i64 on_image(i64 offset) const { return max(min(start_ + offset, limit_), 0); }

    i64 start_;
    T bin_;
    i64 limit_;
};

/// A unit is one region. An empty bin is zero. `winners`, unless null, is laid out like the output and gets the number
/// of each largest pixel, or -1.
template <class T>
void roi_pool(const Task& task, Images<const T> input, Rois<T> regions, Images<T> output, i32* winners, i64 begin,
              i64 end) {
    constexpr auto kLowest = static_cast<T>(-__FLT_MAX__);
    const i64 pixel_stride = input.pixel_stride();
    Roi<T> region;
    for (i64 index = begin; index < end && regions.read(task, index, input.count, region); ++index) {
        const RoundedAxis<T> down(region.top, region.bottom, true, output.height, input.height);
        const RoundedAxis<T> across(region.left, region.right, true, output.width, input.width);
        for (i64 bin = 0; bin < output.pixels(); ++bin) {
            const PixelRange rows = down[bin / output.width];
            const PixelRange columns = across[bin % output.width];
            for_each_vector(0, input.channels, [&](auto lanes, i64 channel) INGOT_INLINE_LAMBDA {
                const T* source = input.at(region.image, 0, channel);
                Vec<T> best = splat(rows.length() * columns.length() > 0 ? kLowest : T(0));
                auto winner = filled<BitsOf<Vec<T>>>(-1);
                for (i64 y = rows.first; y < rows.last; ++y) {
                    for (i64 pixel = y * input.width + columns.first; pixel < y * input.width + columns.last; ++pixel) {
                        const Vec<T> value = load(lanes, source + pixel * pixel_stride, input.channel_stride());
                        winner = select(value > best, filled<decltype(winner)>(pixel), winner);
                        best = select(value > best, value, best);
                    }
                }
                T* const result = output.at(index, bin, channel);
                store_strided(lanes, result, output.channel_stride(), best);
                if (winners != nullptr) {
                    store_strided(lanes, winners + (result - output.data), output.channel_stride(),
                                  convert<i32>(winner));
                }
            });
        }
    }
}

}  // namespace ingot::INGOT_ISA
