// Tells AddressSanitizer where tensors end inside the arena and the heap. Without `--sanitize address` this is nothing.
#pragma once

#include "contract/base.h"

namespace ingot::runtime {

#if __has_feature(address_sanitizer)
extern "C" __attribute__((visibility("default"))) void __asan_poison_memory_region(const void*, __SIZE_TYPE__);
extern "C" __attribute__((visibility("default"))) void __asan_unpoison_memory_region(const void*, __SIZE_TYPE__);

inline void forbid_access(const void* start, i64 bytes) { __asan_poison_memory_region(start, bytes); }
inline void permit_access(const void* start, i64 bytes) { __asan_unpoison_memory_region(start, bytes); }
#else
inline void forbid_access(const void* /*start*/, i64 /*bytes*/) {}
inline void permit_access(const void* /*start*/, i64 /*bytes*/) {}
#endif

/// Gives a tensor its place in the arena, between two margins.
inline void fence(const char* start, i64 bytes, i64 margin) {
    forbid_access(start - margin, ((bytes + 7) & -8) + 2 * margin);
    permit_access(start, bytes);
}

}  // namespace ingot::runtime
