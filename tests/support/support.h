/* What every test program shares: cmocka, assertions on statuses, and the rule for GPU tests. */
#ifndef XCOPY_TESTS_SUPPORT_H
#define XCOPY_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <xcopy/xcopy.h>

/* Fails the test. Unlike cmocka's own failures, the static analyser knows that it never returns. */
_Noreturn void test_fail(const char *file, int line, const char *format, ...) XCOPY_PRINTF(3, 4);

#define require(condition)                                                                         \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s is false", #condition))

#define assert_ok(call)                                                                            \
    ((call) == XCOPY_OK ? (void)0                                                                  \
                        : test_fail(__FILE__, __LINE__, "%s: %s", #call, xcopy_error_message()))

/* The call returns `status`, and its message contains `words`. */
#define assert_refused(call, status, words) test_refused(__FILE__, __LINE__, call, status, words)
void test_refused(const char *file, int line, xcopy_status got, xcopy_status want,
                  const char *words);

/* Call first in main(). Without a GPU, exits as skipped, or as failed under XCOPY_REQUIRE_GPU=1. */
void test_require_gpu(void);

/* A flat copy by xcopy_memcpy3d(). */
xcopy_status test_copy(xcopy_context *ctx, void *dst, const void *src, size_t bytes,
                       xcopy_queue *queue);

/* Runs a shell command and returns its wait status. `output` gets as much of stdout as fits. */
int test_shell(const char *command, char *output, size_t capacity);

/* The next value of a seeded sequence. */
uint64_t test_random(uint64_t *state);
void test_fill_random(void *ptr, size_t bytes, uint64_t seed);

#endif
