/* What libFuzzer calls, and how a target tells it that a promise was broken. */
#ifndef XCOPY_TESTS_FUZZ_H
#define XCOPY_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xcopy/xcopy.h>

/* Backends must be loaded in the first, since libFuzzer does not see code that comes later. */
XCOPY_API int LLVMFuzzerInitialize(int *argc, char ***argv);
XCOPY_API int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define promise(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

static inline _Noreturn void broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false; the last error: %s\n", file, line, condition,
            xcopy_error_message());
    abort();
}

#endif
