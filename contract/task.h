// What passes between the schedule and a kernel.
#pragma once

#include "contract/base.h"

namespace ingot {

/// What a processor may have. A variant is compiled for some. Only the shared loops ask for the others, when they run.
using Features = u32;
constexpr Features kAvx2 = 1;
constexpr Features kAvx512 = 2;
constexpr Features kDotProduct = 4;  // of bytes, and on x64 of 16-bit integers
constexpr Features kBfloatDotProduct = 8;
constexpr Features kMatrixUnit = 16;  // AMX
constexpr Features kTwins = 32;       // needed by a variant for tests, in which portable code stands in for those two
constexpr Features kByteMatrix = 64;  // Arm's I8MM. Never without `kDotProduct`

constexpr int kMostVariants = 4;

/// Where a kernel reports bad data, such as an index out of range. It must still finish without touching bad memory.
struct Fault {
    const char* message = nullptr;  // each "{}" stands for one of `shown`
    i64 shown[2] = {};
};

struct Task {
    void* const* buffers;
    const i64* sizes;
    void* scratch;  // this thread's own, aligned to 64 bytes
    Fault* fault;   // this thread's own
    i64* memo;      // this thread's own; -1 at the start of each launch
    Features features;
    u64 noise;        // differs between instances, and in the child of a fork
    i32 threads = 1;  // that share this launch. It may shape the work, and never a result
};

/// Computes the units of work `[begin, end)`. The result must not depend on how the units are grouped into calls.
using KernelFunction = void (*)(const Task& task, i64 begin, i64 end);

namespace INGOT_ISA {

/// Whether this thread's last call in this launch left the data for `key` in its scratch. If not, the caller must now.
INGOT_INLINE bool scratch_holds(const Task& task, i64 key) {
    const bool held = *task.memo == key;
    *task.memo = key;
    return held;
}

template <class T>
INGOT_INLINE T raise(const Task& task, const char* message, i64 first = 0, i64 second = 0) {
    if (task.fault->message == nullptr) {
        *task.fault = {.message = message, .shown = {first, second}};
    }
    return T{};
}

}  // namespace INGOT_ISA
}  // namespace ingot
