/* Links the libraries `one` and `two`, whose weights differ by a factor of two. Needs no C runtime. */
#include "one.h"
#include "two.h"

enum { kCount = 512 * 64 };

static float x[kCount], first[kCount], second[kCount], third[kCount];

int main(void) {
    const ingot_options options = {2, 0, 0, 0};
    ingot_instance* one;
    ingot_instance* two;
    for (int index = 0; index < kCount; index += 64) {
        x[index + 1] = 3;
    }
    if (one_create(&options, &one, 0) || two_create(&options, &two, 0) || one_infer(one, x, first, third, 0) ||
        two_infer(two, x, second, third, 0)) {
        return 1;
    }
    one_destroy(one);
    two_destroy(two);
    for (int index = 0; index < kCount; ++index) {
        if (first[index] != (float)(3 * ((1 + 2 * (index % 64)) % 5 - 2)) || second[index] != 2 * first[index]) {
            return 2;
        }
    }
    return 0;
}

#ifdef WITHOUT_RUNTIME
__declspec(dllimport) void ExitProcess(unsigned status);
void start(void) { ExitProcess(main()); }
#endif
