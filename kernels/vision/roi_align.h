// RoiAlign: each bin of a region is the mean of a grid of bilinear samples.
//
// That mean is separable. Along each axis the samples of a bin collapse into one weight for each pixel that they touch,
// so a bin reads each of its pixels once, however many samples it has.
#pragma once

#include "kernels/vision/regions.h"

namespace ingot::INGOT_ISA {

struct Sampling {
    i64 ratio;     // samples along each axis of a bin; zero or less for about one to a pixel
    bool aligned;  // pixel centres lie at halves, and a region may be smaller than a pixel
};

template <class T>
struct Tap {
    i64 pixel;
    T weight;
};

/// The samples along one axis of a region.
template <class T>
class SampledAxis {
public:
    SampledAxis(T low, T high, i64 bins, i64 extent, Sampling sampling) : extent_(extent) {
        const T shift = sampling.aligned ? 0.5 : 0;
        start_ = low - shift;
        const T length = (high - shift) - start_;
        bin_ = (sampling.aligned ? length : maximum(length, T(1))) / static_cast<T>(bins);
        count_ = sampling.ratio > 0 ? sampling.ratio : max(static_cast<i64>(ceil(bin_)), 0);
    }

    i64 count() const { return count_; }

    /// Calls `visit(lower, upper)` with the two taps of each of the bin's samples that is on the image, in rising
    /// order. Returns whether all of them are.
    template <class Visit>
    INGOT_INLINE bool for_each_sample(i64 bin, Visit visit) const {
        const T origin = start_ + static_cast<T>(bin) * bin_;
        const auto position = [&](i64 step) {
            const i64 sample = bin_ < 0 ? count_ - 1 - step : step;
            return origin + (static_cast<T>(sample) + T(0.5)) * bin_ / static_cast<T>(count_);
        };
        // A region may be far larger than the image, so the first sample on it is found by bisection.
        i64 first = 0;
        for (i64 last = origin < -1 || bin_ < 0 ? count_ : 0; first < last;) {
            const i64 middle = first + (last - first) / 2;
            position(middle) < -1 ? first = middle + 1 : last = middle;
        }
        for (i64 step = first; step < count_; ++step) {
            const T place = maximum(position(step), T(0));
            if (place > static_cast<T>(extent_) || extent_ == 0) {
                return false;
            }
            const i64 lower = min(static_cast<i64>(place), extent_ - 1);
            const i64 upper = min(lower + 1, extent_ - 1);
            const T fraction = lower == upper ? 0 : place - static_cast<T>(lower);
            visit(Tap<T>{lower, 1 - fraction}, Tap<T>{upper, fraction});
        }
        return first == 0;
    }

private:
    T start_;
    T bin_;
    i64 count_;
    i64 extent_;
};

/// The share that each pixel along an axis has in one bin.
template <class T>
class Taps {
public:
    Taps() = default;
    /// `storage` has room for one tap for each pixel of the axis.
    Taps(const SampledAxis<T>& axis, i64 bin, Tap<T>* storage) : first_(storage), last_(storage) {
        const T share = 1 / static_cast<T>(axis.count());
        axis.for_each_sample(bin, [&](Tap<T> lower, Tap<T> upper) {
            add(lower.pixel, lower.weight * share);
            add(upper.pixel, upper.weight * share);
        });
    }

    const Tap<T>* begin() const { return first_; }
    const Tap<T>* end() const { return last_; }

private:
    void add(i64 pixel, T weight) {
        if (last_ == first_ || last_[-1].pixel < pixel) {
            *last_++ = {pixel, weight};
        } else {
            last_[last_[-1].pixel == pixel ? -1 : -2].weight += weight;
        }
    }

