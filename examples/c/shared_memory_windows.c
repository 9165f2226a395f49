/* Two Windows processes and a named file mapping: the parent puts a picture there, and the child runs the model on it
 * where it lies, with the output going to the same mapping.
 *
 *     ingot compile examples/digits/digits.onnx -o digits.dll
 *     x86_64-w64-mingw32-gcc examples/c/shared_memory_windows.c -I. digits.lib -o shared_memory.exe
 */
#include <stdio.h>
#include <windows.h>

#include "digits.h"

typedef struct Exchange {
    float image[DIGITS_IMAGE_COUNT];
    float probabilities[DIGITS_PROBABILITIES_COUNT];
} Exchange;

static const char kSeven[] =
    "  ####  "
    "     #  "
    "     #  "
    "  ##### "
    "  ####  "
    "    #   "
    "   #    "
    "   #    ";

static int fail(const char* what) {
    fprintf(stderr, "%s\n", what);
    return 1;
}

static Exchange* map(HANDLE mapping) {
    return mapping != NULL ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, sizeof(Exchange)) : NULL;
}

static int child(const char* name) {
    Exchange* exchange = map(OpenFileMappingA(FILE_MAP_WRITE, FALSE, name));
    if (exchange == NULL) {
        return fail("cannot open the mapping");
    }
    ingot_instance* instance = NULL;
    ingot_error error;
    const int failed = digits_create(NULL, &instance, &error) ||
                       digits_infer(instance, exchange->image, exchange->probabilities, &error);
    digits_destroy(instance);
    return failed ? fail(error.message) : 0;
}

/* Runs this program again, with one argument. */
static BOOL run_child(const char* argument) {
    char program[MAX_PATH];
    char command[128];
    STARTUPINFOA startup = {.cb = sizeof(startup)};
    PROCESS_INFORMATION process;
    DWORD status = 1;
    snprintf(command, sizeof(command), "child %s", argument);
    return GetModuleFileNameA(NULL, program, sizeof(program)) &&
           CreateProcessA(program, command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process) &&
           WaitForSingleObject(process.hProcess, INFINITE) == WAIT_OBJECT_0 &&
           GetExitCodeProcess(process.hProcess, &status) && status == 0;
}

static int parent(void) {
    char name[64];
    snprintf(name, sizeof(name), "Local\\digits-%lu", GetCurrentProcessId());
    Exchange* exchange = map(CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof(Exchange), name));
    if (exchange == NULL) {
        return fail("cannot create the mapping");
    }
    for (int pixel = 0; pixel < DIGITS_IMAGE_COUNT; ++pixel) {
        exchange->image[pixel] = kSeven[pixel] == '#' ? 1 : 0;
    }
    if (!run_child(name)) {
        return fail("the child failed");
    }
    int best = 0;
    for (int digit = 1; digit < DIGITS_PROBABILITIES_COUNT; ++digit) {
        best = exchange->probabilities[digit] > exchange->probabilities[best] ? digit : best;
    }
    printf("This is a %d, with probability %f\n", best, exchange->probabilities[best]);
    return 0;
}

int main(int argc, char** argv) { return argc > 1 ? child(argv[1]) : parent(); }
