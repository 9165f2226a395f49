#include "runtime/memory.h"

#include "runtime/os.h"

namespace ingot::runtime {

/// The header before each block in use. The blocks of a region form a list in address order; the gaps are free.
struct alignas(kAlignment) Heap::Block {
    Block* previous;
    Block* next;
    i64 bytes;
    bool kept;

    char* end() { return reinterpret_cast<char*>(this + 1) + bytes; }
};

/// Starts with an empty block, so that every other has a predecessor.
struct Heap::Region {
    Region* next;
    i64 bytes;
    Block first;

    void* fit(i64 wanted) {
        char* limit = reinterpret_cast<char*>(this) + bytes - kAlignment;
        for (Block* before = &first; before != nullptr; before = before->next) {
            const char* gap_end = before->next != nullptr ? reinterpret_cast<char*>(before->next) : limit;
            if (gap_end - before->end() >= wanted + kAlignment) {
                auto* block = new (InPlace{before->end()})
                    Block{.previous = before, .next = before->next, .bytes = wanted, .kept = false};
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
        allocator_.release(allocator_.context, region, region->bytes);
    }
}

void* Heap::acquire(i64 bytes) {
    bytes = aligned(bytes);
    for (Region* region = regions_; region != nullptr; region = region->next) {
        if (void* memory = region->fit(bytes)) {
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
    Region** last = &regions_;
    while (*last != nullptr) {
        last = &(*last)->next;
    }
    total_bytes_ += bytes;
    return *last = new (InPlace{memory}) Region{.next = nullptr, .bytes = bytes, .first = {}};
}

Heap::Block* Heap::block_of(void* memory) { return static_cast<Block*>(memory) - 1; }

void Heap::release(void* memory) {
    if (memory != nullptr) {
        const Block* block = block_of(memory);
        block->previous->next = block->next;
        if (block->next != nullptr) {
            block->next->previous = block->previous;
        }
    }
}

i64 Heap::capacity_of(void* memory) { return block_of(memory)->bytes; }

void Heap::keep(void* memory) { block_of(memory)->kept = true; }

void Heap::release_unkept() {
    for (Region* region = regions_; region != nullptr; region = region->next) {
        for (Block* block = region->first.next; block != nullptr; block = block->next) {
            if (!block->kept) {
                release(block + 1);
            }
        }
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
