// Stores of the first lanes of a narrowed vector, with counts that the compiler can see, as it can in generated code.
#include "kernels/simd/vector.h"

namespace ingot::INGOT_ISA {
namespace {

/// Stores `Count` clamped lanes, and then each smaller count, into rows of `kLanes` elements.
template <class Narrow, class Wide, int Count = kLanes - 1>
void store_rows(Narrow* rows, const Wide* source) {
    const Vec<Wide> wide = load(AllLanes{}, source);
    const Vec<Wide> clamped = wide > 100 ? splat(Wide{100}) : wide;
    store(FirstLanes{Count}, rows + Count * kLanes, __builtin_convertvector(clamped, Vec<Narrow>));
    if constexpr (Count > 0) {
        store_rows<Narrow, Wide, Count - 1>(rows, source);
    }
}

}  // namespace

extern "C" {
void int8_from_int16(i8* rows, const i16* source) { store_rows(rows, source); }
void int8_from_int32(i8* rows, const i32* source) { store_rows(rows, source); }
void int8_from_int64(i8* rows, const i64* source) { store_rows(rows, source); }
void uint8_from_uint32(u8* rows, const u32* source) { store_rows(rows, source); }
void uint8_from_float32(u8* rows, const float* source) { store_rows(rows, source); }
void int16_from_int32(i16* rows, const i32* source) { store_rows(rows, source); }
void int16_from_int64(i16* rows, const i64* source) { store_rows(rows, source); }
void int32_from_int64(i32* rows, const i64* source) { store_rows(rows, source); }
void float32_from_float64(float* rows, const double* source) { store_rows(rows, source); }
}

}  // namespace ingot::INGOT_ISA
