#include "driver/tuner.h"

#include <algorithm>
#include <chrono>

#include "driver/trial.h"
#include "host/benchmark.h"
#include "host/feeds.h"
#include "support/error.h"
#include "support/system.h"

namespace ingot {
namespace {

constexpr int kRounds = 5;
constexpr double kSecondsPerTurn = 0.05;
constexpr double kClearGain = 0.97;  // less than this is more likely noise

constexpr double kHopeless = 4;  // times the winner's estimate

using Times = std::map<std::string, double>;  // by the shape of the layer

/// The model, compiled with one choice for every layer.
class Candidate {
public:
    Candidate(const CompileOptions& options, const TuneOptions& tuning, const LayerChoice& choice)
        : trial_(choosing(options, choice), {.threads = thread_count(tuning.threads, "--tune-threads")}),
          feeds_(trial_.instance().model()) {
        feeds_.read(tuning.inputs, options.picture);
        feeds_.generate_missing({});
        for (const Feed& feed : feeds_.all()) {
            if (feed.is_generated &&
                std::count(feed.port->shape, feed.port->shape + std::max(feed.port->ndim, 0), -1) > 0) {
                fail("input {} has a dynamic size; give a typical one with --tune-input, or fix it with --shape",
                     in_quotes(feed.port->name));
            }
        }
    }

    Times measure() {
        check_interruption();
        Times times;
        const BenchmarkOptions options{.seconds = kSecondsPerTurn, .profile = true};
        for (const LayerTime& layer : run_benchmark(trial_.instance(), feeds_.values(), options).layers) {
            if (const auto shape = shapes_.find(layer.name); shape != shapes_.end()) {
                times[shape->second] += layer.milliseconds;
            }
        }
        return times;
    }

    /// The methods that lost, the most promising first, and then other sizes of block.
    std::vector<LayerChoice> alternatives() const {
        std::vector<LayerChoice> choices =
            mapped(promises_, [](const auto& entry) { return LayerChoice{entry.first}; });
        std::ranges::stable_sort(choices, std::greater(),
                                 [&](const LayerChoice& one) { return promises_.at(one.method); });
        choices.insert(choices.end(), {{.block_percent = 200}, {.block_percent = 50}});
        return choices;
    }

    std::string machine() const { return trial_.machine(); }

private:
    CompileOptions choosing(CompileOptions options, const LayerChoice& choice) {
        options.request.recorded = [choice](const std::string& /*shape*/) { return choice; };
        options.request.observe = [this](const Decision& decision) { note(decision); };
        return options;
    }

    void note(const Decision& decision) {
        if (decision.layer_shape.empty()) {
            return;
        }
        shapes_.try_emplace(decision.layer, decision.layer_shape);
        const double cycles = std::ranges::find(decision.bids, decision.winner, &Decision::Bid::method)->cycles;
        for (const Decision::Bid& bid : decision.bids) {
            if (!bid.absorbed.empty()) {  // a pair is timed as a whole, fused or not
                shapes_.try_emplace(bid.absorbed, decision.layer_shape);
            }
            if (bid.refusal.empty() && bid.method != decision.winner && bid.cycles < kHopeless * cycles) {
                promises_[bid.method] += cycles * cycles / bid.cycles;
            }
        }
    }

    std::map<std::string, std::string> shapes_;  // by node
    std::map<std::string, double> promises_;     // by method: more for longer layers, and for closer seconds
    Trial trial_;
    Feeds feeds_;
};

/// The candidate's time over the default's. They take turns, so that drift in the machine's speed hits both alike.
Times ratios(Candidate& candidate, Candidate& standard) {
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

CompileOptions tuned(CompileOptions options, const TuneOptions& tuning) {
    if (options.models.size() > 1 || !options.replay.file.empty()) {
        fail<UsageError>("--tune takes one model, and writes the record that --tuning would give");
    }
    if (choose_target(options.target, options.output).format() == Format::kWasm) {
        fail<UsageError>("--tune times this machine's own code, which says little of WebAssembly; leave it out");
    }
    const auto start = std::chrono::steady_clock::now();
    options.companions.push_back({.name = options.output.filename() += ".tuning.json", .kind = kTuningRecord});
    check_outputs(options);
    Candidate standard(options, tuning, {});
    const std::vector<LayerChoice> candidates = standard.alternatives();

    TuningRecord chosen;
    Times best;
    for (i64 tried = 0; tried < length(candidates); ++tried) {
        if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() >= tuning.seconds) {
            options.note(fmt::format("Tuning stopped after {} of {} candidates; --tune-seconds allows more time.",
                                     tried, candidates.size()));
            break;
        }
        Candidate candidate(options, tuning, candidates[tried]);
        options.progress("tune", tried, length(candidates));
        for (const auto& [shape, ratio] : ratios(candidate, standard)) {
            double& lowest = best.try_emplace(shape, kClearGain).first->second;
            chosen[shape] = ratio < lowest ? candidates[tried] : chosen[shape];
            lowest = std::min(lowest, ratio);
        }
    }
    options.companions.back().content = tuning_record_text(chosen, standard.machine());
    options.replay = {.record = chosen, .may_miss = true};
    return options;
}

}  // namespace ingot
