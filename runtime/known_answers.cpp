// Compiled for AVX-512, apart from the rest of the runtime.
#include "runtime/known_answers.h"

#include "kernels/byte_products.h"
#include "kernels/scalar.h"
#include "kernels/vector.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kTail = kLanes - 3;
constexpr float kUntouched = -7;

/// 0, 1, 2 and so on, hidden from the optimizer so that the processor has to do the work.
Floats counting() {
    float numbers[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
        numbers[lane] = static_cast<float>(lane);
    }
    __asm__ volatile("" : : "r"(numbers) : "memory");
    return load(AllLanes{}, numbers);
}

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

template <ByteProduct How>
bool multiplies_bytes() {
    // The pixels are 255, 255, 255 and the lane's number; the weights 1, 2, -3 and -4.
    const Ints lanes = convert<i32>(counting());
    const Ints sums = add_products<How>(splat(7), lanes << 24 | 0xFFFFFF, splat(static_cast<i32>(0xFCFD0201U)));
    return fold_lanes(sums == 7 - 4 * lanes, [](Ints a, Ints b) { return a & b; }) != 0;
}

}  // namespace

bool gives_known_answers() {
    return computes_on_a_tail() && computes_exponentials() && multiplies_bytes<ByteProduct::kPairs>() &&
           multiplies_bytes<ByteProduct::kHalves>();
}

bool dot_product_gives_known_answers() { return multiplies_bytes<ByteProduct::kDot>(); }

}  // namespace ingot::INGOT_ISA
