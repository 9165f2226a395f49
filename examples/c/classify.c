/* Classifies a picture of a digit.
 *
 *     ingot compile examples/digits/digits.onnx -o digits.so
 *     cc examples/c/classify.c -I. digits.so -Wl,-rpath,. -o classify
 *     ./classify examples/digits/seven.pgm
 */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

/* Reads a plain PGM file of 8x8 pixels whose white is 255. Returns how many it found. */
static int read_picture(const char* path, float* pixels) {
    FILE* file = fopen(path, "r");
    if (file == NULL) {
        return 0;
    }
    char word[16];
    int count = 0;
    if (fscanf(file, "P2 8 8 %15s", word) == 1) {
        while (count < DIGITS_IMAGE_COUNT && fscanf(file, "%15s", word) == 1) {
            pixels[count++] = strtof(word, NULL) / 255;
        }
    }
    fclose(file);
    return count;
}

int main(int argc, char** argv) {
    float image[DIGITS_IMAGE_COUNT];
    float probabilities[DIGITS_PROBABILITIES_COUNT];
    if (argc != 2 || read_picture(argv[1], image) != DIGITS_IMAGE_COUNT) {
        fprintf(stderr, "usage: classify PICTURE.pgm, a plain PGM file of 8x8 pixels\n");
        return 2;
    }

    ingot_instance* instance = NULL;
    ingot_error error;
    const int failed = digits_create(NULL, &instance, &error) || digits_infer(instance, image, probabilities, &error);
    digits_destroy(instance);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    int best = 0;
    for (int digit = 1; digit < DIGITS_PROBABILITIES_COUNT; ++digit) {
        best = probabilities[digit] > probabilities[best] ? digit : best;
    }
    printf("This is a %d, with probability %f\n", best, probabilities[best]);
    return 0;
}
