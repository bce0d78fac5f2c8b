/* Narrow rows on their way to pinned memory, which the CPU unpacks in the queue's order. */
#include "rig.h"

enum {
    WIDTH = 3,
    PITCH = 7,
    ROWS = 300000,
    GUARD = 0xA5,
};

static struct {
    xcopy_buffer *device, *pinned, *copy;
    xcopy_memcpy3d_params rows;
} it;

static int memory_open(void **state)
{
    (void)state;
    it.device = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, (uint64_t)ROWS * WIDTH);
    it.pinned = rig_buffer(rig.ctx, XCOPY_KIND_PINNED, 0, (uint64_t)ROWS * PITCH);
    it.copy = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, (uint64_t)ROWS * PITCH);
    it.rows = *xcopy_memcpy3d_params(.src = {xcopy_buffer_ptr(it.device)},
                                     .dst = {xcopy_buffer_ptr(it.pinned), .row_pitch = PITCH},
                                     .width = WIDTH, .height = ROWS, .depth = 1);
    memset(xcopy_buffer_ptr(it.pinned), GUARD, (size_t)ROWS * PITCH);
    rig_fill(xcopy_buffer_ptr(it.device), (size_t)ROWS * WIDTH, 1);
    return 0;
}

static int memory_close(void **state)
{
    (void)state;
    return xcopy_buffer_release(it.device, NULL) || xcopy_buffer_release(it.pinned, NULL) ||
           xcopy_buffer_release(it.copy, NULL);
}

/* With a seed of 0, nothing has been written. */
static void expect_rows(const xcopy_buffer *buffer, uint64_t seed)
{
    static uint8_t packed[ROWS * WIDTH], seen[ROWS * PITCH];
    test_fill_random(packed, sizeof packed, seed);
    const void *ptr = xcopy_buffer_ptr(buffer);
    if (buffer == it.pinned)
        memcpy(seen, ptr, sizeof seen);
    else
        rig_move(seen, ptr, sizeof seen);
    for (size_t i = 0; i < sizeof seen; i++)
        require(seen[i] ==
                (seed && i % PITCH < WIDTH ? packed[i / PITCH * WIDTH + i % PITCH] : GUARD));
}

static xcopy_context *context_with(const char *text, uint64_t scratch_bytes)
{
    xcopy_context *ctx;
    assert_ok(xcopy_open(xcopy_open_params(.config_path = xcopy_config_path(rig.ctx),
                                           .config_text = text, .scratch_bytes = scratch_bytes),
                         &ctx));
    return ctx;
}

/* A first call allocates, which may wait for the GPU. */
static void warm_up(xcopy_context *ctx, xcopy_queue *queue)
{
    assert_ok(xcopy_memcpy3d(ctx, &it.rows, queue));
    if (queue)
        assert_ok(xcopy_queue_wait(queue));
    expect_rows(it.pinned, 1);
    memset(xcopy_buffer_ptr(it.pinned), GUARD, (size_t)ROWS * PITCH);
}

static void expect_no_wait(xcopy_context *ctx, xcopy_queue *queue)
{
    atomic_bool open = false;
    rig_stall(xcopy_queue_stream(queue), &open);
    assert_ok(xcopy_memcpy3d(ctx, &it.rows, queue));
    expect_rows(it.pinned, 0);
    open = true;
    assert_ok(xcopy_queue_wait(queue));
    expect_rows(it.pinned, 1);
}

static void the_call_returns_at_once_and_later_work_waits(void **state)
{
    (void)state;
    xcopy_queue *queue = rig_queue(rig.ctx, 0, "staged");
    CUstream stream = xcopy_queue_stream(queue);
    warm_up(rig.ctx, queue);
    rig_fill(xcopy_buffer_ptr(it.copy), (size_t)ROWS * WIDTH, 2);

    atomic_bool open = false;
    const CUdeviceptr copy = (CUdeviceptr)xcopy_buffer_ptr(it.copy);
    rig_stall(stream, &open);
    CU(MemcpyAsync, (CUdeviceptr)xcopy_buffer_ptr(it.device), copy, (size_t)ROWS * WIDTH, stream);
    assert_ok(xcopy_memcpy3d(rig.ctx, &it.rows, queue));
    CU(MemcpyAsync, copy, (CUdeviceptr)xcopy_buffer_ptr(it.pinned), (size_t)ROWS * PITCH, stream);
    expect_rows(it.pinned, 0);
    open = true;
    assert_ok(xcopy_queue_wait(queue));
    expect_rows(it.pinned, 2);
    expect_rows(it.copy, 2);
    xcopy_queue_release(queue);
}

static void more_than_the_scratch_goes_in_turns(void **state)
{
    (void)state;
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged\n", MIB);
    xcopy_queue *queue = rig_queue(ctx, 0, NULL);
    warm_up(ctx, queue);
    expect_no_wait(ctx, queue);
    xcopy_queue_release(queue);
    xcopy_close(ctx);
}

