// Compiled for AVX-512, apart from the rest of the runtime.
#include "runtime/arch/known_answers.h"
#include "runtime/arch/known_products.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kTail = kLanes - 3;
constexpr float kUntouched = -7;

bool computes_on_a_tail() {
    float numbers[kLanes];
    float results[kLanes];
    int count = kTail;
    store(AllLanes{}, numbers, counting());
    store(AllLanes{}, results, splat(kUntouched));
    __asm__ volatile("" : "+r"(count) : "r"(numbers), "r"(results) : "memory");
    const Floats tail = load(FirstLanes{count}, numbers);
    store(FirstLanes{count}, results, tail * tail + 1.0F);
    bool right = fold_lanes(tail, [](Floats a, Floats b) { return a + b; }) == kTail * (kTail - 1) / 2.0F;
    for (int lane = 0; lane < kLanes; ++lane) {
        right = right && results[lane] == (lane < kTail ? static_cast<float>(lane * lane + 1) : kUntouched);
    }
    return right;
}

bool computes_exponentials() {
    static const volatile double kEuler = 2.718281828459045;  // stays whole in the file, where a test alters it
    const Floats powers = exp(counting());
    bool right = true;
    double wanted = 1;
    for (int lane = 0; lane < kLanes; ++lane, wanted *= kEuler) {
        right = right && powers[lane] > wanted * 0.99999 && powers[lane] < wanted * 1.00001;
    }
    return right;
}

}  // namespace

bool gives_known_answers() {
    return computes_on_a_tail() && computes_exponentials() && multiplies_bytes<ByteProduct::kPairs>() &&
           multiplies_bytes<ByteProduct::kHalves>() && multiplies_shorts<false>();
}

bool dot_product_gives_known_answers() { return multiplies_bytes<ByteProduct::kDot>() && multiplies_shorts<true>(); }

bool bfloats_give_known_answers() { return multiplies_bfloats(); }

bool matrix_unit_gives_known_answers() { return multiplies_matrices(); }

}  // namespace ingot::INGOT_ISA
