// Runs a library whose input and output have no fixed rank, and prints the ranks and shapes that it sees.
#include <cstdio>
#include <ingot/ingot.hpp>

namespace {

void print(const ingot_tensor& tensor) {
    std::printf("%d:", tensor.ndim);
    for (int axis = 0; axis < tensor.ndim; ++axis) {
        std::printf(" %d", static_cast<int>(tensor.shape[axis]));
    }
    std::printf("; ");
}

}  // namespace

int main(int /*count*/, char** arguments) {
    const ingot::Library library(arguments[1]);
    const ingot_model_api& api = library.info().models[0];
    std::printf("%d %d; ", api.model()->inputs[0].ndim, api.model()->outputs[0].ndim);

    ingot::Instance model = library.create();
    std::vector<float> x(192);
    print(model.run({{x.data(), {1, 64}}})[0].c_tensor());
    print(model.run({{x.data(), {3, 1, 64}}})[0].c_tensor());

    std::int64_t depth = 64;
    const ingot_tensor input = {x.data(), {}, 1, {INGOT_FLOAT, 32, 1}, &depth, nullptr, 0};
    ingot_tensor output = {};
    const int code = api.run(model.get(), &input, 1, &output, 1, nullptr);
    print(output);
    return code;
}
