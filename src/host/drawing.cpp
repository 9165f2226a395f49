#include "host/drawing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_easy_font.h>
#include <stb_image_write.h>

namespace ingot {
namespace {

using Colour = std::array<u8, 3>;

constexpr std::array<Colour, 8> kPalette{{{230, 25, 75},
                                          {60, 180, 75},
                                          {0, 130, 200},
                                          {245, 130, 48},
                                          {145, 30, 180},
                                          {0, 160, 160},
                                          {240, 50, 230},
                                          {170, 110, 40}}};
constexpr Colour kWhite{255, 255, 255};

/// Which of an array's elements is which pixel.
struct PictureLayout {
    i64 height = 0;
    i64 width = 0;
    i64 pixel_stride = 1;
    i64 channel_stride = 0;
};

std::optional<PictureLayout> layout_of(const Array& array) {
    const std::vector<i64>& shape = array.shape;
    if ((shape.size() != 3 && (shape.size() != 4 || shape[0] != 1)) || !array.is_readable() || array.count() == 0) {
        return std::nullopt;
    }
    const i64* sides = &shape[shape.size() - 3];
    const auto is_channels = [](i64 size) { return size == 1 || size == 3 || size == 4; };
    if (is_channels(sides[0])) {
        return PictureLayout{sides[1], sides[2], 1, sides[0] > 1 ? sides[1] * sides[2] : 0};
    }
    if (is_channels(sides[2])) {
        return PictureLayout{sides[0], sides[1], sides[2], sides[2] > 1 ? 1 : 0};
    }
    return std::nullopt;
}

class Canvas {
public:
    /// Values that are neither from 0 to 1 nor from 0 to 255 have been normalized, and are stretched to fit.
    Canvas(const Array& picture, const PictureLayout& layout)
        : height_(layout.height), width_(layout.width), pixels_(height_ * width_) {
        double lowest = 0;
        double highest = 1;
        for (i64 index = 0; index < picture.count(); ++index) {
            lowest = std::fmin(lowest, picture.number(index));
            highest = std::fmax(highest, picture.number(index));
        }
        highest = lowest == 0 && highest > 1 ? std::max(highest, 255.0) : highest;
        for (i64 pixel = 0; pixel < length(pixels_); ++pixel) {
            for (i64 channel = 0; channel < 3; ++channel) {
                const double value = picture.number((pixel * layout.pixel_stride) + (channel * layout.channel_stride));
                pixels_[pixel][channel] = static_cast<u8>(within(255 * (value - lowest) / (highest - lowest), 255));
            }
        }
    }

    void fill(double left, double top, double right, double bottom, Colour colour) {
        for (i64 y = within(top, height_); y < within(bottom, height_); ++y) {
            for (i64 x = within(left, width_); x < within(right, width_); ++x) {
                pixels_[(y * width_) + x] = colour;
            }
        }
    }

    void frame(const std::array<double, 4>& box, Colour colour) {
        const auto [left, top, right, bottom] = box;
        const double half = zoom();
        for (const double y : {top, bottom}) {
            fill(left - half, y - half, right + half, y + half, colour);
        }
        for (const double x : {left, right}) {
            fill(x - half, top, x + half, bottom, colour);
        }
    }

    /// Tints the pixels where the mask is above one half. It covers the whole picture, at any resolution.
    void tint(const Array& masks, i64 index, Colour colour) {
        const i64 rows = masks.shape[masks.shape.size() - 2];
        const i64 columns = masks.shape.back();
        for (i64 pixel = 0; pixel < length(pixels_); ++pixel) {
            const i64 row = (index * rows) + (pixel / width_ * rows / height_);
            if (masks.number((row * columns) + (pixel % width_ * columns / width_)) > 0.5) {
                std::ranges::transform(pixels_[pixel], colour, pixels_[pixel].begin(),
                                       [](u8 own, u8 added) { return static_cast<u8>((own + added) / 2); });
            }
        }
    }

    void caption(double left, double top, std::string text, Colour colour) {
        struct Corner {
            float x, y, z, colour;
        };
        constexpr i64 kMostCornersPerLetter = 64;
        constexpr double kLineHeight = 11;
        std::ranges::replace_if(text, [](char letter) { return !is_plain(letter); }, '?');
        std::vector<Corner> corners(text.size() * kMostCornersPerLetter);
        const i64 quads = stb_easy_font_print(2, 2, text.data(), nullptr, corners.data(),
                                              static_cast<int>(corners.size() * sizeof(Corner)));
        left = std::fmax(left, 0);
        top = std::fmax(top - (kLineHeight * zoom()), 0);
        const auto block = [&](double x1, double y1, double x2, double y2, Colour shade) {
            fill(left + (x1 * zoom()), top + (y1 * zoom()), left + (x2 * zoom()), top + (y2 * zoom()), shade);
        };
        block(0, 0, stb_easy_font_width(text.data()) + 3, kLineHeight, colour);
        for (i64 quad = 0; quad < quads; ++quad) {
            block(corners[4 * quad].x, corners[4 * quad].y, corners[(4 * quad) + 2].x, corners[(4 * quad) + 2].y,
                  kWhite);
        }
    }

