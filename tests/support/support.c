#include "support.h"

#include <stdio.h>
#include <string.h>

enum {
    EXIT_SKIPPED = 77
};

void test_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void test_refused(const char *file, int line, xcopy_status got, xcopy_status want,
                  const char *words)
{
    const char *message = got == XCOPY_OK ? "" : xcopy_error_message();
    if (got != want || !strstr(message, words))
        test_fail(file, line, "expected %s with \"%s\", got %s with \"%s\"",
                  xcopy_status_name(want), words, xcopy_status_name(got), message);
}

void test_require_gpu(void)
{
    xcopy_context *ctx;
    if (xcopy_open(NULL, &ctx) != XCOPY_OK) {
        fprintf(stderr, "%s\n", xcopy_error_message());
        exit(EXIT_FAILURE);
    }
    const int gpus = xcopy_device_count(ctx);
    xcopy_close(ctx);
    if (gpus > 0)
        return;

    const char *required = getenv("XCOPY_REQUIRE_GPU");
    if (required && strcmp(required, "1") == 0) {
        fprintf(stderr, "FAILED: XCOPY_REQUIRE_GPU is set, and there is no GPU\n");
        exit(EXIT_FAILURE);
    }
    fprintf(stderr, "SKIPPED: there is no GPU\n");
    exit(EXIT_SKIPPED);
}

xcopy_status test_copy(xcopy_context *ctx, void *dst, const void *src, size_t bytes,
                       xcopy_queue *queue)
{
    return xcopy_memcpy3d(ctx,
                          xcopy_memcpy3d_params(.src.ptr = src, .dst.ptr = dst, .width = bytes,
                                                .height = 1, .depth = 1),
                          queue);
}

int test_shell(const char *command, char *output, size_t capacity)
{
    FILE *pipe = popen(command, "r");
    require(pipe);
    output[fread(output, 1, capacity - 1, pipe)] = '\0';
    return pclose(pipe);
}

uint64_t test_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    const uint64_t mixed = (*state ^ *state >> 32) * 0xd6e8feb86659fd93u;
    return mixed ^ mixed >> 32;
}

void test_fill_random(void *ptr, size_t bytes, uint64_t seed)
{
    for (size_t done = 0; done < bytes; done += sizeof seed) {
        const uint64_t word = test_random(&seed);
        memcpy((char *)ptr + done, &word, bytes - done < sizeof word ? bytes - done : sizeof word);
    }
}
