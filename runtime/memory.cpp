#include "runtime/memory.h"

#include "runtime/os.h"
#include "runtime/sanitizer.h"

// The headers are the gaps between tensors, which only this file may touch.
#pragma clang attribute push(__attribute__((no_sanitize("address"))), apply_to = function)

namespace ingot::runtime {

/// The header before each block in use. The blocks of a region form a list in address order; the gaps are free.
struct alignas(kAlignment) Heap::Block {
    Block* previous;
    Block* next;
    Region* region;
    i64 bytes;
    bool kept;

    char* end() { return reinterpret_cast<char*>(this + 1) + bytes; }

    void unlink() const {
        previous->next = next;
        if (next != nullptr) {
            next->previous = previous;
        }
        forbid_access(this + 1, bytes);
    }
};

/// Starts with an empty block, so that every other has a predecessor.
struct Heap::Region {
    Heap* heap;
    Region* next;
    i64 bytes;
    bool has_lent;
    bool is_retired;
    Block first;

    i64 gap_after(Block& block) {
        char* limit = reinterpret_cast<char*>(this) + bytes - kAlignment;
        return (block.next != nullptr ? reinterpret_cast<char*>(block.next) : limit) - block.end();
    }

    void* fit(i64 wanted) {
        for (Block* before = &first; before != nullptr; before = before->next) {
            if (gap_after(*before) >= wanted + kAlignment) {
                auto* block = new (InPlace{before->end()})
                    Block{.previous = before, .next = before->next, .region = this, .bytes = wanted, .kept = false};
                if (block->next != nullptr) {
                    block->next->previous = block;
                }
                before->next = block;
                return block + 1;
            }
        }
        return nullptr;
    }
};

ingot_allocator default_allocator() {
    return {.allocate = [](void*, size_t size, size_t) { return os::map_pages(size); },
            .release = [](void*, void* memory, size_t size) { os::unmap_pages(memory, size); },
            .context = nullptr};
}

Heap::~Heap() {
    while (Region* region = regions_) {
        regions_ = region->next;
        permit_access(region, region->bytes);
        allocator_.release(allocator_.context, region, region->bytes);
    }
}

void* Heap::acquire(i64 bytes) {
    bytes = aligned(bytes);
    for (Region* region = regions_; region != nullptr; region = region->next) {
        if (void* memory = region->is_retired ? nullptr : region->fit(bytes)) {
            return memory;
        }
    }
    constexpr i64 kSmallestRegion = 1 << 16;
    const i64 needed = bytes + i64{sizeof(Region)} + 2 * kAlignment;
    Region* region = add_region(2 * needed + total_bytes_ + kSmallestRegion);
    region = region != nullptr ? region : add_region(needed);
    return region != nullptr ? region->fit(bytes) : nullptr;
}

Heap::Region* Heap::add_region(i64 bytes) {
    void* memory = allocator_.allocate(allocator_.context, bytes, kAlignment);
    if (memory == nullptr) {
        return nullptr;
    }
    forbid_access(memory, bytes);
    total_bytes_ += bytes;
    regions_ = new (InPlace{memory})
        Region{.heap = this, .next = regions_, .bytes = bytes, .has_lent = false, .is_retired = false, .first = {}};
    drop_drained_regions();
    return regions_;
}

void Heap::drop_drained_regions() {
    constexpr i64 kLargestPage = 1 << 16;
    for (Region** link = &regions_->next; *link != nullptr;) {
        Region* region = *link;
        const bool is_drained = region->first.next == nullptr;
        if (is_drained && !region->has_lent) {
            *link = region->next;
            permit_access(region, region->bytes);
            allocator_.release(allocator_.context, region, region->bytes);
            continue;
        }
        if (is_drained && !region->is_retired && region->bytes > kLargestPage &&
            allocator_.allocate == default_allocator().allocate) {
            os::discard_pages(reinterpret_cast<char*>(region) + kLargestPage, region->bytes - kLargestPage);
            region->is_retired = true;
        }
        link = &region->next;
    }
}

Heap::Block* Heap::block_of(void* memory) { return static_cast<Block*>(memory) - 1; }

void Heap::release(void* memory) {
    if (memory != nullptr) {
        const Block* block = block_of(memory);
        block->unlink();
        if (block->region->first.next == nullptr) {
            block->region->heap->drop_drained_regions();
        }
    }
}

i64 Heap::capacity_of(void* memory) { return block_of(memory)->bytes; }

bool Heap::extend(void* memory, i64 bytes) {
    Block* block = block_of(memory);
    const bool fits = aligned(bytes) - block->bytes <= block->region->gap_after(*block);
    block->bytes = fits ? aligned(bytes) : block->bytes;
    return fits;
}

void Heap::keep(void* memory) {
    block_of(memory)->kept = true;
    block_of(memory)->region->has_lent = true;
}

void Heap::release_unkept() {
    for (Region* region = regions_; region != nullptr; region = region->next) {
        for (Block* block = region->first.next; block != nullptr; block = block->next) {
            if (!block->kept) {
                block->unlink();
            }
        }
    }
    if (regions_ != nullptr) {
        drop_drained_regions();
    }
}

bool Heap::contains(const void* address) const {
    for (const Region* region = regions_; region != nullptr; region = region->next) {
        if (reinterpret_cast<u64>(address) - reinterpret_cast<u64>(region) < static_cast<u64>(region->bytes)) {
            return true;
        }
    }
    return false;
}

}  // namespace ingot::runtime

#pragma clang attribute pop
