// macOS and iOS, through public functions only: the App Store refuses the others, and the system's futex is one.
#include "runtime/freestanding/text.h"
#include "runtime/os/libc.h"
#include "runtime/os/os.h"

// NOLINTBEGIN(readability-identifier-naming)
INGOT_LIBC int pthread_mutex_init(void* mutex, const void* attributes);
INGOT_LIBC int pthread_mutex_destroy(void* mutex);
INGOT_LIBC int pthread_mutex_lock(void* mutex);
INGOT_LIBC int pthread_mutex_unlock(void* mutex);
INGOT_LIBC int pthread_cond_init(void* condition, const void* attributes);
INGOT_LIBC int pthread_cond_destroy(void* condition);
INGOT_LIBC int pthread_cond_wait(void* condition, void* mutex);
INGOT_LIBC int pthread_cond_signal(void* condition);
// NOLINTNEXTLINE(readability-redundant-declaration): the stubs are made from these lines
INGOT_LIBC int sysctlbyname(const char* name, void* value, unsigned long* size, void* replacement, unsigned long count);
// NOLINTEND(readability-identifier-naming)

namespace ingot::os {
namespace {

/// On the stack of a thread that waits. A signal's first word is 0, `kRaised` or the address of this.
struct Sleeper {
    u64 mutex[8];
    u64 condition[6];
    bool is_woken;
};

constexpr u64 kRaised = 1;

/// Zero if the system does not know the name.
i32 system_number(const char* name) {
    i32 number = 0;
    unsigned long size = sizeof(number);
    sysctlbyname(name, &number, &size, nullptr, 0);
    return number;
}

}  // namespace

void wait(Signal& signal) {
    Sleeper sleeper = {};
    pthread_mutex_init(sleeper.mutex, nullptr);
    pthread_cond_init(sleeper.condition, nullptr);
    u64 idle = 0;
    if (__atomic_compare_exchange_n(signal.state, &idle, reinterpret_cast<u64>(&sleeper), false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED)) {
        pthread_mutex_lock(sleeper.mutex);
        while (!sleeper.is_woken) {
            pthread_cond_wait(sleeper.condition, sleeper.mutex);
        }
        pthread_mutex_unlock(sleeper.mutex);
    }
    __atomic_exchange_n(signal.state, 0, __ATOMIC_ACQUIRE);
    pthread_cond_destroy(sleeper.condition);
    pthread_mutex_destroy(sleeper.mutex);
}

void wake(Signal& signal) {
    if (const u64 before = __atomic_exchange_n(signal.state, kRaised, __ATOMIC_ACQ_REL); before > kRaised) {
        auto* sleeper = __builtin_bit_cast(Sleeper*, before);
        pthread_mutex_lock(sleeper->mutex);
        sleeper->is_woken = true;
        pthread_cond_signal(sleeper->condition);
        pthread_mutex_unlock(sleeper->mutex);
    }
}

bool own_path(Naming naming, char (&path)[kLongestPath]) { return naming == Naming::kAsGiven && copy_own_name(path); }

i32 usable_cores() {
    const i32 count = system_number("hw.activecpu");
    return count > 0 ? count : 1;
}

#ifdef __aarch64__
// The levels go from fast to slow. The second is that of the little cores, unless a chip has two kinds of large ones.
i32 fast_cores() {
    char name[32] = {};
    unsigned long size = sizeof(name) - 1;
    sysctlbyname("hw.perflevel1.name", name, &size, nullptr, 0);
    const i32 fast = system_number("hw.perflevel0.logicalcpu") +
                     (runtime::same_text(name, "Performance") ? system_number("hw.perflevel1.logicalcpu") : 0);
    return fast > 1 && fast < usable_cores() ? fast : usable_cores();
}

Features arm_features() {
#ifdef __ARM_FEATURE_DOTPROD  // as every Mac has, though macOS 11 does not say so
    constexpr Features kCertain = kDotProduct;
#else
    constexpr Features kCertain = 0;
#endif
    return kCertain | (system_number("hw.optional.arm.FEAT_DotProd") != 0 ? kDotProduct : 0) |
           (system_number("hw.optional.arm.FEAT_I8MM") != 0 ? kByteMatrix : 0) |
           (system_number("hw.optional.arm.FEAT_BF16") != 0 ? kBfloatDotProduct : 0);
}
#else
bool grants_matrix_unit() { return false; }
#endif

}  // namespace ingot::os
