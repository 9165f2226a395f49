#include "host/image.h"

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "host/orientation.h"
#include "support/error.h"

namespace ingot {
namespace {

/// Channels last, from 0 to 1.
struct Picture {
    i64 height = 0;
    i64 width = 0;
    i64 channels = 0;
    std::vector<float> pixels;
};

/// Which of the port's axes is which.
struct Axes {
    i64 channel;
    i64 height;  // the width follows it
};

Axes find_axes(const ingot_port& port) {
    const std::vector<i64> shape(port.shape, port.shape + std::max(port.ndim, 0));
    const i64 first = port.ndim - 3;
    const auto holds_channels = [&](i64 axis) { return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4; };
    if (first == 0 || (first == 1 && (shape[0] == 1 || shape[0] < 0))) {
        if (!holds_channels(first) && holds_channels(first + 2)) {
            return {.channel = first + 2, .height = first};
        }
        if (holds_channels(first) || shape[first] < 0) {
            return {.channel = first, .height = first + 1};
        }
    }
    fail("input {} of shape [{}] does not take one picture of 1, 3 or 4 channels; give it a .npy file",
         in_quotes(port.name), join(shape));
}

/// With the weights that the decoder gives the colours of a pixel.
float grey_of(const std::array<float, 3>& colour) {
    return ((77 * colour[0]) + (150 * colour[1]) + (29 * colour[2])) / 256;
}

Picture decode(std::string_view file, i64 channels, std::array<float, 3> background) {
    const i64 with_alpha = channels == 1 ? 2 : 4;
    int width = 0;
    int height = 0;
    const int size = static_cast<int>(std::min<i64>(length(file), std::numeric_limits<int>::max()));
    const std::unique_ptr<u16, void (*)(void*)> samples(
        stbi_load_16_from_memory(reinterpret_cast<const u8*>(file.data()), size, &width, &height, nullptr,
                                 static_cast<int>(with_alpha)),
        stbi_image_free);
    if (!samples) {
        const char* reason = stbi_failure_reason();
        fail("the picture is damaged, or of a kind that Ingot cannot decode ({}); save it again as PNG",
             reason != nullptr ? reason : "no reason given");
    }
    if (channels == 1) {
        background[0] = grey_of(background);
    }
    const Orientation turn = orientation_of(file);
    Picture picture{
        .height = turn.transposes ? width : height, .width = turn.transposes ? height : width, .channels = channels};
    picture.pixels.reserve(picture.height * picture.width * channels);
    for (i64 index = 0; index < picture.height * picture.width; ++index) {
        const i64 row = turn.transposes ? index % picture.width : index / picture.width;
        const i64 column = turn.transposes ? index / picture.width : index % picture.width;
        const i64 stored = ((turn.mirrors_rows ? height - 1 - row : row) * width) +
                           (turn.mirrors_columns ? width - 1 - column : column);
        const auto sample = [&](i64 channel) {
            return static_cast<float>(samples.get()[(stored * with_alpha) + channel]) / 65535;
        };
        for (i64 channel = 0; channel < channels; ++channel) {
            picture.pixels.push_back(channels == with_alpha
                                         ? sample(channel)
                                         : std::lerp(background[channel], sample(channel), sample(with_alpha - 1)));
        }
    }
    return picture;
}

/// Resamples the middle axis of [?, from, inner] bilinearly. The filter widens when it shrinks, as Pillow's does.
std::vector<float> resample(const std::vector<float>& source, i64 from, i64 to, i64 inner) {
    const i64 outer = length(source) / (from * inner);
    const double step = static_cast<double>(from) / static_cast<double>(to);
    const double radius = std::max(step, 1.0);
    std::vector<float> result(outer * to * inner);
    for (i64 position = 0; position < to; ++position) {
        const double centre = ((static_cast<double>(position) + 0.5) * step) - 0.5;
        const i64 first = std::max<i64>(static_cast<i64>(std::ceil(centre - radius)), 0);
        const i64 last = std::min<i64>(static_cast<i64>(std::floor(centre + radius)), from - 1);
        const auto weight = [&](i64 tap) { return 1 - (std::abs(static_cast<double>(tap) - centre) / radius); };
        for (i64 line = 0; line < outer * inner; ++line) {
            double sum = 0;
            double total = 0;
            for (i64 tap = first; tap <= last; ++tap) {
                sum += weight(tap) * source[(((line / inner * from) + tap) * inner) + (line % inner)];
                total += weight(tap);
            }
            result[(((line / inner * to) + position) * inner) + (line % inner)] = static_cast<float>(sum / total);
        }
    }
    return result;
}

i64 choose_size(i64 asked, i64 fixed, i64 own) { return asked > 0 ? asked : (fixed > 0 ? fixed : own); }

float for_channel(const std::vector<float>& values, i64 channel) { return values[values.size() == 1 ? 0 : channel]; }

void store(float value, i64 index, Array& array) {
    if (array.type == ElementType::kUint8) {
        array.bytes[index] = static_cast<char>(std::lround(std::clamp(value, 0.0F, 255.0F)));
    } else {
        std::memcpy(&array.bytes[index * sizeof(float)], &value, sizeof(float));
    }
}

}  // namespace

bool is_image(std::string_view file) { return file.starts_with("\x89PNG") || file.starts_with("\xff\xd8\xff"); }

Array image_input(std::string_view file, const ingot_port& port, const ImageOptions& options) {
    const ElementType type = element_type_of(port.dtype);
    if (type != ElementType::kFloat32 && type != ElementType::kUint8) {
        fail("input {} is {}, but a picture can only be float32 or uint8; give it a .npy file", in_quotes(port.name),
             type);
    }
    const Axes axes = find_axes(port);
    const i64 channels = choose_size(-1, port.shape[axes.channel], 3);
    for (const std::vector<float>* values : {&options.mean, &options.deviation}) {
        if (values->size() != 1 && length(*values) != channels) {
            fail("--mean and --std take one number, or one for each of the {} channels of input {}", channels,
                 in_quotes(port.name));
        }
    }
    const Picture picture = decode(file, channels, options.background);
    std::vector<i64> shape(port.ndim, 1);
    shape[axes.channel] = channels;
    const i64 height = shape[axes.height] = choose_size(options.height, port.shape[axes.height], picture.height);
    const i64 width = shape[axes.height + 1] = choose_size(options.width, port.shape[axes.height + 1], picture.width);
    Array array(type, shape);

    const std::vector<float> pixels =
        resample(resample(picture.pixels, picture.width, width, channels), picture.height, height, width * channels);
    const float white = options.white.value_or(type == ElementType::kUint8 ? 255 : 1);
    for (i64 index = 0; index < length(pixels); ++index) {
        const i64 channel = index % channels;
        store(((pixels[index] * white) - for_channel(options.mean, channel)) / for_channel(options.deviation, channel),
              axes.channel > axes.height ? index : (channel * height * width) + (index / channels), array);
    }
    return array;
}

}  // namespace ingot
