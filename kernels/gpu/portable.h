// What OpenCL C 1.2 and CUDA C++ spell differently. Everything else in kernels/gpu/ is in the subset that they share.
//
// That subset has no templates. A GPU_FUNCTION is always inlined, so its constant arguments do their job: loops over
// them unroll, and small arrays become registers.
//
//     GPU_KERNEL(256) twice(GPU_BUFFER(float, x), i64 count) {
//         GPU_OPEN(float, x);
//         const i64 index = (i64)block_x() * 256 + thread_index();
//         if (index < count) {
//             x[index] *= 2;
//         }
//     }
#pragma once

#ifdef __OPENCL_VERSION__

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;

#define GPU_KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GPU_RESIDENT_KERNEL(threads, blocks) GPU_KERNEL(threads)
#define GPU_FUNCTION static inline __attribute__((always_inline))
#define GPU_GLOBAL __global
#define GPU_LOCAL __local
#define GPU_SHARED __local __attribute__((aligned(16)))
#define GPU_BUFFER(type, name) __global char *name##_memory, i64 name##_offset
#define GPU_OPEN(type, name) __global type* const restrict name = (__global type*)(name##_memory + name##_offset)

#define thread_index() ((i32)get_local_id(0))
#define block_x() ((i32)get_group_id(0))
#define block_y() ((i32)get_group_id(1))
#define block_z() ((i32)get_group_id(2))
#define synchronize_block() barrier(CLK_LOCAL_MEM_FENCE)
#define compare_and_swap(address, expected, value) atomic_cmpxchg(address, expected, value)
#define raise_to(address, value) atomic_max(address, value)
#define bits_of_float(value) as_uint(value)
#define float_of_bits(bits) as_float((u32)(bits))

#else

#include "contract/base.h"

using ingot::i16;
using ingot::i32;
using ingot::i64;
using ingot::i8;
using ingot::u16;
using ingot::u32;
using ingot::u64;
using ingot::u8;
typedef float float4 __attribute__((ext_vector_type(4)));

#define GPU_KERNEL(threads) extern "C" __attribute__((global, launch_bounds(threads))) void
/// May use as many registers as leave room for `blocks` at a time. Left to itself, ptxas spills to fit in one more.
#define GPU_RESIDENT_KERNEL(threads, blocks) extern "C" __attribute__((global, launch_bounds(threads, blocks))) void
#define GPU_FUNCTION static inline __attribute__((device, always_inline))
/// What a pointer points to: the device's memory, or the block's.
#define GPU_GLOBAL
#define GPU_LOCAL
/// Declares an array in the block's memory. Only a kernel may, in its outermost scope.
#define GPU_SHARED __attribute__((shared, aligned(16)))
/// A kernel's parameter, and the statement that must come before it is used. Nothing else may write what it reads.
#define GPU_BUFFER(type, name) type* const __restrict name
#define GPU_OPEN(type, name) (void)name

#define thread_index() ((i32)__nvvm_read_ptx_sreg_tid_x())
#define block_x() ((i32)__nvvm_read_ptx_sreg_ctaid_x())
#define block_y() ((i32)__nvvm_read_ptx_sreg_ctaid_y())
#define block_z() ((i32)__nvvm_read_ptx_sreg_ctaid_z())
/// Every thread of the block must reach it.
#define synchronize_block() __syncthreads()
/// Atomic, on an i32 in the device's memory. Each gives the old value.
#define compare_and_swap(address, expected, value) __nvvm_atom_cas_gen_i(address, expected, value)
#define raise_to(address, value) __nvvm_atom_max_gen_i(address, value)
#define bits_of_float(value) __builtin_bit_cast(u32, value)
#define float_of_bits(bits) __builtin_bit_cast(float, (u32)(bits))

#endif

#define GPU_UNROLL _Pragma("unroll")
#define GPU_INFINITY float_of_bits(0x7F800000U)
#define GPU_MIN(a, b) ((b) < (a) ? (b) : (a))
#define GPU_MAX(a, b) ((a) < (b) ? (b) : (a))

/// `FaultRecord` in runtime/gpu/program.h.
typedef struct {
    i32 message;
    i32 unused;
    i64 shown[2];
} Fault;

/// Reports bad data. `message` is 1 + an index into the program's texts.
GPU_FUNCTION void raise_fault(GPU_GLOBAL Fault* fault, i32 message, i64 first, i64 second) {
    if (compare_and_swap(&fault->message, 0, message) == 0) {
        fault->shown[0] = first;
        fault->shown[1] = second;
    }
}
