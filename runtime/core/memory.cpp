#include "runtime/core/memory.h"

#include "runtime/core/sanitizer.h"

// The headers are the gaps between tensors, which only this file may touch.
#pragma clang attribute push(__attribute__((no_sanitize("address"))), apply_to = function)

namespace ingot::runtime {

constexpr i64 kLargestPage = 1 << 16;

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
    i64 committed;  // from its start
    bool has_lent;
    bool is_retired;
    Block first;

    i64 gap_after(Block& block) {
        char* limit = reinterpret_cast<char*>(this) + bytes - kAlignment;
        return (block.next != nullptr ? reinterpret_cast<char*>(block.next) : limit) - block.end();
    }

    void discard_gaps() {
        for (Block* block = &first; block != nullptr; block = block->next) {
            discard_pages_between(block->end() + kAlignment, block->end() + gap_after(*block));
        }
        committed = 0;
    }

    /// Windows charges for pages that nothing has touched, so a region takes them only as its blocks reach them.
    bool commit_up_to(const char* block_end) {
        const i64 end = block_end + kAlignment - reinterpret_cast<char*>(this);
        if (end > committed) {
            const i64 rounded = (end + kLargestPage - 1) & -kLargestPage;
            const i64 reach = rounded < bytes ? rounded : bytes;
            const bool done = os::commit_pages(reinterpret_cast<char*>(this) + committed, reach - committed);
            committed = done ? reach : committed;
        }
        return end <= committed;
    }

    void* fit(i64 wanted) {
        for (Block* before = &first; before != nullptr; before = before->next) {
            if (gap_after(*before) >= wanted + kAlignment && commit_up_to(before->end() + kAlignment + wanted)) {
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

bool is_default(const ingot_allocator& allocator) { return allocator.allocate == default_allocator().allocate; }

void* allocate_block(const ingot_allocator& allocator, i64 bytes, i64 alignment, void* (*system)(u64 bytes)) {
    if (bytes > kLargestBlock) {
        return nullptr;
    }
    return is_default(allocator) ? system(bytes) : allocator.allocate(allocator.context, bytes, alignment);
}

void discard_pages_between(char* begin, const char* end) {
    begin += -reinterpret_cast<i64>(begin) & (kLargestPage - 1);
    if (end - begin >= kLargestPage) {
        os::discard_pages(begin, (end - begin) & -kLargestPage);
    }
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
    const bool is_lazy = is_default(allocator_);
    void* memory = allocate_block(allocator_, bytes, kAlignment, os::reserve_pages);
    if (memory == nullptr) {
        return nullptr;
    }
    if (is_lazy && !os::commit_pages(memory, sizeof(Region))) {
        os::unmap_pages(memory, bytes);
        return nullptr;
    }
    forbid_access(memory, bytes);
    total_bytes_ += bytes;
    regions_ = new (InPlace{memory}) Region{.heap = this,
                                            .next = regions_,
                                            .bytes = bytes,
                                            .committed = is_lazy ? 0 : bytes,
                                            .has_lent = false,
                                            .is_retired = false,
                                            .first = {}};
    drop_drained_regions();
    return regions_;
}

void Heap::drop_drained_regions() {
    for (Region** link = &regions_; *link != nullptr;) {
        Region* region = *link;
        const bool is_drained = region->first.next == nullptr && (region != regions_ || region->is_retired);
        if (is_drained && !region->has_lent) {
            *link = region->next;
            permit_access(region, region->bytes);
            allocator_.release(allocator_.context, region, region->bytes);
            continue;
        }
        if (is_drained && !region->is_retired && is_default(allocator_)) {
            region->discard_gaps();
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
    const bool fits = aligned(bytes) - block->bytes <= block->region->gap_after(*block) &&
                      block->region->commit_up_to(static_cast<char*>(memory) + aligned(bytes));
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
    drop_drained_regions();
}

void Heap::trim() {
    for (Region* region = regions_; region != nullptr; region = region->next) {
        if (is_default(allocator_)) {
            region->discard_gaps();
        } else {
            region->is_retired = true;
            region->has_lent = false;
            total_bytes_ = 0;
        }
    }
    drop_drained_regions();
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
