// The smallest magnitude in a run of quantized weights is a few steps, so that number of steps gives the scale to
// within its last bit. Each guess is tried on the whole run, which weights of any other kind fail at once.
#include "backends/common/codes.h"

#include <algorithm>
#include <cmath>

#include "kernels/matmul/narrow.h"

namespace ingot {
namespace {

struct Grid {
    float scale = 0;
    int zero = 0;
};

/// A scale of 0 still gives zeros of either sign.
float steps_to(float weight, float scale) {
    return scale != 0 ? host::round_even(weight / scale) + 0.0F : std::signbit(weight) ? -1.0F : 0.0F;
}

/// The zero nearest to 0 with which that scale gives the run.
std::optional<int> zero_for(std::span<const float> run, float scale, const Codes& kind) {
    float lowest = HUGE_VALF;
    float highest = -HUGE_VALF;
    for (const float weight : run) {
        const float steps = steps_to(weight, scale);
        const float again = kind.in_halves ? host::to_half_digits(steps * scale) : steps * scale;
        if (std::bit_cast<u32>(again) != std::bit_cast<u32>(weight)) {
            return std::nullopt;
        }
        lowest = std::min(lowest, steps);
        highest = std::max(highest, steps);
    }
    const auto half = static_cast<float>(1 << (kind.bits - 1));
    const float least = std::max(-half - lowest, -128.0F);
    const float most = std::min(half - 1 - highest, 127.0F);
    return least <= most ? std::optional(static_cast<int>(std::clamp(0.0F, least, most))) : std::nullopt;
}

/// The scale that lies `distance` places from the one nearest to `guess`.
float scale_near(float guess, int distance, bool in_halves) {
    return in_halves ? host::half_value(to_half(guess) + distance)
                     : std::bit_cast<float>(std::bit_cast<i32>(guess) + distance);
}

std::optional<Grid> grid_of(std::span<const float> run, const Codes& kind) {
    float smallest = HUGE_VALF;
    float largest = 0;
    for (const float weight : run) {
        if (!(std::abs(weight) <= (kind.in_halves ? 65504.0F : std::numeric_limits<float>::max()))) {
            return std::nullopt;
        }
        smallest = weight != 0 ? std::min(smallest, std::abs(weight)) : smallest;
        largest = std::max(largest, std::abs(weight));
    }
    if (largest == 0) {
        return Grid{};
    }
    std::optional<Grid> shifted;
    const auto reach = static_cast<float>(1 << kind.bits);
    for (int steps = 1; !shifted && largest / smallest * static_cast<float>(steps) < reach; ++steps) {
        for (const int distance : {0, -1, 1}) {
            const float size = scale_near(smallest / static_cast<float>(steps), distance, kind.in_halves);
            for (const float scale : {size, -size}) {
                const std::optional<int> zero = size > 0 ? zero_for(run, scale, kind) : std::nullopt;
                if (zero == 0) {
                    return Grid{.scale = scale};
                }
                shifted = zero ? Grid{.scale = scale, .zero = *zero} : shifted;
            }
        }
    }
    return shifted;
}

/// Fills `codes` in with the grid that `choose` gives each run. Nothing if it gives none for one.
template <class Choose>
std::optional<Codes> encode(const Tensor& floats, Lines lines, Codes codes, Choose choose) {
    std::vector<float> run;
    for (i64 line = 0; line * lines.width < floats.count(); line += length(run)) {
        run.resize(std::min(codes.block, lines.depth - (line % lines.depth)));
        for (i64 lane = 0; lane < lines.width; ++lane) {
            const auto position = [&](i64 step) { return ((line + step) * lines.width) + lane; };
            for (i64 step = 0; step < length(run); ++step) {
                run[step] = floats.at<float>(position(step));
            }
            const std::optional<Grid> grid = choose(run, codes);
            if (!grid) {
                return std::nullopt;
            }
            codes.scales.push_back(grid->scale);
            codes.zeros.push_back(static_cast<i8>(grid->zero));
            codes.values.resize((line + length(run)) * lines.width);
            for (i64 step = 0; step < length(run); ++step) {
                codes.values[position(step)] =
                    static_cast<i8>(static_cast<int>(steps_to(run[step], grid->scale)) + grid->zero);
            }
        }
    }
    return codes;
}

}  // namespace

bool Codes::has_zeros() const { return std::ranges::count(zeros, 0) != length(zeros); }

i64 Codes::stored_bytes() const {
    return (length(values) * bits / 8) + (length(scales) * ((in_halves ? 2 : 4) + (has_zeros() ? 1 : 0)));
}

std::optional<Codes> exact_codes(const Tensor& floats, Lines lines) {
    constexpr i64 kLongestBlock = 256;
    constexpr i64 kShortestBlock = 16;
    std::vector<i64> blocks{lines.depth};
    for (i64 block = kLongestBlock; block >= kShortestBlock; block /= 2) {
        if (block < lines.depth) {
            blocks.push_back(block);
        }
    }
    for (const int bits : {4, 8}) {
        for (const i64 block : blocks) {
            for (const bool in_halves : {true, false}) {
                if (auto codes =
                        encode(floats, lines, {.bits = bits, .block = block, .in_halves = in_halves}, grid_of)) {
                    return codes;
                }
            }
        }
    }
    return std::nullopt;
}

Codes nearest_codes(const Tensor& floats, Lines lines) {
    const auto spanning = [](std::span<const float> run, const Codes& /*kind*/) {
        Grid grid{.scale = std::numeric_limits<float>::min()};
        for (const float weight : run) {
            grid.scale = std::max(grid.scale, std::abs(weight) / 127);
        }
        return grid;
    };
    return encode(floats, lines, {.block = lines.depth}, spanning).value();
}

}  // namespace ingot
