#pragma once

#include "runtime/core/memory.h"
#include "runtime/gpu/device.h"

namespace ingot::gpu {

/// The device's memory for tensors whose size is known only at run time, and for outputs that stay there.
///
/// A driver takes long to allocate and waits for the device to free, so blocks are kept and used again. All work is in
/// one queue, so a block may be reused while earlier work on it is still waiting. Each is an allocation of its own,
/// since OpenCL limits their size, and since a caller gets an output as a whole `cl_mem`.
class Pool {
public:
    Pool(Device& device, runtime::Heap& records) : device_(device), records_(records) {}

    /// A block `for_output` is never given back to the driver, so that an old output is still known as the instance's.
    bool acquire(i64 bytes, bool for_output, Buffer& buffer, runtime::Status& status);
    /// Ignores what is not the pool's.
    void release(Buffer buffer);
    /// 0 for what is not the pool's.
    i64 capacity_of(Buffer buffer) const;
    /// Whether a caller's `data` names a block or, where that is an address, points into one.
    bool contains(u64 data, bool is_address) const;

    /// Exempts a block from `end_call`.
    void keep(Buffer buffer);
    void end_call();
    /// Frees every block that may be freed.
    bool trim() { return free_unused_since(call_ + 1); }
    void close();

private:
    struct Block {
        Block* next;
        u64 allocation;
        i64 bytes;
        i64 last_call;
        bool for_output;
        bool is_taken;
        bool is_kept;
    };

    Block* find(Buffer buffer) const;
    Block* best_fit(i64 bytes, bool for_output) const;
    bool free_unused_since(i64 call);
    bool add(i64 bytes, bool for_output, runtime::Status& status);

    Device& device_;
    runtime::Heap& records_;
    Block* blocks_ = nullptr;  // the newest first
    i64 call_ = 0;
};

}  // namespace ingot::gpu
