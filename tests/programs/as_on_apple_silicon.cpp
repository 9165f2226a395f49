// The runtime's code for Apple's Arm chips, built for Linux. The arguments are the system's settings, as NAME VALUE...
// Prints the default number of threads and the features, after two threads have woken each other many times.
#define __APPLE__ 1  // NOLINT
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/freestanding/text.cpp"
#include "runtime/os/apple.cpp"
// NOLINTEND(bugprone-suspicious-include)

extern "C" long strtol(const char* text, char** end, int base);

namespace {

constexpr int kRounds = 2000;

char** settings = nullptr;
ingot::os::Signal signals[2];
int turn = 0;

void* take_turns(void* second) {
    const int own = second != nullptr ? 1 : 0;
    for (int round = 0; round < kRounds; ++round) {
        ingot::os::wait(signals[own]);
        if (turn++ != (2 * round) + own) {
            __builtin_trap();
        }
        ingot::os::wake(signals[1 - own]);
    }
    return nullptr;
}

}  // namespace

extern "C" int sysctlbyname(const char* name, void* value, unsigned long* size, void* /*replacement*/,
                            unsigned long /*count*/) {
    for (char** setting = settings; *setting != nullptr; setting += 2) {
        if (ingot::runtime::same_text(*setting, name)) {
            if (*size == sizeof(int)) {
                *static_cast<int*>(value) = static_cast<int>(strtol(setting[1], nullptr, 10));
            } else {
                ingot::runtime::TextWriter(static_cast<char*>(value), *size) << setting[1];
            }
            return 0;
        }
    }
    return -1;
}

int main(int /*count*/, char** arguments) {
    settings = arguments + 1;
    void* other = nullptr;
    ingot::os::wake(signals[0]);  // before its wait, and twice, which counts as once
    ingot::os::wake(signals[0]);
    pthread_create(&other, nullptr, take_turns, signals);
    take_turns(nullptr);
    pthread_join(other, nullptr);
#ifdef __aarch64__
    __builtin_printf("%d %u", ingot::os::fast_cores(), ingot::os::arm_features());
#endif
}
