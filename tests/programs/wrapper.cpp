// Uses ingot.hpp on two copies of the digits library, and on a model that subtracts: wrapper FIRST SECOND THIRD
#include <array>
#include <cstdio>
#include <ingot/ingot.hpp>

#ifdef _WIN32
#include <windows.h>  // must agree with what the wrapper declares
#endif

namespace {

int failures = 0;

void expect(bool holds, const char* what) {
    if (!holds) {
        std::printf("failed: %s\n", what);
        ++failures;
    }
}

template <class Action>
void expect_refusal(std::int32_t code, const char* words, Action action) {
    try {
        action();
        expect(false, words);
    } catch (const ingot::Exception& error) {
        expect(error.code() == code && std::string(error.what()).find(words) != std::string::npos, error.what());
    }
}

void check_loading() {
    const auto refused = [](const char* path, const char* words) {
        expect_refusal(INGOT_INVALID_ARGUMENT, words, [&] { const ingot::Library library(path); });
    };
    refused("missing", "'missing': there is no such file");
    refused(".", "it is a folder");
    refused("image.bin", "not a shared library; make one from a model with `ingot compile`");
#ifdef _WIN32
    refused("digits.so", "for another system");
    refused("cut.dll", "damaged, or is for another processor");
#else
    refused("digits.dll", "for another system");
    refused("cut.so", "truncated");
    refused("armv7.so", "ELFCLASS32");
#endif
}

// The model has the inputs `b`, [1], and `a`, [rows, 2], and the outputs `difference` and `twice`.
void check_names(ingot::Instance model) {
    const std::vector<std::int64_t> a = {5, 6, 7, 8};
    const std::int64_t b[] = {1};
    const auto outputs = model.run({{"a", a}, {"b", b}});
    const ingot::TensorView& difference = outputs[model.output_index("difference")];
    model.trim();
    expect(difference.shape() == std::vector<std::int64_t>{2, 2} && difference.data<std::int64_t>()[3] == 7, "by name");
    expect(difference.c_tensor().strides[0] == 2, "a view's strides");

    std::vector<std::int64_t> mine(4);
    std::array<std::int64_t, 1> twice{};
    model.run_into({{"b", b}, {"a", {a, {2, 2}}}}, {{"twice", twice}, {"difference", {mine, {2, 2}}}});
    expect(mine[0] == 4 && twice[0] == 2, "outputs by name");

    const auto refused = [&](const char* words, const std::vector<ingot::NamedTensor>& inputs) {
        expect_refusal(INGOT_INVALID_INPUT, words, [&] { model.run(inputs); });
    };
    refused("'b' has the shape [1], which 4 elements do not fit", {{"a", a}, {"b", a}});
    refused("it takes a multiple of 2", {{"a", b}, {"b", b}});
    refused("no input 'c', but 'b', 'a'", {{"c", a}, {"b", b}});
    refused("input 'a' is missing", {{"b", b}});
    refused("input 'b' is given twice", {{"b", b}, {"b", b}});
    refused("must be int64, not float32", {{"a", std::vector<float>(2)}, {"b", b}});
    expect_refusal(INGOT_INVALID_INPUT, "[3, 2] cannot be made of 4", [&] { ingot::TensorView(a, {3, 2}); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const std::vector<float> pixels(64, 0.25F);
    const ingot::TensorView image(pixels.data(), {1, 1, 8, 8});
    ingot::Instance model = ingot::Library(argv[1]).create({2});  // outlives the `Library`
    expect(model.query("threads") == "2" && model.model().name == std::string("digits"), "options and description");

    const ingot::TensorView lent = model.run({image}).front();
    const std::vector<float> wanted(lent.data<float>(), lent.data<float>() + lent.size());
    expect(lent.shape() == std::vector<std::int64_t>{1, 10}, "the output's shape");
    expect_refusal(INGOT_INVALID_ARGUMENT, "another type", [&] { lent.data<std::int32_t>(); });
    expect_refusal(INGOT_INVALID_INPUT, "image", [&] { model.run({{pixels.data(), {1, 1, 4, 16}}}); });
    ingot::Instance zeroing = ingot::Library(argv[1]).create({1, "cpu", {ingot::zero_denormals()}});
    expect(zeroing.run({image}).front().data<float>()[0] == wanted[0], "a setting of an instance");
    check_loading();
    check_names(ingot::Library(argv[3]).create());

    const ingot::Library second(argv[2]);
    expect_refusal(INGOT_INVALID_ARGUMENT, "digits", [&] { second.create({}, "letters"); });
    expect(second.info().models[0].run(model.get(), nullptr, 1, nullptr, 1, nullptr) == INGOT_INVALID_ARGUMENT &&
               second.info().models[0].query(model.get(), "threads") == nullptr,
           "another library's instance");

    model = second.create({}, "digits");  // the old instance must go before its library does
    std::vector<float> mine(10);
    model.run_into({image}, {{mine.data(), {1, 10}}});
    expect(mine == wanted, "the same answer in the caller's memory");
    std::printf("%d failures\n", failures);
    return failures;
}
