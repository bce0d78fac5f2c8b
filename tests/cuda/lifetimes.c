/* xcopy beside things that end before it does: CUDA contexts, a parent process, the driver. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

/* A call with no queue reports through the status word of a queue that the context keeps. */
static void skip_an_entry_with_no_queue(xcopy_context *ctx, xcopy_buffer *memory)
{
    void *index = xcopy_buffer_ptr(memory);
    const xcopy_buffer_array from = {.buffer = memory, .offset = 8, .element_size = 8, .count = 1},
                             to = {.buffer = memory, .offset = 16, .element_size = 8, .count = 1};
    assert_ok(test_copy(ctx, index, &(int32_t){7}, sizeof(int32_t), NULL));
    assert_refused(
        xcopy_dma(ctx, xcopy_dma_params(.src = from, .dst = to, .count = 1, .src_index.ptr = index),
                  NULL),
        XCOPY_ERR_RANGE, "skipped");
}

/* Uses scratch, a status word, helper streams, an array and a deferred release. */
static void work_in_current_context(xcopy_context *ctx)
{
    static uint8_t pageable[MIB];
    xcopy_queue *staged = rig_queue(ctx, 0, "staged"), *routed = rig_queue(ctx, 0, NULL);
    xcopy_buffer *image = rig_buffer(ctx, XCOPY_KIND_DEVICE, 0, MIB),
                 *tile = rig_buffer(ctx, XCOPY_KIND_DEVICE, 0, 256);
    xcopy_array *array;
    assert_ok(xcopy_array_create(ctx, xcopy_array_params(.width = 8, .height = 8), &array));
    skip_an_entry_with_no_queue(ctx, tile);
    test_fill_random(pageable, MIB, 3);
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(image), pageable, MIB, staged));
    rig_expect(xcopy_buffer_ptr(image), MIB, 3);

    static int32_t origins[2 * 256];
    for (size_t i = 0; i < 256; i++)
        origins[2 * i] = (int32_t)i - 1;
    const xcopy_image plane = {{{.buffer = image, .width = 1024, .height = 1024, .pixel_size = 1}}};
    assert_ok(xcopy_gather(ctx,
                           xcopy_tiles_params(.images = &plane, .tiles = {{.buffer = tile}},
                                              .tile_width = 1, .tile_height = 1, .count = 256,
                                              .origins.ptr = origins),
                           routed));
    assert_ok(xcopy_queue_wait(routed));
    rig_expect((uint8_t *)xcopy_buffer_ptr(tile) + 1, 255, 3);

    static atomic_bool open;
    open = false;
    rig_stall(xcopy_queue_stream(routed), &open);
    assert_ok(xcopy_buffer_release(image, routed));
    assert_ok(xcopy_buffer_release(tile, routed));
    assert_ok(xcopy_array_release(array, routed));
    open = true;
    CU(StreamSynchronize, xcopy_queue_stream(routed));
    xcopy_queue_release(staged);
    xcopy_queue_release(routed);
}

static void cuda_contexts_may_come_and_go(void **state)
{
    (void)state;
    xcopy_context *ctx = rig_context();
    for (int round = 0; round < 3; round++) {
        CUcontext own = NULL;
        CU(CtxCreate, &own, 0, 0);
        work_in_current_context(ctx);
        assert_ptr_equal(rig_current(), own);
        CU(CtxDestroy, own);
    }
    xcopy_close(ctx);
}

/* Takes the addresses that were just freed for good, so that a stale pointer faults. */
static void occupy_freed_addresses(void)
{
    for (size_t bytes = 64 * MIB; bytes >= 4096; bytes /= 4)
        for (int i = 0; i < 64; i++)
            require(mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void the_device_may_be_reset(void **state)
{
    xcopy_context *ctx = rig_context();
    rig_close(state);
    for (int round = 0; round < 2; round++) {
        CU(DevicePrimaryCtxRetain, &rig.primary, 0);
        CU(CtxSetCurrent, rig.primary);
        work_in_current_context(ctx);
        CU(CtxSetCurrent, NULL);
        CU(DevicePrimaryCtxReset, 0);
        occupy_freed_addresses();
    }
    xcopy_close(ctx);
    rig_open(state);
}

static void a_queue_that_outlives_its_cuda_context_says_so(void **state)
{
    (void)state;
    CUcontext own = NULL;
    CU(CtxCreate, &own, 0, 0);
    xcopy_queue *queue = rig_queue(rig.ctx, 0, NULL);
    CU(CtxDestroy, own);
    assert_refused(xcopy_queue_wait(queue), XCOPY_ERR_INVALID, "destroyed");
    xcopy_queue_release(queue);
}

static void another_streams_capture_is_left_intact(void **state)
{
    (void)state;
    xcopy_context *ctx = rig_context();
    CUgraph graph = NULL;
    xcopy_event *event;
    CU(StreamBeginCapture, rig.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    xcopy_queue *queue = rig_queue(ctx, 0, "staged");
    xcopy_buffer *buffer = rig_buffer(ctx, XCOPY_KIND_DEVICE, 0, 64);
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(buffer), (char[64]){0}, 64, queue));
    assert_ok(xcopy_event_record(queue, &event));
    assert_in_range(xcopy_event_poll(event), XCOPY_OK, XCOPY_NOT_READY);
    assert_ok(xcopy_event_wait(event));
    CU(StreamEndCapture, rig.stream, &graph);

    CU(GraphDestroy, graph);
    xcopy_event_release(event);
    assert_ok(xcopy_buffer_release(buffer, NULL));
    xcopy_queue_release(queue);
    xcopy_close(ctx);
}

static void a_release_that_a_capture_refuses_can_be_repeated(void **state)
{
    (void)state;
    CUgraph graph = NULL;
    xcopy_buffer *buffer = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, 64);
    CU(StreamBeginCapture, rig.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_int_equal(xcopy_buffer_release(buffer, rig.queue), XCOPY_ERR_CAPTURE);
    assert_int_equal(xcopy_buffer_release(buffer, NULL), XCOPY_ERR_CAPTURE);
    /* Like any wait for the whole GPU, the second has spoilt the capture. */
    assert_int_not_equal(xc_cu.StreamEndCapture(rig.stream, &graph), CUDA_SUCCESS);

    assert_ok(test_copy(rig.ctx, xcopy_buffer_ptr(buffer), (char[64]){0}, 64, rig.queue));
    assert_ok(xcopy_buffer_release(buffer, NULL));
}

/* Each bit of the result is one thing that went wrong. */
static int carry_on_in_child(void *device)
{
    char from[64] = "host", to[64] = "";
    xcopy_buffer *buffer;
    int wrong = test_copy(rig.ctx, to, from, 64, NULL) != XCOPY_OK || strcmp(to, "host") != 0;
    wrong |= (test_copy(rig.ctx, to, device, 64, NULL) != XCOPY_ERR_FORKED) << 1;
    wrong |= (xcopy_queue_wait(rig.queue) != XCOPY_ERR_FORKED) << 2;
    wrong |=
        (xcopy_buffer_create(rig.ctx, xcopy_buffer_params(.bytes = 1, .kind = XCOPY_KIND_PINNED),
                             &buffer) != XCOPY_ERR_FORKED)
        << 3;
    return wrong | rig_close(NULL);
}

static void a_child_gets_errors_for_the_gpu_and_keeps_the_host(void **state)
{
    (void)state;
    xcopy_buffer *buffer = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, 64);
    assert_int_equal(rig_in_child(carry_on_in_child, xcopy_buffer_ptr(buffer)), 0);
    assert_ok(xcopy_buffer_release(buffer, NULL));
}

