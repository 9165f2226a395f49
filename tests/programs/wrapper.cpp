// Uses ingot.hpp on two copies of the digits library: wrapper FIRST SECOND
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
    expect_refusal(INGOT_INVALID_ARGUMENT, "missing", [&] { const ingot::Library library("missing"); });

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