    std::string png() const {
        std::string file;
        const auto append = [](void* target, void* bytes, int count) {
            static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), count);
        };
        constexpr i64 kMostPixels = i64{1} << 28;  // the encoder counts bytes in an int
        if (length(pixels_) > kMostPixels ||
            stbi_write_png_to_func(append, &file, static_cast<int>(width_), static_cast<int>(height_), 3,
                                   pixels_.data(), 0) == 0) {
            fail("a picture of {} by {} pixels is too large to draw", width_, height_);
        }
        return file;
    }

private:
    /// The nearest whole number from 0 to `limit`; 0 for NaN.
    static i64 within(double value, i64 limit) {
        return std::llround(std::fmin(std::fmax(value, 0), static_cast<double>(limit)));
    }
    double zoom() const { return std::ceil(static_cast<double>(std::min(height_, width_)) / 600); }

    i64 height_;
    i64 width_;
    std::vector<Colour> pixels_;
};

Canvas canvas_from(const Feeds& feeds) {
    for (const Feed& feed : feeds.all()) {
        for (const Array& array : feed.arrays) {
            if (const std::optional<PictureLayout> layout = layout_of(array)) {
                return {array, *layout};
            }
        }
    }
    fail("--draw needs an input that is one picture, and this model has none");
}

/// The first output that `fits`, or null.
template <class Fits>
const Array* find_output(const std::vector<NamedArray>& outputs, Fits fits) {
    const auto found = std::ranges::find_if(
        outputs, [&](const NamedArray& output) { return output.array.is_readable() && fits(output.array); });
    return found != outputs.end() ? &found->array : nullptr;
}

bool holds_floats(const Array& array) { return is_float(traits(array.type).carrier); }

/// It writes 8-bit RGB, and then all the pixels as one chunk, compressed at a level that few others use.
bool is_from_own_encoder(std::string_view file) {
    constexpr std::size_t kAllButPixels = 57;
    return file.size() > kAllButPixels && file.starts_with("\x89PNG") && file.substr(24).starts_with("\x08\x02") &&
           number_in(file.substr(33, 4), std::endian::big) == file.size() - kAllButPixels &&
           file.substr(37).starts_with("IDAT\x78\x5E");
}

}  // namespace

std::string draw_detections(const Feeds& feeds, const std::vector<NamedArray>& outputs, const DrawingOptions& options) {
    Canvas canvas = canvas_from(feeds);
    const Array* boxes = find_output(outputs, [](const Array& array) {
        return (array.shape.size() == 2 || (array.shape.size() == 3 && array.shape[0] == 1)) && array.shape.back() == 4;
    });
    if (boxes == nullptr) {
        fail("--draw needs an output of boxes, of shape [n, 4], and this model has none");
    }
    const std::vector<i64> each(boxes->shape.begin(), boxes->shape.end() - 1);
    const i64 count = each.back();
    const Array* labels =
        find_output(outputs, [&](const Array& array) { return array.shape == each && !holds_floats(array); });
    const Array* scores =
        find_output(outputs, [&](const Array& array) { return array.shape == each && holds_floats(array); });
    const Array* masks = find_output(outputs, [&](const Array& array) {
        return array.shape.size() == 4 && array.count() > 0 && array.shape[0] * array.shape[1] == count;
    });

    std::vector<i64> shown;  // the best come first in the outputs, and are drawn last
    for (i64 index = count - 1; index >= 0; --index) {
        if (scores == nullptr || scores->number(index) >= options.threshold) {
            shown.push_back(index);
        }
    }
    const auto colour_of = [](i64 index) { return kPalette[index % length(kPalette)]; };
    for (const i64 index : masks != nullptr ? shown : std::vector<i64>()) {
        canvas.tint(*masks, index, colour_of(index));
    }
    for (const i64 index : shown) {
        const auto corner = [&](i64 number) { return boxes->number((4 * index) + number); };
        canvas.frame({corner(0), corner(1), corner(2), corner(3)}, colour_of(index));
        std::vector<std::string> words;
        if (labels != nullptr) {
            words.push_back(options.labels.are_given() ? options.labels.name_of(labels->number(index))
                                                       : labels->element_text(index));
        }
        if (scores != nullptr) {
            words.push_back(fmt::format("{:.2f}", scores->number(index)));
        }
        if (!words.empty()) {
            canvas.caption(corner(0), corner(1), join(words, " "), colour_of(index));
        }
    }
    return canvas.png();
}

const FileKind kDrawing = {"a drawing", is_from_own_encoder};

}  // namespace ingot
