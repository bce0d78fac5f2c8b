/* Scratch memory and status words, through the cuda backend's own table. */
#include <pthread.h>

#include <xcopy/provider.h>

#include "rig.h"

enum {
    TABLE = 64 << 10,
    BOUNCE = 12 * TABLE,
    BUDGET = 16 * TABLE,
    THREADS = 8,
};

static const xcopy_host host = {sizeof host,
                                "cuda",
                                BUDGET,
                                TABLE,
                                BOUNCE,
                                .fail = xcopy_error_set,
                                .error_message = xcopy_error_message};
static const xcopy_backend *backend;
static const xcopy_device_table *gpu;
static void *cuda;

static int start(void **state)
{
    (void)state;
    void *library = dlopen(PLUGIN_DIR "/libxcopy-cuda.so", RTLD_NOW | RTLD_NODELETE);
    require(library);
    const xcopy_backend *(*entry)(void) = dlsym(library, "xcopy_backend_entry");
    backend = entry();
    gpu = backend->device;
    return backend->start(&host, &(xcopy_option_value){"auto"}, &cuda);
}

static int stop(void **state)
{
    (void)state;
    backend->stop(cuda);
    return 0;
}

static xcopy_visit open_visit(void)
{
    xcopy_visit visit = {.lane.size = sizeof visit.lane};
    void *stream;
    assert_ok(
        gpu->queue_create(cuda, xcopy_queue_params(.device = 0), NULL, &visit.queue, &stream));
    assert_ok(gpu->enter(cuda, &visit, NULL, false));
    return visit;
}

static void enter_again(xcopy_visit *visit)
{
    assert_ok(gpu->leave(cuda, visit));
    *visit = (xcopy_visit){visit->queue, .lane.size = sizeof visit->lane};
    assert_ok(gpu->enter(cuda, visit, NULL, false));
}

static void close_visit(xcopy_visit *visit)
{
    assert_ok(gpu->leave(cuda, visit));
    gpu->queue_destroy(cuda, visit->queue);
}

/* Sends seeded bytes to `dst` through a piece of scratch and its twin, as a kernel's table goes. */
static void send_table(xcopy_visit *visit, void *dst, size_t bytes, uint64_t seed)
{
    xcopy_scratch piece;
    assert_ok(gpu->scratch(cuda, visit, bytes, XCOPY_SCRATCH_DEVICE, &piece));
    require(((uintptr_t)piece.pinned | (uintptr_t)piece.device) % 256 == 0);
    test_fill_random(piece.pinned, bytes, seed);
    CU(MemcpyAsync, (CUdeviceptr)piece.device, (CUdeviceptr)piece.pinned, bytes,
       visit->lane.stream);
    CU(MemcpyAsync, (CUdeviceptr)dst, (CUdeviceptr)piece.device, bytes, visit->lane.stream);
}

static uint64_t memory_held(void)
{
    return rig.fake ? rig.fake->stats().device_bytes + rig.fake->stats().pinned_bytes : 0;
}

typedef struct sender {
    pthread_t thread;
    uint8_t *dst;
    uint64_t seed;
} sender;

static size_t size_of_send(uint64_t seed)
{
    return 1 + test_random(&seed) % (seed % 4 ? 2000 : TABLE);
}

static void *send_many(void *arg)
{
    const sender *own = arg;
    xcopy_visit visit = open_visit();
    for (size_t i = 0; i < 64; i++) {
        xcopy_scratch bounce;
        if (i % 8 == 0)
            assert_ok(
                gpu->scratch(cuda, &visit, BOUNCE >> i / 8 % 3, XCOPY_SCRATCH_BOUNCE, &bounce));
        send_table(&visit, own->dst + i * TABLE, size_of_send(own->seed + i), own->seed + i);
        if (i % 3 == 0)
            enter_again(&visit);
    }
    assert_ok(gpu->wait(cuda, &visit));
    close_visit(&visit);
    return NULL;
}

static void many_threads_share_a_small_budget(void **state)
{
    (void)state;
    xcopy_buffer *out = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, (size_t)THREADS * 64 * TABLE);
    uint8_t *base = xcopy_buffer_ptr(out);
    const uint64_t before = memory_held();
    sender senders[THREADS];
    for (size_t t = 0; t < THREADS; t++) {
        senders[t] = (sender){.dst = base + t * 64 * TABLE, .seed = t * 64};
        require(pthread_create(&senders[t].thread, NULL, send_many, &senders[t]) == 0);
    }
    for (size_t t = 0; t < THREADS; t++)
        pthread_join(senders[t].thread, NULL);
    assert_in_range(memory_held() - before, 0, BUDGET);
    for (size_t i = 0; i < (size_t)THREADS * 64; i++)
        rig_expect(base + i * TABLE, size_of_send(i), i);
    assert_ok(xcopy_buffer_release(out, NULL));
}

