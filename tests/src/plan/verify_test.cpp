#include <gtest/gtest.h>

#include "plan/plan.h"
#include "support/error.h"

namespace ingot {
namespace {

/// From the input through two buffers of the arena, side by side, to an output on the heap.
class PlanVerifier : public testing::Test {
protected:
    enum : u8 { kInput, kFirst, kSecond, kOutput };
    enum Position : u8 { kWritesFirst = 2, kWritesSecond = 4, kReleasesFirst, kReleasesSecond = 8 };

    static Step call(BufferId from, BufferId to, i64 bytes = 64) {
        return step::Call{.buffers = {{{.buffer = from, .bytes = from == kInput ? 0 : 64}, false},
                                      {{.buffer = to, .bytes = bytes}, true}}};
    }
    static Step acquire(BufferId buffer) { return step::Acquire{buffer, 4, {16}}; }

    std::string complaint() const {
        try {
            verify(plan);
            return "";
        } catch (const InternalError& error) {
            return error.what();
        }
    }

    Plan plan{.buffers = {{.home = Home::kInput},
                          {.home = Home::kArena, .offset = 0, .bytes = 64},
                          {.home = Home::kArena, .offset = 64, .bytes = 64},
                          {.home = Home::kHeap}},
              .steps = {step::Receive{0, kInput}, acquire(kFirst), call(kInput, kFirst), acquire(kSecond),
                        call(kFirst, kSecond), step::Release{kFirst}, acquire(kOutput), call(kSecond, kOutput),
                        step::Release{kSecond}, step::Send{0, kOutput, 4, {16}}}};
};

TEST_F(PlanVerifier, AcceptsASoundPlan) { EXPECT_EQ(complaint(), ""); }

TEST_F(PlanVerifier, RefusesAnOverlap) {
    plan.buffers[kSecond].offset = 60;
    EXPECT_EQ(complaint(), "buffer 2 of the plan overlaps one that is live");
}

TEST_F(PlanVerifier, RefusesAnEarlyRelease) {
    std::swap(plan.steps[kWritesSecond], plan.steps[kReleasesFirst]);
    EXPECT_EQ(complaint(), "buffer 1 of the plan is read but not held");
}

TEST_F(PlanVerifier, RefusesAReadBeforeTheWrite) {
    std::swap(plan.steps[kWritesFirst], plan.steps[kWritesSecond]);
    std::swap(plan.steps[kWritesFirst], plan.steps[kWritesFirst + 1]);
    EXPECT_EQ(complaint(), "buffer 1 of the plan is read before it is written");
}

TEST_F(PlanVerifier, RefusesAReadOfWhatIsHalfWritten) {
    plan.steps[kWritesFirst] = call(kInput, kFirst, 32);
    EXPECT_EQ(complaint(), "buffer 1 of the plan is read before it is written");
}

TEST_F(PlanVerifier, FollowsPartsOfRunTimeSize) {
    const Size count = Size::symbol(0, "the test");
    const auto write = [](const Size& offset, const Size& bytes) {
        return step::Call{.buffers = {{{.buffer = kOutput, .offset = offset, .bytes = bytes}, true}}};
    };
    plan.steps = {step::Acquire{kOutput, 4, {count + 2}}, write(count * 4, 8), write(0, count * 4),
                  step::Send{0, kOutput, 4, {count + 2}}};
    EXPECT_EQ(complaint(), "");
    plan.steps[1] = write(count * 4 + 4, 4);
    EXPECT_EQ(complaint(), "buffer 3 of the plan is read before it is written");
}

TEST_F(PlanVerifier, RefusesAReadOfWhatWasTakenOver) {
    plan.buffers[kSecond].offset = 0;
    plan.steps[kWritesSecond - 1] = step::Move{kSecond, kFirst};
    plan.steps.erase(plan.steps.begin() + kReleasesFirst);
    EXPECT_EQ(complaint(), "buffer 1 of the plan is read but not held");
    plan.steps[kWritesSecond] = call(kInput, kSecond);
    EXPECT_EQ(complaint(), "");
    plan.buffers[kSecond].offset = 64;
    EXPECT_EQ(complaint(), "buffer 1 of the plan is moved to another place");
}

TEST_F(PlanVerifier, RefusesToGrowTheCallersMemory) {
    plan.steps[kReleasesFirst + 1] = step::Acquire{kOutput, 4, {16}, 0};
    plan.steps.insert(plan.steps.begin() + kReleasesSecond, step::Grow{kOutput, 64, 4, {32}});
    EXPECT_EQ(complaint(), "buffer 3 of the plan grows but is no block of the heap");
}

TEST_F(PlanVerifier, RefusesALeak) {
    plan.steps.erase(plan.steps.begin() + kReleasesSecond);
    EXPECT_EQ(complaint(), "buffer 2 of the plan is never released");
}

TEST_F(PlanVerifier, RefusesAReleaseOnOnePathOnly) {
    plan.steps[kReleasesSecond] = step::Branch{.condition = 1, .then = {step::Release{kSecond}}};
    EXPECT_NE(complaint().find("depends on the path"), std::string::npos);
}

TEST_F(PlanVerifier, RefusesAReleaseInEachIteration) {
    plan.steps[kReleasesSecond] = step::Repeat{.body = {step::Release{kSecond}}};
    EXPECT_NE(complaint().find("depends on the path"), std::string::npos);
}

}  // namespace
}  // namespace ingot
