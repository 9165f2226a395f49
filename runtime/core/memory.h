#pragma once

#include "contract/base.h"
#include "include/ingot/abi.h"
#include "runtime/os/os.h"

// Placement new, under a tag that no standard library declares
namespace ingot::runtime {
struct InPlace {
    void* address;
};
}  // namespace ingot::runtime
inline void* operator new(__SIZE_TYPE__ /*bytes*/, ingot::runtime::InPlace place) { return place.address; }

namespace ingot::runtime {

constexpr i64 kAlignment = 64;

constexpr i64 aligned(i64 bytes) { return (bytes + kAlignment - 1) & -kAlignment; }

/// Sizes are counted in 64 bits on every target. No memory is asked for, or taken from a caller, that is larger than
/// this, so that no size or difference of addresses wraps when it is narrowed.
constexpr i64 kLargestBlock = __PTRDIFF_MAX__;

/// The operating system's pages.
ingot_allocator default_allocator();
bool is_default(const ingot_allocator& allocator);

/// Null if there is no memory. The default allocator's comes from `system`.
void* allocate_block(const ingot_allocator& allocator, i64 bytes, i64 alignment = kAlignment,
                     void* (*system)(u64 bytes) = os::map_pages);

/// `os::discard_pages` for those that lie wholly in a range of the default allocator's memory.
void discard_pages_between(char* begin, const char* end);

/// Memory for tensors whose size is known only at run time, and for outputs.
///
/// It takes the lowest gap that fits, so equal runs touch the same pages and call no allocator. A new region is larger
/// than all earlier ones together and is tried first, so they drain and are given back, and the pages in use are those
/// of one region. One that has held an output keeps its addresses, so that an old output is still known as the
/// instance's.
class Heap {
public:
    explicit Heap(const ingot_allocator& allocator) : allocator_(allocator) {}
    Heap(const Heap&) = delete;
    Heap& operator=(const Heap&) = delete;
    ~Heap();

    /// Null if there is no memory. Aligned to `kAlignment`, and followed by as many readable bytes.
    void* acquire(i64 bytes);
    static void release(void* memory);
    static i64 capacity_of(void* memory);
    /// Makes a block larger where it lies, if the gap after it allows.
    static bool extend(void* memory, i64 bytes);

    /// Exempts a block from `release_unkept`.
    static void keep(void* memory);
    /// Frees what a run that failed has left behind.
    void release_unkept();

    /// Gives back the pages between the blocks. A host's allocator takes only whole regions, so there each goes once it
    /// has drained, even if it has held an output.
    void trim();

    bool contains(const void* address) const;

private:
    struct Block;
    struct Region;

    static Block* block_of(void* memory);
    Region* add_region(i64 bytes);
    void drop_drained_regions();

    ingot_allocator allocator_;
    Region* regions_ = nullptr;  // the newest first
    i64 total_bytes_ = 0;        // of every region that there has been
};

}  // namespace ingot::runtime