static void a_stalled_stream_keeps_its_pieces_and_holds_up_no_other(void **state)
{
    (void)state;
    xcopy_buffer *out = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, MIB);
    uint8_t *base = xcopy_buffer_ptr(out);
    xcopy_visit stalled = open_visit(), running = open_visit();
    send_table(&running, base, TABLE, 0);
    send_table(&stalled, base, TABLE, 0);
    enter_again(&stalled);
    assert_ok(gpu->wait(cuda, &stalled));

    static atomic_bool open;
    void *event;
    rig_stall(stalled.lane.stream, &open);
    assert_ok(gpu->event_record(cuda, &stalled, &event));
    for (size_t i = 0; i < 100; i++)
        send_table(&stalled, base + TABLE + i * 200, 200, i);
    for (size_t i = 0; i < 100; i++)
        send_table(&running, base, TABLE, i);
    assert_ok(gpu->wait(cuda, &running));
    assert_int_equal(gpu->event_wait(cuda, event, false), XCOPY_NOT_READY);

    open = true;
    assert_ok(gpu->wait(cuda, &stalled));
    for (size_t i = 0; i < 100; i++)
        rig_expect(base + TABLE + i * 200, 200, i);
    gpu->event_destroy(cuda, event);
    close_visit(&stalled);
    close_visit(&running);
    assert_ok(xcopy_buffer_release(out, NULL));
}

static void a_piece_beyond_the_limit_is_refused(void **state)
{
    (void)state;
    xcopy_visit visit = open_visit();
    xcopy_scratch piece;
    assert_refused(gpu->scratch(cuda, &visit, TABLE + 1, 0, &piece), XCOPY_ERR_BUDGET, "65537");
    assert_refused(gpu->scratch(cuda, &visit, BOUNCE + 1, XCOPY_SCRATCH_BOUNCE, &piece),
                   XCOPY_ERR_BUDGET, "limit");
    assert_refused(gpu->scratch(cuda, &visit, BOUNCE / 2 + 1,
                                XCOPY_SCRATCH_BOUNCE | XCOPY_SCRATCH_DEVICE, &piece),
                   XCOPY_ERR_BUDGET, "limit");
    close_visit(&visit);
}

static void a_graph_keeps_its_scratch_and_word_past_the_backend(void **state)
{
    xcopy_buffer *out = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, MIB);
    uint64_t *word, *later;
    CUgraph graph = NULL;
    CUgraphExec instance = NULL;
    xcopy_visit visit = open_visit();
    assert_ok(gpu->status_word(cuda, &visit, &word));
    const uint64_t before = memory_held();
    CU(StreamBeginCapture, visit.lane.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    enter_again(&visit);
    send_table(&visit, xcopy_buffer_ptr(out), MIB, 5);
    assert_ok(gpu->status_word(cuda, &visit, &word));
    CU(MemcpyAsync, (CUdeviceptr)word, (CUdeviceptr)xcopy_buffer_ptr(out), sizeof *word,
       visit.lane.stream);
    CU(StreamEndCapture, visit.lane.stream, &graph);
    CU(GraphInstantiateWithFlags, &instance, graph, 0);
    CU(GraphDestroy, graph);
    close_visit(&visit);
    stop(state);

    require(start(state) == 0);
    visit = open_visit();
    assert_ok(gpu->status_word(cuda, &visit, &later));
    CU(GraphLaunch, instance, rig.stream);
    CU(StreamSynchronize, rig.stream);
    rig_expect(xcopy_buffer_ptr(out), MIB, 5);
    rig_expect(word, sizeof *word, 5);
    assert_int_equal(*later, 0);
    close_visit(&visit);

    CU(GraphExecDestroy, instance);
    assert_ok(gpu->drain(cuda, &(xcopy_place){XCOPY_KIND_DEVICE}));
    assert_int_equal(memory_held(), before);
    assert_ok(xcopy_buffer_release(out, NULL));
}

static void a_word_is_used_again_only_after_its_queues_work(void **state)
{
    (void)state;
    static atomic_bool open;
    uint64_t *words[3];
    xcopy_visit first = open_visit(), second = open_visit();
    assert_ok(gpu->status_word(cuda, &first, &words[0]));
    *words[0] = 1;
    rig_stall(first.lane.stream, &open);
    close_visit(&first);
    assert_ok(gpu->status_word(cuda, &second, &words[1]));
    assert_ptr_not_equal(words[1], words[0]);

    open = true;
    assert_ok(gpu->drain(cuda, &(xcopy_place){XCOPY_KIND_DEVICE}));
    xcopy_visit third = open_visit();
    assert_ok(gpu->status_word(cuda, &third, &words[2]));
    assert_ptr_equal(words[2], words[0]);
    assert_int_equal(*words[2], 0);
    close_visit(&second);
    close_visit(&third);
}

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(many_threads_share_a_small_budget),
        SCRATCH_TEST(a_stalled_stream_keeps_its_pieces_and_holds_up_no_other),
        SCRATCH_TEST(a_piece_beyond_the_limit_is_refused),
        SCRATCH_TEST(a_graph_keeps_its_scratch_and_word_past_the_backend),
        SCRATCH_TEST(a_word_is_used_again_only_after_its_queues_work),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