/* More is pending than the scratch holds, so the later rows go directly. */
static void stalled_downloads_hold_up_neither_their_caller_nor_pageable_copies(void **state)
{
    (void)state;
    enum {
        PARTS = 20,
        HEIGHT = ROWS / PARTS
    };
    static uint8_t pageable[ROWS * PITCH];
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged\n", MIB);
    xcopy_queue *stalled = rig_queue(ctx, 0, NULL), *other = rig_queue(ctx, 0, NULL);
    void *device = xcopy_buffer_ptr(it.copy);
    warm_up(ctx, stalled);
    assert_ok(test_copy(ctx, device, pageable, sizeof pageable, other));
    /* The first kernel in a CUDA context waits for the GPU while it is loaded. */
    assert_ok(test_copy(rig.ctx, device, xcopy_buffer_ptr(it.device), WIDTH, NULL));

    atomic_bool open = false;
    rig_stall(xcopy_queue_stream(stalled), &open);
    it.rows.height = HEIGHT;
    for (uint64_t part = 0; part < PARTS; part++) {
        it.rows.src.offset = part * HEIGHT * WIDTH;
        it.rows.dst.offset = part * HEIGHT * PITCH;
        assert_ok(xcopy_memcpy3d(ctx, &it.rows, stalled));
    }
    require(*(uint8_t *)xcopy_buffer_ptr(it.pinned) == GUARD);
    test_fill_random(pageable, sizeof pageable, 4);
    assert_ok(test_copy(ctx, device, pageable, sizeof pageable, other));
    expect_rows(it.pinned, 0);
    open = true;
    assert_ok(xcopy_queue_wait(stalled));
    expect_rows(it.pinned, 1);
    rig_expect(device, sizeof pageable, 4);
    xcopy_queue_release(stalled);
    xcopy_queue_release(other);
    xcopy_close(ctx);
}

/* The bounce memory is the first context's, and the source is too. */
static void a_queue_of_another_cuda_context_does_not_wait_either(void **state)
{
    (void)state;
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged\n", 0);
    warm_up(ctx, NULL);
    CUcontext other, popped;
    CU(CtxCreate, &other, 0, 0);
    xcopy_queue *queue = rig_queue(ctx, 0, NULL);
    warm_up(ctx, queue);
    expect_no_wait(ctx, queue);
    xcopy_queue_release(queue);
    xcopy_close(ctx);
    CU(CtxPopCurrent, &popped);
    CU(CtxDestroy, other);
}

static void a_batch_is_unpacked_chunk_by_chunk(void **state)
{
    (void)state;
    enum {
        HEIGHT = 200,
        BOXES = ROWS / HEIGHT
    };
    static xcopy_memcpy3d_params boxes[BOXES];
    for (size_t i = 0; i < BOXES; i++) {
        boxes[i] = it.rows;
        boxes[i].height = HEIGHT;
        boxes[i].src.offset = i * HEIGHT * WIDTH;
        boxes[i].dst.offset = i * HEIGHT * PITCH;
    }
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged\n", MIB);
    assert_ok(xcopy_memcpy3d_batch(ctx, boxes, BOXES, NULL));
    expect_rows(it.pinned, 1);
    xcopy_close(ctx);
}

static void closing_the_context_lets_pending_work_finish(void **state)
{
    (void)state;
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged\n", 0);
    xcopy_queue *queue;
    assert_ok(xcopy_queue_create(
        ctx, xcopy_queue_params(.stream = rig.stream, .flags = XCOPY_QUEUE_WRAP), &queue));
    for (int i = 0; i < 8; i++)
        assert_ok(xcopy_memcpy3d(ctx, &it.rows, queue));
    xcopy_queue_release(queue);
    xcopy_close(ctx);
    CU(StreamSynchronize, rig.stream);
    expect_rows(it.pinned, 1);
}

static void a_peer_cannot_take_the_buffer_away(void **state)
{
    (void)state;
    xcopy_context *ctx = context_with("[backend outer]\npath = libxcopy-staged.so\nvia = staged\n"
                                      "[memcpy3d]\nforce = outer\n[dma]\nforce = outer\n",
                                      0);
    warm_up(ctx, NULL);

    static uint8_t pageable[2][WIDTH];
    const xcopy_dma_params *blocks =
        xcopy_dma_params(.src = {xcopy_buffer_ptr(it.device), .element_size = WIDTH, .count = 2},
                         .dst = {pageable, .element_size = WIDTH, .count = 2}, .count = 2);
    assert_refused(xcopy_dma(ctx, blocks, NULL), XCOPY_ERR_BUDGET, "a peer cannot take");
    xcopy_close(ctx);
}

static void a_plan_is_captured_by_the_next_backend(void **state)
{
    (void)state;
    xcopy_context *ctx = context_with("[memcpy3d]\nforce = staged, cuda-ce\n", 0);
    xcopy_queue *queue = rig_queue(ctx, 0, NULL);
    CUstream stream = xcopy_queue_stream(queue);
    xcopy_plan *plan;
    assert_ok(xcopy_plan_memcpy3d(ctx, &it.rows, 1, queue, &plan));

    CUgraph graph;
    CUgraphExec exec;
    CU(StreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_ok(xcopy_plan_run(plan, queue));
    CU(StreamEndCapture, stream, &graph);
    assert_string_equal(xcopy_plan_backend(plan, 0), "staged");
    expect_rows(it.pinned, 0);
    CU(GraphInstantiateWithFlags, &exec, graph, 0);
    CU(GraphLaunch, exec, stream);
    assert_ok(xcopy_queue_wait(queue));
    expect_rows(it.pinned, 1);

    CU(GraphExecDestroy, exec);
    CU(GraphDestroy, graph);
    assert_ok(xcopy_plan_release(plan, NULL));
    xcopy_queue_release(queue);
    xcopy_close(ctx);
}

int main(void)
{
    test_require_gpu();
#define TEST(name) cmocka_unit_test_setup_teardown(name, memory_open, memory_close)
    const struct CMUnitTest tests[] = {
        TEST(the_call_returns_at_once_and_later_work_waits),
        TEST(more_than_the_scratch_goes_in_turns),
        TEST(stalled_downloads_hold_up_neither_their_caller_nor_pageable_copies),
        TEST(a_queue_of_another_cuda_context_does_not_wait_either),
        TEST(a_batch_is_unpacked_chunk_by_chunk),
        TEST(closing_the_context_lets_pending_work_finish),
        TEST(a_peer_cannot_take_the_buffer_away),
        TEST(a_plan_is_captured_by_the_next_backend),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
