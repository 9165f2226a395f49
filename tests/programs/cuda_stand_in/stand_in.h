/* What a test can ask of the stand-in for NVIDIA's driver, besides the functions of cuda.h. */
#ifndef STAND_IN_H
#define STAND_IN_H

#ifdef __cplusplus
extern "C" {
#endif

/* How often a function has been called, or one of "kernels on N", "bytes uploaded", "bytes downloaded", "bytes
 * allocated" (now), "objects" (alive now, of all kinds), "failures" (injected) and "work" (waiting in streams). */
long long stand_in_count(const char* what);

/* Changes "devices" (how many of the three there are), "free bytes on N", "ptx version" (70 for 7.0) or "other threads"
 * (1 if the host may have some that use CUDA). */
void stand_in_set(const char* what, long long value);

/* Makes the `nth` call from now of that function, or of any if it is "", return `error`. Releasing never fails. */
void stand_in_fail(const char* function, int nth, int error);

#ifdef __cplusplus
}
#endif

#endif
