// Walks a plan with the state of its memory in hand. Both sides of a branch must leave one state, and a loop's body the
// one that it found.
#include <algorithm>
#include <map>

#include "plan/plan.h"
#include "support/error.h"

namespace ingot {
namespace {

class PlanVerifier {
public:
    explicit PlanVerifier(const Plan& plan) : plan_(plan) {}

    void run() {
        walk(plan_.steps);
        for (const auto& [buffer, written] : live_) {
            expect(plan_.buffers[buffer].home == Home::kInput, buffer, "is never released");
        }
    }

    void operator()(const step::Receive& step) { live_[step.buffer] = {{0, 0}}; }
    void operator()(const step::Send& step) {
        read({.buffer = step.buffer, .bytes = plan_.buffers[step.buffer].bytes});
        (*this)(step::Release{step.buffer});
    }
    void operator()(const step::Acquire& step) {
        const Buffer& buffer = plan_.buffers[step.buffer];
        expect(live_.try_emplace(step.buffer).second, step.buffer, "is acquired twice");
        if (buffer.home == Home::kArena && buffer.bytes > 0) {
            auto& taken = taken_[buffer.device];
            const auto next = taken.upper_bound(buffer.offset);
            expect((next == taken.end() || next->first >= buffer.offset + buffer.bytes) &&
                       (next == taken.begin() || std::prev(next)->second <= buffer.offset),
                   step.buffer, "overlaps one that is live");
            taken[buffer.offset] = buffer.offset + buffer.bytes;
        }
        if (provably_at_most(product(step.shape), 0)) {
            write({.buffer = step.buffer});
        }
    }
    void operator()(const step::Release& step) {
        const Buffer& buffer = plan_.buffers[step.buffer];
        expect(buffer.home != Home::kInput && live_.erase(step.buffer) == 1, step.buffer, "is released but not held");
        if (buffer.home == Home::kArena && buffer.bytes > 0) {
            taken_[buffer.device].erase(buffer.offset);
        }
    }
    void operator()(const step::Grow& step) { read({.buffer = step.buffer}); }
    void operator()(const step::Move& step) {
        read({.buffer = step.from});
        expect(plan_.buffers[step.from].home == Home::kHeap, step.from, "is moved but not on the heap");
        expect(live_.try_emplace(step.to, live_.at(step.from)).second, step.to, "is replaced while it is held");
        live_.erase(step.from);
    }
    void operator()(const step::Copy& step) {
        if (const Place* from = std::get_if<Place>(&step.from)) {
            read(*from);
        }
        write(step.to);
    }
    void operator()(const step::Call& step) {
        for (const auto& [place, is_written] : step.buffers) {
            expect(plan_.buffers[place.buffer].device == step.device, place.buffer, "is used on another device");
            is_written ? write(place) : read(place);
        }
    }
    void operator()(const step::Bind& step) { read(step.from); }
    void operator()(const step::Fill& step) { write(step.to); }
    void operator()(const step::Branch& step) {
        PlanVerifier other = *this;
        walk(step.then);
        other.walk(step.otherwise);
        expect_state_of(other);
    }
    void operator()(const step::Repeat& step) {
        const PlanVerifier before = *this;
        walk(step.body);
        expect_state_of(before);
    }
    void operator()(const step::Replay& step) { walk(step.body); }
    void operator()(const step::Measure& /*step*/) {}
    void operator()(const step::Check& /*step*/) {}
    void operator()(const step::Assign& /*step*/) {}

private:
    using Stretches = std::map<i64, i64>;  // from each start to its end

    static void expect(bool holds, BufferId buffer, const char* complaint) {
        if (!holds) {
            fail<InternalError>("buffer {} of the plan {}", buffer, complaint);
        }
    }

    void walk(const Steps& steps) {
        std::ranges::for_each(steps, [&](const Step& step) { step.visit(*this); });
    }

    void expect_state_of(const PlanVerifier& other) const {
        const auto [own, others] = std::ranges::mismatch(live_, other.live_);
        if (own != live_.end() || others != other.live_.end()) {
            expect(false, (own != live_.end() ? own : others)->first, "has a state that depends on the path");
        }
    }

    void write(const Place& place) {
        const Home home = plan_.buffers[place.buffer].home;
        if (home != Home::kState) {
            expect(home != Home::kInput && live_.contains(place.buffer), place.buffer, "is written but not held");
            i64& end = live_[place.buffer][place.offset];
            end = std::max(end, place.offset + place.bytes);
        }
    }

    void read(const Place& place) const {
        if (plan_.buffers[place.buffer].home == Home::kWeights) {
            return;
        }
        expect(live_.contains(place.buffer), place.buffer, "is read but not held");
        const Stretches& written = live_.at(place.buffer);
        i64 reached = place.offset;
        for (const auto& [start, end] : written) {
            reached = start <= reached ? std::max(reached, end) : reached;
        }
        expect(!written.empty() && reached >= place.offset + place.bytes, place.buffer, "is read before it is written");
    }

    const Plan& plan_;
    std::map<BufferId, Stretches> live_;  // with what has been written
    std::map<Device, Stretches> taken_;   // of each arena
};

}  // namespace

void verify(const Plan& plan) { PlanVerifier(plan).run(); }

}  // namespace ingot
