#include "runtime/gpu/pool.h"

namespace ingot::gpu {
namespace {

constexpr i64 kSmallestBlock = 512;
constexpr i64 kCallsUntilStale = 16;

/// Rounds up to one of `steps` sizes between each power of two and the next, so that similar tensors share blocks.
i64 size_class(i64 bytes, i64 steps) {
    const i64 step = (i64{1} << (63 - __builtin_clzll(bytes | kSmallestBlock))) / steps;
    return bytes < kSmallestBlock ? kSmallestBlock : (bytes + step - 1) / step * step;
}

}  // namespace

Pool::Block* Pool::find(Buffer buffer) const {
    Block* block = blocks_;
    while (block != nullptr && block->allocation != buffer.allocation) {
        block = block->next;
    }
    return block;
}

Pool::Block* Pool::best_fit(i64 bytes, bool for_output) const {
    Block* best = nullptr;
    for (Block* block = blocks_; block != nullptr; block = block->next) {
        const bool fits = block->bytes >= bytes && (for_output || block->bytes <= 2 * bytes + kSmallestBlock);
        if (fits && !block->is_taken && block->for_output == for_output &&
            (best == nullptr || block->bytes < best->bytes)) {
            best = block;
        }
    }
    return best;
}

bool Pool::free_unused_since(i64 call) {
    bool is_idle = false;
    for (Block** link = &blocks_; *link != nullptr;) {
        Block* block = *link;
        if (block->is_taken || block->for_output || block->last_call >= call) {
            link = &block->next;
            continue;
        }
        INGOT_TRY(is_idle || device_.finish())
        is_idle = true;
        device_.free(block->allocation);
        *link = block->next;
        runtime::Heap::release(block);
    }
    return true;
}

bool Pool::add(i64 bytes, bool for_output, runtime::Status& status) {
    INGOT_TRY(free_unused_since(call_ - kCallsUntilStale))
    Block block{.bytes = size_class(bytes, for_output ? 1 : 4), .for_output = for_output};
    if (!device_.allocate(block.bytes + kBufferAlignment, block.allocation)) {
        INGOT_TRY(status.code() == INGOT_OUT_OF_RESOURCES)
        status.fail(INGOT_OK);
        block.bytes = bytes;
        INGOT_TRY(trim() && device_.allocate(bytes + kBufferAlignment, block.allocation))
    }
    void* record = records_.acquire(sizeof(Block));
    if (record == nullptr) {
        device_.free(block.allocation);
        return status.fail(INGOT_OUT_OF_RESOURCES) << "out of memory on the host";
    }
    runtime::permit_access(record, sizeof(Block));
    block.next = blocks_;
    blocks_ = new (runtime::InPlace{record}) Block(block);
    return true;
}

bool Pool::acquire(i64 bytes, bool for_output, Buffer& buffer, runtime::Status& status) {
    Block* block = best_fit(bytes, for_output);
    if (block == nullptr) {
        INGOT_TRY(add(bytes, for_output, status))
        block = blocks_;
    }
    block->is_taken = true;
    block->last_call = call_;
    buffer = {.allocation = block->allocation};
    return true;
}

void Pool::release(Buffer buffer) {
    if (Block* block = find(buffer)) {
        block->is_taken = block->is_kept = false;
    }
}

i64 Pool::capacity_of(Buffer buffer) const {
    const Block* block = find(buffer);
    return block != nullptr ? block->bytes - buffer.offset : 0;
}

bool Pool::contains(u64 data, bool is_address) const {
    for (const Block* block = blocks_; block != nullptr; block = block->next) {
        if (data - block->allocation <= static_cast<u64>(is_address ? block->bytes : 0)) {
            return true;
        }
    }
    return false;
}

void Pool::keep(Buffer buffer) { find(buffer)->is_kept = true; }

void Pool::end_call() {
    for (Block* block = blocks_; block != nullptr; block = block->next) {
        block->is_taken = block->is_kept;
    }
    ++call_;
}

void Pool::close() {
    for (; blocks_ != nullptr; blocks_ = blocks_->next) {
        device_.free(blocks_->allocation);
    }
}

}  // namespace ingot::gpu