    Tap<T>* first_ = nullptr;
    Tap<T>* last_ = nullptr;
};

/// Calls `visit(bin, rows, columns)` with the taps of each bin in the rows `[first, last)` of a region's grid. The
/// scratch memory has 16 bytes for each of `height + grid width * (width + 1)`.
template <class T, class Image, class Grid, class Visit>
INGOT_INLINE void for_each_bin(const Task& task, const Roi<T>& region, const Image& image, const Grid& grid,
                               Sampling sampling, i64 first, i64 last, Visit visit) {
    const SampledAxis<T> down(region.top, region.bottom, grid.height, image.height, sampling);
    const SampledAxis<T> across(region.left, region.right, grid.width, image.width, sampling);
    auto* const columns = static_cast<Taps<T>*>(task.scratch);
    auto* storage = reinterpret_cast<Tap<T>*>(columns + grid.width);
    for (i64 x = 0; x < grid.width; ++x) {
        columns[x] = Taps<T>(across, x, storage);
        storage += columns[x].end() - columns[x].begin();
    }
    for (i64 y = first; y < last; ++y) {
        const Taps<T> rows(down, y, storage);
        for (i64 x = 0; x < grid.width; ++x) {
            visit(y * grid.width + x, rows, columns[x]);
        }
    }
}

/// Calls `visit(pixel, weight)` for each pixel of a bin.
template <class T, class Visit>
INGOT_INLINE void for_each_tap(const Taps<T>& rows, const Taps<T>& columns, i64 width, Visit visit) {
    for (const Tap<T>& row : rows) {
        for (const Tap<T>& column : columns) {
            visit(row.pixel * width + column.pixel, row.weight * column.weight);
        }
    }
}

/// One bin, for `Count` vectors of channels. Their sums are independent, and share the work of finding each pixel.
template <int Count, class Lanes, class T>
INGOT_INLINE void average_channels(Lanes lanes, const Images<const T>& input, const T* source, const Taps<T>& rows,
                                   const Taps<T>& columns, T* result, i64 result_stride) {
    const i64 pixel_stride = input.pixel_stride();
    const i64 stride = Count > 1 ? 1 : input.channel_stride();
    Vec<T> sums[Count] = {};
    for_each_tap(rows, columns, input.width, [&](i64 pixel, T weight) INGOT_INLINE_LAMBDA {
        for (int part = 0; part < Count; ++part) {
            sums[part] += load(lanes, source + pixel * pixel_stride + part * kLanes, stride) * weight;
        }
    });
    for (int part = 0; part < Count; ++part) {
        store_strided(lanes, result + part * kLanes * result_stride, result_stride, sums[part]);
    }
}

/// A unit is one region.
template <class T>
void roi_align(const Task& task, Images<const T> input, Rois<T> regions, Sampling sampling, Images<T> output, i64 begin,
               i64 end) {
    constexpr int kTogether = 4;
    const i64 together = input.planar ? 0 : input.channels / (kTogether * kLanes) * (kTogether * kLanes);
    Roi<T> region;
    for (i64 index = begin; index < end && regions.read(task, index, input.count, region); ++index) {
        const auto average = [&](i64 bin, const Taps<T>& rows, const Taps<T>& columns) {
            for (i64 channel = 0; channel < together; channel += kTogether * kLanes) {
                average_channels<kTogether>(AllLanes{}, input, input.at(region.image, 0, channel), rows, columns,
                                            output.at(index, bin, channel), output.channel_stride());
            }
            for_each_vector(together, input.channels, [&](auto lanes, i64 channel) {
                average_channels<1>(lanes, input, input.at(region.image, 0, channel), rows, columns,
                                    output.at(index, bin, channel), output.channel_stride());
            });
        };
        for_each_bin(task, region, input, output, sampling, 0, output.height, average);
    }
}

/// ONNX's "max" mode, with channels last: the largest of the weighted corners of a bin's samples, where a sample off
/// the image counts as zero. A unit is one region.
template <class T>
void roi_align_max(const Task& task, Images<const T> input, Rois<T> regions, Sampling sampling, Images<T> output,
                   i64 begin, i64 end) {
    Roi<T> region;
    for (i64 index = begin; index < end && regions.read(task, index, input.count, region); ++index) {
        const SampledAxis<T> down(region.top, region.bottom, output.height, input.height, sampling);
        const SampledAxis<T> across(region.left, region.right, output.width, input.width, sampling);
        for (i64 bin = 0; bin < output.pixels(); ++bin) {
            for_each_vector(0, input.channels, [&](auto lanes, i64 channel) {
                const auto term = [&](Tap<T> y, Tap<T> x) {
                    const T* pixel = input.at(region.image, y.pixel * input.width + x.pixel, channel);
                    return load(lanes, pixel) * (y.weight * x.weight);
                };
                Vec<T> best = splat(-kInfinity<T>);
                bool whole = down.count() > 0 && across.count() > 0;
                const bool all_rows = down.for_each_sample(bin / output.width, [&](Tap<T> top, Tap<T> bottom) {
                    whole &= across.for_each_sample(bin % output.width, [&](Tap<T> left, Tap<T> right) {
                        best = maximum(best, maximum(term(top, left), term(top, right)));
                        best = maximum(best, maximum(term(bottom, left), term(bottom, right)));
                    });
                });
                store(lanes, output.at(index, bin, channel), whole && all_rows ? best : maximum(best, Vec<T>{}));
            });
        }
    }
}

}  // namespace ingot::INGOT_ISA
