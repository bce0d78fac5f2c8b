#include "rig.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct rig rig;

xcopy_context *rig_context(void)
{
    xcopy_context *ctx;
    assert_ok(xcopy_open(NULL, &ctx));
    return ctx;
}

xcopy_queue *rig_queue(xcopy_context *ctx, int device, const char *force)
{
    xcopy_queue *queue;
    assert_ok(
        xcopy_queue_create(ctx, xcopy_queue_params(.device = device, .force = force), &queue));
    return queue;
}

xcopy_buffer *rig_buffer(xcopy_context *ctx, xcopy_kind kind, int device, uint64_t bytes)
{
    xcopy_buffer *buffer;
    assert_ok(xcopy_buffer_create(
        ctx, xcopy_buffer_params(.bytes = bytes, .kind = kind, .device = device), &buffer));
    return buffer;
}

CUcontext rig_current(void)
{
    CUcontext current = NULL;
    CU(CtxGetCurrent, &current);
    return current;
}

int rig_open(void **state)
{
    (void)state;
    assert_ok(xc_driver_load(xcopy_error_set));
    CU(Init, 0);
    CU(DevicePrimaryCtxRetain, &rig.primary, 0);
    CU(CtxSetCurrent, rig.primary);
    rig.fake = fake_driver();
    rig.ctx = rig_context();
    rig.queue = rig_queue(rig.ctx, 0, "cuda-ce");
    rig.stream = xcopy_queue_stream(rig.queue);
    return 0;
}

int rig_close(void **state)
{
    (void)state;
    xcopy_queue_release(rig.queue);
    xcopy_close(rig.ctx);
    return 0;
}

void rig_move(void *dst, const void *src, size_t bytes)
{
    CU(MemcpyAsync, (CUdeviceptr)dst, (CUdeviceptr)src, bytes, CU_STREAM_PER_THREAD);
    CU(StreamSynchronize, CU_STREAM_PER_THREAD);
}

void rig_fill(void *ptr, size_t bytes, uint64_t seed)
{
    void *values = test_malloc(bytes);
    test_fill_random(values, bytes, seed);
    rig_move(ptr, values, bytes);
    test_free(values);
}

void rig_expect(const void *ptr, size_t bytes, uint64_t seed)
{
    uint8_t *wanted = test_malloc(2 * bytes), *seen = wanted + bytes;
    test_fill_random(wanted, bytes, seed);
    rig_move(seen, ptr, bytes);
    assert_memory_equal(seen, wanted, bytes);
    test_free(wanted);
}

static void await(void *open)
{
    for (int waited = 0; waited < 10000 && !*(atomic_bool *)open; waited++)
        usleep(1000);
}

void rig_stall(CUstream stream, atomic_bool *open)
{
    CU(LaunchHostFunc, stream, await, open);
}

int rig_in_child(int (*fn)(void *arg), void *arg)
{
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        /* cmocka would catch a crash, and go on with the other tests in this process too. */
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(30);
        _exit(fn(arg));
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child);
    return status;
}