static const xcopy_region corner = {.width = 1, .height = 1};

static xcopy_status commit_on_host(xcopy_queue *queue)
{
    xcopy_array *array = NULL;
    xcopy_pool *pool = NULL;
    xcopy_status status =
        xcopy_array_create(rig.ctx,
                           xcopy_array_params(.width = 8, .height = 8, .device = XCOPY_HOST,
                                              .flags = XCOPY_ARRAY_SPARSE),
                           &array);
    if (!status)
        status = xcopy_pool_create(
            rig.ctx, xcopy_pool_params(.device = XCOPY_HOST, .flags = XCOPY_POOL_GROWING), &pool);
    if (!status)
        status = xcopy_array_commit(array, &corner, pool, queue);
    xcopy_array_release(array, NULL);
    xcopy_pool_release(pool, NULL);
    return status;
}

static void *commit_in_thread(void *queue)
{
    return commit_on_host(queue) ? queue : NULL;
}

static int commit_in_child(void *unused)
{
    (void)unused;
    alarm(5);
    return commit_on_host(NULL) != XCOPY_OK;
}

static void a_child_does_not_wait_for_its_parents_threads(void **state)
{
    (void)state;
    static atomic_bool open;
    pthread_t thread;
    void *failed;
    xcopy_queue *queue = rig_queue(rig.ctx, 0, NULL);
    rig_stall(xcopy_queue_stream(queue), &open);
    require(pthread_create(&thread, NULL, commit_in_thread, queue) == 0);
    usleep(200000); /* the thread is now inside its commit, waiting for the queue */
    const int status = rig_in_child(commit_in_child, NULL);
    open = true;
    require(pthread_join(thread, &failed) == 0 && !failed);
    xcopy_queue_release(queue);
    assert_int_equal(status, 0);
}

static struct {
    xcopy_context *ctx;
    xcopy_queue *queue;
    xcopy_buffer *buffer;
    xcopy_array *array;
} late;

static void release_late(void)
{
    if (!late.ctx)
        return;
    if (rig.fake)
        rig.fake->shut_down();
    assert_ok(xcopy_buffer_release(late.buffer, late.queue));
    assert_ok(xcopy_array_release(late.array, NULL));
    xcopy_queue_release(late.queue);
    xcopy_close(late.ctx);
}

/* A failure in release_late() ends the process with a failure. */
static void objects_may_be_released_after_the_driver_has_shut_down(void **state)
{
    (void)state;
    late.ctx = rig_context();
    work_in_current_context(late.ctx);
    late.queue = rig_queue(late.ctx, 0, NULL);
    late.buffer = rig_buffer(late.ctx, XCOPY_KIND_PINNED, 0, 64);
    assert_ok(xcopy_array_create(late.ctx, xcopy_array_params(.width = 8), &late.array));
}

int main(void)
{
    /* Registered before the driver's own handler, so that it runs after it. */
    atexit(release_late);
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_contexts_may_come_and_go),
        cmocka_unit_test(the_device_may_be_reset),
        cmocka_unit_test(a_queue_that_outlives_its_cuda_context_says_so),
        cmocka_unit_test(another_streams_capture_is_left_intact),
        cmocka_unit_test(a_release_that_a_capture_refuses_can_be_repeated),
        cmocka_unit_test(a_child_gets_errors_for_the_gpu_and_keeps_the_host),
        cmocka_unit_test(a_child_does_not_wait_for_its_parents_threads),
        cmocka_unit_test(objects_may_be_released_after_the_driver_has_shut_down),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
