/* Runs the digits model on two threads, from image.bin to probabilities.bin, and prints the instruction set. */
#include "digits.h"

#ifdef _MSC_VER
/* No SDK is at hand, so these come from Windows' own msvcrt.dll. */
typedef struct FILE FILE;
FILE* fopen(const char* path, const char* mode);
size_t fread(void* data, size_t size, size_t count, FILE* file);
size_t fwrite(const void* data, size_t size, size_t count, FILE* file);
int fclose(FILE* file);
int printf(const char* format, ...);
void exit(int status);
int _fltused;
#else
#include <stdio.h>
#endif

static float image[DIGITS_IMAGE_COUNT];
static float probabilities[DIGITS_PROBABILITIES_COUNT];

static int transfer(const char* path, const char* mode, float* data, size_t count) {
    FILE* file = fopen(path, mode);
    if (file == NULL) {
        return 0;
    }
    const size_t done =
        *mode == 'r' ? fread(data, sizeof(float), count, file) : fwrite(data, sizeof(float), count, file);
    return fclose(file) == 0 && done == count;
}

int main(void) {
    static const ingot_options options = {.threads = 2};
    ingot_instance* instance = NULL;
    ingot_error error;
    if (!transfer("image.bin", "rb", image, DIGITS_IMAGE_COUNT)) {
        return 2;
    }
    if (digits_create(&options, &instance, &error) || digits_infer(instance, image, probabilities, &error)) {
        printf("%s\n", error.message);
        return 1;
    }
    printf("%s threads, %s\n", digits_query(instance, "threads"), digits_query(instance, "instruction_set"));
    digits_destroy(instance);
    return transfer("probabilities.bin", "wb", probabilities, DIGITS_PROBABILITIES_COUNT) ? 0 : 2;
}

#ifdef _MSC_VER
void start(void) { exit(main()); }
#endif
