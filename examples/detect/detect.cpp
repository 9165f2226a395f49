// Runs a torchvision detector on a photograph, prints what it finds, and writes a PNG with the boxes and masks.
//
//     detect PHOTO OUTPUT.png [LEAST_SCORE]
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image.h>
#include <stb_image_write.h>

#include "detector.h"

namespace {

constexpr unsigned char kColours[][3] = {{230, 25, 75}, {60, 180, 75}, {0, 130, 200}, {245, 130, 48}, {145, 30, 180}};

struct Picture {
    int width = 0;
    int height = 0;
    std::vector<unsigned char> rgb;

    std::size_t pixels() const { return rgb.size() / 3; }

    void blend(std::size_t pixel, const unsigned char* colour, int percent) {
        for (std::size_t channel = 0; channel < 3; ++channel) {
            unsigned char& value = rgb[3 * pixel + channel];
            value = static_cast<unsigned char>((value * (100 - percent) + colour[channel] * percent) / 100);
        }
    }
};

Picture read_picture(const std::string& path) {
    Picture picture;
    const std::unique_ptr<unsigned char, void (*)(void*)> rgb(
        stbi_load(path.c_str(), &picture.width, &picture.height, nullptr, 3), stbi_image_free);
    if (!rgb) {
        throw std::runtime_error("cannot read " + path + ": " + stbi_failure_reason());
    }
    picture.rgb.assign(rgb.get(), rgb.get() + std::size_t{3} * picture.width * picture.height);
    return picture;
}

/// [3, height, width], from 0 to 1. Resizing and normalizing are inside the model.
std::vector<float> to_planes(const Picture& picture) {
    std::vector<float> planes(picture.rgb.size());
    for (std::size_t index = 0; index < planes.size(); ++index) {
        planes[index % 3 * picture.pixels() + index / 3] = picture.rgb[index] / 255.0F;
    }
    return planes;
}

class Detector {
public:
    Detector() : outputs_(detector_model()->output_count) { check(detector_create(nullptr, &instance_, &error_)); }
    Detector(const Detector&) = delete;
    Detector& operator=(const Detector&) = delete;
    ~Detector() { detector_destroy(instance_); }

    void run(const Picture& picture) {
        std::vector<float> planes = to_planes(picture);
        int64_t shape[] = {3, picture.height, picture.width};
        const ingot_tensor image{planes.data(), {INGOT_CPU, 0}, 3, {INGOT_FLOAT, 32, 1}, shape, nullptr, 0};
        check(detector_run(instance_, &image, 1, outputs_.data(), outputs_.size(), &error_));
    }

    /// Lasts until the next run ends. Null if the model has no such output.
    const ingot_tensor* find(const std::string& name) const {
        for (std::size_t index = 0; index < outputs_.size(); ++index) {
            if (name == detector_model()->outputs[index].name) {
                return &outputs_[index];
            }
        }
        return nullptr;
    }

    const ingot_tensor& output(const std::string& name) const {
        if (find(name) == nullptr) {
            throw std::runtime_error("the model has no output called " + name + "; export it with export.py");
        }
        return *find(name);
    }

private:
    void check(int32_t code) const {
        if (code != INGOT_OK) {
            throw std::runtime_error(error_.message);
        }
    }

    ingot_instance* instance_ = nullptr;
    ingot_error error_{};
    std::vector<ingot_tensor> outputs_;
};

void draw_box(Picture& picture, const float* box, const unsigned char* colour) {
    constexpr int kThickness = 2;
    const auto within = [](float value, int size) {
        return value > 0 ? static_cast<int>(std::min(value, size - 1.0F)) : 0;
    };
    const int left = within(box[0], picture.width);
    const int top = within(box[1], picture.height);
    const int right = within(box[2], picture.width);
    const int bottom = within(box[3], picture.height);
    for (int y = top; y <= bottom; ++y) {
        for (int x = left; x <= right; ++x) {
            if (std::min({x - left, right - x, y - top, bottom - y}) < kThickness) {
                picture.blend(static_cast<std::size_t>(y) * picture.width + x, colour, 100);
            }
        }
    }
}

/// Returns the number of pixels that it covers.
int draw_mask(Picture& picture, const float* mask, const unsigned char* colour) {
    int area = 0;
    for (std::size_t pixel = 0; pixel < picture.pixels(); ++pixel) {
        if (mask[pixel] > 0.5F) {
            picture.blend(pixel, colour, 50);
            ++area;
        }
    }
    return area;
}

void detect(const std::string& photo, const std::string& output, double least_score) {
    Picture picture = read_picture(photo);
    Detector detector;
    detector.run(picture);
    const auto* boxes = static_cast<const float*>(detector.output("boxes").data);
    const auto* labels = static_cast<const int64_t*>(detector.output("labels").data);
    const auto* scores = static_cast<const float*>(detector.output("scores").data);
    const ingot_tensor* masks = detector.find("masks");

    std::puts("label    score     left      top    right   bottom     mask");
    for (int64_t index = 0; index < detector.output("boxes").shape[0] && scores[index] >= least_score; ++index) {
        const unsigned char* colour = kColours[index % std::size(kColours)];
        const float* box = boxes + 4 * index;
        const int area =
            masks != nullptr
                ? draw_mask(picture, static_cast<const float*>(masks->data) + index * picture.pixels(), colour)
                : 0;
        draw_box(picture, box, colour);
        std::printf("%5d %8.5f %8.2f %8.2f %8.2f %8.2f %8d\n", static_cast<int>(labels[index]), scores[index], box[0],
                    box[1], box[2], box[3], area);
    }
    if (stbi_write_png(output.c_str(), picture.width, picture.height, 3, picture.rgb.data(), 0) == 0) {
        throw std::runtime_error("cannot write " + output);
    }
}

}  // namespace

int main(int count, char** arguments) {
    if (count != 3 && count != 4) {
        std::fputs("usage: detect PHOTO OUTPUT.png [LEAST_SCORE]\n", stderr);
        return 2;
    }
    try {
        detect(arguments[1], arguments[2], count == 4 ? std::stod(arguments[3]) : 0.5);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "detect: %s\n", error.what());
        return 1;
    }
    return 0;
}
