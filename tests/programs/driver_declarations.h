// Whether a hand-written declaration is passed exactly as the real one is. test_gpu_runtime.py adds the assertions.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

// This function is used in its first form, which older drivers have too.
#undef cuGraphAddKernelNode

#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/opencl_api.h"

/// The type with each integer and enumeration in it replaced by one that has only its size and sign.
template <class T, class = void>
struct Plain {
    using Type = T;
};
template <class T>
struct Plain<T, std::enable_if_t<std::is_integral_v<T> && !std::is_const_v<T>>> {
    using Type = std::integral_constant<int, std::is_signed_v<T> ? -int{sizeof(T)} : int{sizeof(T)}>;
};
template <class T>
struct Plain<T, std::enable_if_t<std::is_enum_v<T> && !std::is_const_v<T>>> : Plain<std::underlying_type_t<T>> {};
template <class T>
struct Plain<const T> {
    using Type = const typename Plain<T>::Type;
};
template <class T>
struct Plain<T*> {
    using Type = typename Plain<T>::Type*;
};
template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
    using Type = typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

std::remove_pointer_t<PFN_cuGraphAddKernelNode_v10000> cuGraphAddKernelNode;  // NOLINT(readability-identifier-naming)
template <>
struct Plain<ingot::gpu::cuda::KernelNode> : Plain<CUDA_KERNEL_NODE_PARAMS_v1> {};
#define SAME_PLACE(ours, theirs) \
    (offsetof(ingot::gpu::cuda::KernelNode, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, theirs))
static_assert(sizeof(ingot::gpu::cuda::KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1) &&
              SAME_PLACE(grid, gridDimX) && SAME_PLACE(block, blockDimX) && SAME_PLACE(shared_bytes, sharedMemBytes) &&
              SAME_PLACE(parameters, kernelParams));

template <class A, class B>
constexpr bool kAlike = std::is_same_v<typename Plain<A>::Type, typename Plain<B>::Type>;

static_assert(!kAlike<int (*)(unsigned*), int (*)(size_t*)> && !kAlike<int (*)(CUevent), int (*)(CUstream)>);

// cuda.h renames a function whose meaning has changed, so a name must be the one that it ends up as.
#define TEXT_OF(name) #name
#define CHECK_CUDA(name, ...)                                                              \
    static_assert(kAlike<decltype(ingot::gpu::cuda::Functions::name), decltype(&(name))>); \
    static_assert(std::string_view(#name) == TEXT_OF(name));
#define CHECK_OPENCL(result, name, ...) \
    static_assert(kAlike<decltype(ingot::gpu::opencl::Functions::name), decltype(&(name))>);
INGOT_CUDA_FUNCTIONS(CHECK_CUDA)
INGOT_OPENCL_FUNCTIONS(CHECK_OPENCL)
