// Linux, and Android, whose C library has the same functions with the same layouts.
#include "runtime/freestanding/text.h"
#include "runtime/os/libc.h"
#include "runtime/os/little_cores.h"
#include "runtime/os/os.h"

// NOLINTBEGIN(readability-identifier-naming)
INGOT_LIBC unsigned long getauxval(unsigned long key);
INGOT_LIBC int sched_getaffinity(int process, unsigned long size, void* mask);
INGOT_LIBC long syscall(long number, ...);
// NOLINTEND(readability-identifier-naming)

// Debuggers know Android's libraries by this note, which gives the API level. A static one gets it from the NDK.
#if defined(__ANDROID__) && !defined(INGOT_STATIC_PREFIX)
[[gnu::section(".note.android.ident"), gnu::used]] constexpr struct {
    ingot::u32 name_bytes = 8, data_bytes = 4, type = 1;
    char name[8] = "Android";
    ingot::u32 level = __ANDROID_API__;
} kAndroidNote;
#endif

namespace ingot::os {
namespace {

using runtime::same_text;
using runtime::TextWriter;

#ifdef __x86_64__
constexpr long kFutexCall = 202;
#elif defined(__arm__)
constexpr long kFutexCall = 240;
#else
constexpr long kFutexCall = 98;
#endif
constexpr long kFutexWaitPrivate = 128;
constexpr long kFutexWakePrivate = 129;
constexpr i64 kNoLimit = i64{1} << 30;

/// Calls `visit` with each line of a file, cut to the length of a path. A missing file has none.
template <class Visit>
void for_each_line(const char* path, Visit visit) {
    const int file = open(path, kReadOnlyCloseOnExec);
    if (file < 0) {
        return;
    }
    char line[kLongestPath];
    char block[1024];
    u64 length = 0;
    for (long count = 0; (count = ::read(file, block, sizeof(block))) > 0;) {
        for (long at = 0; at < count; ++at) {
            if (block[at] == '\n') {
                line[length] = '\0';
                visit(line);
                length = 0;
            } else if (length + 1 < kLongestPath) {
                line[length++] = block[at];
            }
        }
    }
    close(file);
}

/// Returns `text` up to the first `separator`, which it overwrites, and moves `text` past that.
char* take_field(char*& text, char separator) {
    char* field = text;
    while (*text != '\0' && *text != separator) {
        ++text;
    }
    if (*text != '\0') {
        *text++ = '\0';
    }
    return field;
}

/// Zero for text that does not start with a digit.
u64 number_in(const char* text, u64 base) {
    for (u64 number = 0;; ++text) {
        const u64 digit = *text >= 'a' ? *text - 'a' + 10 : *text - '0';
        if (digit >= base) {
            return number;
        }
        number = number * base + digit;
    }
}

/// The quota of one control group in whole cores, rounded up. Version 1 has two files; version 2 has both numbers in
/// one.
i64 quota_of_group(const char* mount, const char* group) {
    u64 numbers[2] = {};
    int count = 0;
    constexpr const char* kFiles[] = {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"};
    for (const char* file : kFiles) {
        char path[kLongestPath];
        TextWriter(path, sizeof(path)) << mount << group << file;
        for_each_line(path, [&](char* line) {
            while (*line != '\0' && count < 2) {
                numbers[count++] = number_in(take_field(line, ' '), 10);
            }
        });
    }
    const auto [quota, period] = numbers;
    return quota > 0 && period > 0 ? static_cast<i64>((quota + period - 1) / period) : kNoLimit;
}

/// Every group above limits a process too. A container may see only the top one, under another name than its own.
i64 lowest_quota(const char* mount, char* group) {
    char* end = group;
    take_field(end, '\0');
    i64 lowest = kNoLimit;
    for (; end >= group; --end) {
        if (*end == '/' || *end == '\0') {
            *end = '\0';
            const i64 quota = quota_of_group(mount, group);
            lowest = quota < lowest ? quota : lowest;
        }
    }
    return lowest;
}

/// Where the hierarchy with these controllers is mounted, or null if it does not govern processor time.
const char* processor_hierarchy(char* controllers) {
    if (*controllers == '\0') {
        return "/sys/fs/cgroup";
    }
    while (*controllers != '\0') {
        if (same_text(take_field(controllers, ','), "cpu")) {
            return "/sys/fs/cgroup/cpu";
        }
    }
    return nullptr;
}

}  // namespace

// The futex is the low half of the first word; every target is little-endian.
void wait(Signal& signal) {
    while (__atomic_exchange_n(signal.state, 0, __ATOMIC_ACQUIRE) == 0) {
        syscall(kFutexCall, signal.state, kFutexWaitPrivate, 0L, nullptr);
    }
}

void wake(Signal& signal) {
    __atomic_store_n(signal.state, 1, __ATOMIC_RELEASE);
    syscall(kFutexCall, signal.state, kFutexWakePrivate, 1L);
}

bool own_path(Naming naming, char (&path)[kLongestPath]) {
    if (naming == Naming::kAsGiven) {
        return copy_own_name(path);
    }
    path[0] = '\0';
    const auto address = reinterpret_cast<u64>(&own_path);
    for_each_line("/proc/self/maps", [&](char* line) {
        const u64 begin = number_in(take_field(line, '-'), 16);
        if (begin <= address && address < number_in(line, 16)) {
            take_field(line, '/');
            TextWriter(path, kLongestPath) << "/" << line;
        }
    });
    return path[0] != '\0';
}

i32 usable_cores() {
    u64 mask[64] = {};
    i64 count = 0;
    sched_getaffinity(0, sizeof(mask), mask);
    for (const u64 word : mask) {
        count += __builtin_popcountll(word);
    }
#ifndef __ANDROID__  // where apps have no quota, and each look at those files is logged as a violation
    for_each_line("/proc/self/cgroup", [&](char* line) {  // NUMBER:CONTROLLERS:GROUP
        take_field(line, ':');
        if (const char* mount = processor_hierarchy(take_field(line, ':'))) {
            const i64 quota = lowest_quota(mount, line);
            count = quota < count ? quota : count;
        }
    });
#endif
    return count > 0 ? static_cast<i32>(count) : 1;
}

#if defined(__aarch64__) || defined(__arm__)
i32 fast_cores() {
    // Old kernels give only the clock, which shows less of the difference.
    constexpr struct {
        const char* file;
        u64 little_percent;
    } kMeasures[] = {{"/cpu_capacity", 60}, {"/cpufreq/cpuinfo_max_freq", 85}};
    const i32 usable = usable_cores();
    u64 mask = 0;
    if (sched_getaffinity(0, sizeof(mask), &mask) != 0) {
        return usable;  // a server, with more cores than that has bits
    }
    for (const auto& measure : kMeasures) {
        u64 speeds[64] = {};
        i64 count = 0;
        for (u64 rest = mask; rest != 0; rest &= rest - 1, ++count) {
            char path[80];
            TextWriter(path, sizeof(path))
                << "/sys/devices/system/cpu/cpu" << i64{__builtin_ctzll(rest)} << measure.file;
            for_each_line(path, [&](const char* line) { speeds[count] = number_in(line, 10); });
        }
        if (const i32 fast = count_without_little_cores({speeds, count}, measure.little_percent); fast > 0) {
            return fast < usable ? fast : usable;
        }
    }
    return usable;
}

Features arm_features() {
    constexpr unsigned long kCapabilities = 16;
    const auto has = [](unsigned long key, unsigned bit) { return (getauxval(key) >> bit & 1U) != 0; };
#ifdef __aarch64__
    constexpr unsigned long kMoreCapabilities = 26;
    return (has(kCapabilities, 20) ? kDotProduct : 0) | (has(kMoreCapabilities, 13) ? kByteMatrix : 0) |
           (has(kMoreCapabilities, 14) ? kBfloatDotProduct : 0);
#else
    return has(kCapabilities, 24) ? kDotProduct : 0;
#endif
}
#else
bool grants_matrix_unit() {
    constexpr long kArchPrctlCall = 158;
    constexpr long kRequestPermission = 0x1023;
    constexpr long kTileData = 18;
    return syscall(kArchPrctlCall, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace ingot::os
