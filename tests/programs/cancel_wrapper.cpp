// cancel_wrapper LIBRARY: cancels runs of the model of test_cancel.py through ingot.hpp.
#include <array>
#include <cstdio>
#include <ingot/ingot.hpp>
#include <thread>

int main(int /*argc*/, char** argv) {
    ingot::Instance model = ingot::Library(argv[1]).create({2});
    std::atomic<bool> flag = false;
    const auto run = [&](std::int64_t count, std::vector<ingot_setting> settings) {
        settings.push_back(ingot::cancel_on(flag));
        try {
            const auto outputs = model.run({{"x", std::array<float, 64>{}}, {"count", std::array{count}}}, settings);
            std::printf("%g ", outputs[0].data<float>()[0]);
        } catch (const ingot::Exception& error) {
            std::printf("%s ", error.code() == INGOT_CANCELLED ? "cancelled" : error.what());
        }
        flag = false;
    };

    std::thread timer([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        flag = true;
    });
    run(1'000'000'000'000, {});
    timer.join();
    run(4, {});

    const auto set = [](void* context, const ingot_profile_event*) {
        *static_cast<std::atomic<bool>*>(context) = true;
    };
    const ingot_profiler after_first_layer{set, &flag};
    run(0, {{"profiler", &after_first_layer}});
    run(5, {});
}
