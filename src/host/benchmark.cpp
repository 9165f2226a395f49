#include "host/benchmark.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "support/error.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using Events = std::vector<ingot_profile_event>;

constexpr i64 kFewestRuns = 3;
constexpr double kWarmUpShare = 0.1;

double milliseconds_since(Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void record_event(void* events, const ingot_profile_event* event) { static_cast<Events*>(events)->push_back(*event); }

/// Gathers the events of many runs.
class Profile {
public:
    void add_run(const Events& events) {
        ++runs_;
        for (const ingot_profile_event& event : events) {
            Samples& layer = layers_[event.layer];
            if (layer.last_run != runs_) {
                layer.last_run = runs_;
                layer.time = {.index = event.layer, .name = event.name, .kernel = event.kernel};
                layer.milliseconds.push_back(0);
            }
            layer.time.calls += 1;
            layer.time.operations += event.operations;
            layer.milliseconds.back() += static_cast<double>(event.end_ns - event.start_ns) / 1e6;
        }
    }

    std::vector<LayerTime> medians() const {
        std::vector<LayerTime> times;
        for (const auto& [index, layer] : layers_) {
            times.emplace_back(layer.time).milliseconds = quantile(layer.milliseconds, 0.5);
        }
        return times;
    }

private:
    struct Samples {
        i64 last_run = 0;
        LayerTime time;
        std::vector<double> milliseconds;
    };

    i64 runs_ = 0;
    std::map<i32, Samples> layers_;
};

}  // namespace

double quantile(std::vector<double> samples, double share) {
    const auto chosen = samples.begin() + std::llround(share * static_cast<double>(samples.size() - 1));
    std::ranges::nth_element(samples, chosen);
    return *chosen;
}

Benchmark run_benchmark(Instance& instance, const std::vector<ingot_value>& inputs, const BenchmarkOptions& options) {
    Benchmark result;
    const ingot_profiler profiler{.record = record_event, .context = &result.last_run};
    const std::vector<ingot_setting> settings(options.profile ? 1 : 0, {.key = "profiler", .value = &profiler});
    const auto timed_run = [&] {
        result.last_run.clear();
        const Clock::time_point start = Clock::now();
        instance.run_values(inputs, settings);
        return milliseconds_since(start);
    };

    const double budget = 1000 * options.seconds;
    Clock::time_point start = Clock::now();
    result.first_milliseconds = timed_run();
    while (options.runs == 0 && milliseconds_since(start) < kWarmUpShare * budget) {
        timed_run();
    }

    Profile profile;
    start = Clock::now();
    const i64 fewest = options.runs > 0 ? options.runs : kFewestRuns;
    while (length(result.milliseconds) < fewest || (options.runs == 0 && milliseconds_since(start) < budget)) {
        result.milliseconds.push_back(timed_run());
        profile.add_run(result.last_run);
    }
    result.layers = profile.medians();
    return result;
}

i32 thread_count(i64 given, const char* flag) {
    if (!std::in_range<i32>(given) || given < 0) {
        fail<UsageError>("{} is {}; give a count, or 0 for all usable cores", flag, given);
    }
    return static_cast<i32>(given);
}

}  // namespace ingot
