#include "cli/tuner.h"

#include <algorithm>
#include <chrono>

#include "cli/session.h"
#include "cli/terminal.h"
#include "runner/benchmark.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

constexpr int kRounds = 5;
constexpr double kSecondsPerTurn = 0.05;
constexpr double kClearGain = 0.97;  // less than this is more likely noise

using Times = std::map<std::string, double>;  // by the shape of the layer

/// The model, compiled with one choice for every layer.
class Trial {
public:
    Trial(SessionFlags flags, const LayerChoice& choice) : session_(with_choice(std::move(flags), choice)) {
        session_.feeds.generate_missing({});
        for (const Feed& feed : session_.feeds.all()) {
            if (feed.is_generated &&
                std::count(feed.port->shape, feed.port->shape + std::max(feed.port->ndim, 0), -1) > 0) {
                fail("input {} has a dynamic size; give a typical one with --tune-input, or fix it with --shape",
                     in_quotes(feed.port->name));
            }
        }
    }

    Times measure() {
        Times times;
        const BenchmarkOptions options{.seconds = kSecondsPerTurn, .profile = true};
        for (const LayerTime& layer : run_benchmark(session_.instance, session_.feeds.values(), options).layers) {
            if (const auto shape = shapes_.find(layer.name); shape != shapes_.end()) {
                times[shape->second] += layer.milliseconds;
            }
        }
        return times;
    }

    std::string machine() const {
        return fmt::format("{}, {} threads", session_.instance.query("instruction_set"),
                           session_.instance.query("threads"));
    }

private:
    SessionFlags with_choice(SessionFlags flags, const LayerChoice& choice) {
        flags.compile.choose = [this, choice](const std::string& node, const std::string& shape) {
            shapes_[node] = shape;
            return choice;
        };
        return flags;
    }

    std::map<std::string, std::string> shapes_;  // by node
    Session session_;
};

/// The candidate's time over the default's. They take turns, so that drift in the machine's speed hits both alike.
Times ratios(Trial& candidate, Trial& standard) {
    std::map<std::string, std::vector<double>> samples;
    for (int round = 0; round < kRounds; ++round) {
        const Times before = standard.measure();
        for (const auto& [shape, milliseconds] : candidate.measure()) {
            if (const auto found = before.find(shape); found != before.end() && found->second > 0) {
                samples[shape].push_back(milliseconds / found->second);
            }
        }
    }
    Times medians;
    for (const auto& [shape, values] : samples) {
        medians[shape] = quantile(values, 0.5);
    }
    return medians;
}

}  // namespace

Options TuneFlags::options() {
    return {
        {"--tune", "", &enabled, "Time the candidates for each layer here, and write OUTPUT.tuning.json"},
        {"--tune-seconds", "S", &seconds, "Start no further candidate after this long; default: 120"},
        {"--tune-threads", "N", &threads, "The threads to tune for; default: all usable cores"},
        {"--tune-input", "[NAME=]FILE", &inputs, "A typical input; needed where sizes are dynamic"},
    };
}

Tuned tune(const Path& model, CompileFlags flags, const TuneFlags& tuning) {
    const auto start = std::chrono::steady_clock::now();
    const std::vector<LayerChoice> candidates = {{.winograd_tile = 4},   {.winograd_tile = 6},  {.winograd_tile = 2},
                                                 {.block_percent = 200}, {.block_percent = 50}, {.winograd_tile = 0}};
    flags.cpu = "native";
    flags.source_folder.clear();
    flags.devices.clear();  // only the CPU's kernels are tuned
    flags.precision.clear();
    const SessionFlags session{.file = model, .inputs = tuning.inputs, .threads = tuning.threads, .compile = flags};
    Trial standard(session, {});

    TuningRecord chosen;
    Times best;
    ProgressLine progress;
    for (i64 tried = 0; tried < length(candidates); ++tried) {
        if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() >= tuning.seconds) {
            print_note(fmt::format("Tuning stopped after {} of {} candidates; --tune-seconds allows more time.", tried,
                                   candidates.size()));
            break;
        }
        Trial candidate(session, candidates[tried]);
        progress.show("tune", tried, length(candidates));
        for (const auto& [shape, ratio] : ratios(candidate, standard)) {
            double& lowest = best.try_emplace(shape, kClearGain).first->second;
            chosen[shape] = ratio < lowest ? candidates[tried] : chosen[shape];
            lowest = std::min(lowest, ratio);
        }
    }
    return {.record = chosen, .machine = standard.machine()};
}

}  // namespace ingot::cli
