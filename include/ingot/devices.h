/* What a library compiled with `--device cuda` or `opencl` adds to abi.h. It has a guard of its own, so that it may
 * follow the header of any other library. */
#ifndef INGOT_DEVICES_1_H
#define INGOT_DEVICES_1_H

#include "abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { INGOT_PROCESSOR = 0, INGOT_INTEGRATED_GPU = 1, INGOT_DISCRETE_GPU = 2 };

/* The texts are always terminated. */
typedef struct ingot_device_info {
    char id[16];           /* what `ingot_options.device` takes: "cpu", "cuda:1", "opencl:0" */
    char name[128];        /* the driver's */
    char problem[128];     /* why the library cannot run on it; "" if it can */
    ingot_device device;   /* as in a tensor that lies on it */
    uint64_t memory_bytes; /* in all; 0 for "cpu" */
    int64_t kind;          /* an OpenCL device too may be an INGOT_PROCESSOR */
} ingot_device_info;

/* The type of `NAME_devices` and of a shared library's `ingot_devices`. It opens the drivers that the library has code
 * for, fills in at most `capacity` entries, the CPU's first, and returns how many devices there are. */
typedef size_t (*ingot_devices_function)(ingot_device_info* devices, size_t capacity);

/* The setting "stream" of `run_values`, or of `create` for all calls. The call's work on the device comes after what
 * is already in this stream, and before what is put there later. */
typedef struct ingot_stream {
    void* handle; /* a CUstream or cudaStream_t of the device's primary context, or a cl_command_queue */
} ingot_stream;

#ifdef __cplusplus
}
#endif

#endif
