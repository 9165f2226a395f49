// Classifies a picture of a digit, through the C++ wrapper. CMakeLists.txt says how to build it.
#include <algorithm>
#include <fstream>
#include <ingot/ingot.hpp>
#include <iostream>

#include "digits.h"

namespace {

/// Reads a plain PGM file of 8x8 pixels.
std::vector<float> read_picture(const std::string& path) {
    std::ifstream file(path);
    std::string magic;
    int width = 0;
    int height = 0;
    float white = 1;
    file >> magic >> width >> height >> white;
    std::vector<float> pixels(DIGITS_IMAGE_COUNT);
    for (float& pixel : pixels) {
        file >> pixel;
        pixel /= white;
    }
    if (!file || magic != "P2" || width != 8 || height != 8) {
        throw std::runtime_error(path + " is not a plain PGM file of 8x8 pixels");
    }
    return pixels;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        std::cerr << "usage: classify PICTURE.pgm\n";
        return 2;
    }
    try {
        const std::vector<float> pixels = read_picture(argv[1]);
        ingot::Instance model(INGOT_LINKED(digits));
        const ingot::TensorView output = model.run({{pixels.data(), {1, 1, 8, 8}}}).front();
        const float* probabilities = output.data<float>();
        const float* best = std::max_element(probabilities, probabilities + output.size());
        std::cout << "This is a " << best - probabilities << ", with probability " << *best << "\n";
    } catch (const std::exception& error) {
        std::cerr << error.what() << "\n";
        return 1;
    }
}
