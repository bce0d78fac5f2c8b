/* The cpu backend on requests that it shares out between threads. */
#include <stdio.h>

#include "cpu/trials.h"

static void run_trials(const char *options, uint64_t bytes, int rounds)
{
    char text[256];
    snprintf(text, sizeof text, "[backend cpu]\npath = libxcopy-cpu.so\n%s", options);
    trial t = {.bytes = bytes, .seed = bytes};
    assert_ok(xcopy_open(xcopy_open_params(.config_text = text), &t.ctx));
    assert_ok(xcopy_queue_create(t.ctx, xcopy_queue_params(.device = XCOPY_HOST, .force = "cpu"),
                                 &t.queue));
    for (int round = 0; round < rounds; round++)
        trial_all(&t);
    xcopy_queue_release(t.queue);
    xcopy_close(t.ctx);
}

static void several_threads(void **state)
{
    (void)state;
    run_trials("threads = 5", 2 << 20, 12);
}

static void past_the_caches(void **state)
{
    (void)state;
    run_trials("threads = 3\nstream_from = 1M", 5 << 20, 4);
}

static void streaming_with_each_instruction_set(void **state)
{
    (void)state;
    run_trials("threads = 1\nstream_from = 1\nsimd = portable", 200 << 10, 20);
    run_trials("threads = 1\nstream_from = 1\nsimd = avx2", 201 << 10, 20);
    run_trials("threads = 1\nstream_from = 1\nsimd = avx512", 202 << 10, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_threads),
        cmocka_unit_test(past_the_caches),
        cmocka_unit_test(streaming_with_each_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
