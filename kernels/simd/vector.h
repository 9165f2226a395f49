// Vectors of the instruction set's own width, and how they meet memory.
//
// A vector of bools is a `Vec<i32>` of 0 and -1, which is what comparing vectors gives.
#pragma once

#include "contract/base.h"

namespace ingot::INGOT_ISA {

constexpr int kLanes = INGOT_LANES;

template <class T>
struct VectorOf {
    typedef T Type __attribute__((vector_size(sizeof(T) * kLanes)));  // NOLINT(modernize-use-using): GCC needs it
};
template <>
struct VectorOf<bool> : VectorOf<i32> {};

template <class T>
using Vec = VectorOf<T>::Type;
using Floats = Vec<float>;

template <class V>
concept Vector = requires(V vector) { vector[0]; };

template <class T>
T element_of(T value);
template <Vector V>
auto element_of(V vector) -> decltype(element_of(vector[0]));

/// The type of one lane, or a scalar's own type.
template <class V>
using Element = decltype(element_of(V{}));

template <class T, class V>
struct Rebind {
    using Type = T;
};
template <class T, Vector V>
struct Rebind<T, V> : VectorOf<T> {};

/// `T`, as a vector if `V` is one.
template <class T, class V>
using Like = Rebind<T, V>::Type;

template <class T>
INGOT_INLINE Vec<T> splat(T value) {
    if constexpr (kSame<T, bool>) {
        return Vec<i32>{} - static_cast<i32>(value);
    } else {
        return value - Vec<T>{};  // subtracting keeps the sign of zero
    }
}

/// `value` as a scalar or a vector, whichever `V` is.
template <class V>
INGOT_INLINE V filled(Element<V> value) {
    return value - V{};
}

/// `a * b + c` in an innermost loop, rounded once where the instruction set can.
INGOT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#ifdef INGOT_RELAXED_SIMD
    // f32x4.relaxed_madd. Told of that extension, Clang would also relax comparisons, whose NaNs must be kept.
    __asm__("local.get %1\nlocal.get %2\nlocal.get %3\n.byte 0xFD, 0x85, 0x02\nlocal.set %0"
            : "=r"(c)
            : "r"(a), "r"(b), "r"(c));
    return c;
#else
    return a * b + c;
#endif
}

/// Which lanes an access touches. Code that takes `auto lanes` serves both the body of a row and its tail.
struct AllLanes {
    static constexpr int count = kLanes;
};
struct FirstLanes {
    int count;
};

INGOT_INLINE Vec<i32> lane_numbers() {
    Vec<i32> numbers{};
    for (int lane = 0; lane < kLanes; ++lane) {
        numbers[lane] = lane;
    }
    return numbers;
}

INGOT_INLINE Vec<bool> mask_of(FirstLanes lanes) { return lane_numbers() < lanes.count; }

template <class T>
INGOT_INLINE Vec<T> load(AllLanes /*lanes*/, const T* address) {
    Vec<T> vector;
    __builtin_memcpy(&vector, address, sizeof(vector));
    return vector;
}

template <class T>
INGOT_INLINE void store(AllLanes /*lanes*/, T* address, Vec<T> vector) {
    __builtin_memcpy(address, &vector, sizeof(vector));
}

#if __has_builtin(__builtin_masked_load)
template <class T>
using Masked = T __attribute__((ext_vector_type(kLanes)));
#endif

/// The other lanes are zero, and their memory is not touched.
template <class T>
INGOT_INLINE Vec<T> load(FirstLanes lanes, const T* address) {
    Vec<T> vector{};
#if __has_builtin(__builtin_masked_load)
    const auto mask = __builtin_convertvector(mask_of(lanes), Masked<bool>);
    vector = bit_cast<Vec<T>>(__builtin_masked_load(mask, address, Masked<T>{}));
#else
    for (int lane = 0; lane < lanes.count; ++lane) {
        vector[lane] = address[lane];
    }
#endif
    return vector;
}

template <class T>
INGOT_INLINE void store(FirstLanes lanes, T* address, Vec<T> vector) {
#if __has_builtin(__builtin_masked_store)
    // For AVX-512, Clang 22 merges the narrowing of integers into the store. If it then finds a mask of one lane, it
    // stores that lane at its old width, over its neighbours.
    if (sizeof(T) < sizeof(i64) && !kSame<T, float> && lanes.count == 1) {
        address[0] = vector[0];
        return;
    }
    __builtin_masked_store(__builtin_convertvector(mask_of(lanes), Masked<bool>), bit_cast<Masked<T>>(vector), address);
#else
    for (int lane = 0; lane < lanes.count; ++lane) {
        address[lane] = vector[lane];
    }
#endif
}

template <class Lanes>
INGOT_INLINE Vec<bool> load_bools(Lanes lanes, const bool* address) {
    return __builtin_convertvector(load(lanes, reinterpret_cast<const u8*>(address)), Vec<i32>) != 0;
}
INGOT_INLINE Vec<bool> load(AllLanes lanes, const bool* address) { return load_bools(lanes, address); }
INGOT_INLINE Vec<bool> load(FirstLanes lanes, const bool* address) { return load_bools(lanes, address); }

INGOT_INLINE void store(AllLanes lanes, bool* address, Vec<bool> mask) {
    store(lanes, reinterpret_cast<u8*>(address), __builtin_convertvector(-mask, Vec<u8>));
}
INGOT_INLINE void store(FirstLanes lanes, bool* address, Vec<bool> mask) {
    store(lanes, reinterpret_cast<u8*>(address), __builtin_convertvector(-mask, Vec<u8>));
}

/// Every second element. The second load starts early, so as not to pass the last of them.
template <class T, int... Lane>
INGOT_INLINE Vec<T> load_alternate(const T* address) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return load_alternate<T, Lane..., sizeof...(Lane)>(address);
    } else {
        return __builtin_shufflevector(load(AllLanes{}, address), load(AllLanes{}, address + kLanes - 1),
                                       (2 * Lane + (2 * Lane < kLanes ? 0 : 1))...);
    }
}

/// Lanes that lie `stride` elements apart. A stride that is known only at run time is most often 1 or 0.
template <class Lanes, class T>
INGOT_INLINE Vec<T> load(Lanes lanes, const T* address, i64 stride) {
    if (stride == 1) {
        return load(lanes, address);
    }
    if (stride == 0) {
        return splat(*address);
    }
    if (kSame<Lanes, AllLanes> && __builtin_constant_p(stride) && stride == 2) {
        return load_alternate(address);
    }
    Vec<T> vector{};
    for (int lane = 0; lane < lanes.count; ++lane) {
        vector[lane] = kSame<T, bool> ? -address[lane * stride] : address[lane * stride];
    }
    return vector;
}

/// Calls `body(lanes, position)` for each vector's worth of `[first, last)`.
template <class Body>
INGOT_INLINE void for_each_vector(i64 first, i64 last, Body body) {
    for (; first + kLanes <= last; first += kLanes) {
        body(AllLanes{}, first);
    }
    if (first < last) {
        body(FirstLanes{static_cast<int>(last - first)}, first);
    }
}

template <int Number>
struct UnrolledStep {
    constexpr operator int() const { return Number; }  // NOLINT(google-explicit-constructor): it stands for its number
};

/// Calls `body` with each step below `Count`, in code that has no loop.
template <int Count, class Body>
INGOT_INLINE void unrolled(Body body) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(body);
        body(UnrolledStep<Count - 1>{});
    }
}

/// Each lane swaps with the one that far across, which is a power of two. The vector may have any number of them.
template <int Distance, int... Lane, Vector V>
INGOT_INLINE V swap_lanes(V vector) {
    constexpr int kCount = sizeof(V) / sizeof(Element<V>);
    if constexpr (sizeof...(Lane) < kCount) {
        return swap_lanes<Distance, Lane..., sizeof...(Lane)>(vector);
    } else {
        return __builtin_shufflevector(vector, vector, (Lane ^ Distance) % kCount...);
    }
}

/// Combines all lanes pairwise. A shuffle that left the upper lanes in place would do, but for AVX-512 Clang 22 turns
/// some of those into a broadcast of the wrong lanes.
template <Vector V, class Combine, int Distance = sizeof(V) / sizeof(Element<V>) / 2>
INGOT_INLINE Element<V> fold_lanes(V vector, Combine combine) {
    if constexpr (Distance == 0) {
        return vector[0];
    } else {
        return fold_lanes<V, Combine, Distance / 2>(combine(vector, swap_lanes<Distance>(vector)), combine);
    }
}

/// Whether a comparison of vectors holds in some lane.
template <Vector Mask>
INGOT_INLINE bool any_lane(Mask mask) {
#if __has_builtin(__builtin_reduce_or)
    return __builtin_reduce_or(mask) != 0;
#else
    return fold_lanes(mask, [](auto a, auto b) { return a | b; }) != 0;
#endif
}

INGOT_INLINE float sum_of_lanes(Floats vector) {
    return fold_lanes(vector, [](auto a, auto b) { return a + b; });
}

}  // namespace ingot::INGOT_ISA
