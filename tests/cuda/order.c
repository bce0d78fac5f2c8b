/* Order that xcopy must supply itself. The fake driver runs only what is waited for, so it shows.
 */
#include "rig.h"

enum {
    PAGE = 4096,
    SIDE = 128, /* of a tile of floats */
    ROW = SIDE * sizeof(float),
};

/* Leaves a download of seeded bytes pending on the legacy stream. */
static xcopy_buffer *start_download(void *pinned, uint64_t seed)
{
    xcopy_buffer *device = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, PAGE);
    rig_fill(xcopy_buffer_ptr(device), PAGE, seed);
    CU(MemcpyAsync, (CUdeviceptr)pinned, (CUdeviceptr)xcopy_buffer_ptr(device), PAGE,
       CU_STREAM_LEGACY);
    return device;
}

static void partly_pinned_memory_follows_the_legacy_stream(void **state)
{
    (void)state;
    _Alignas(PAGE) static uint8_t from[2][PAGE], to[2][PAGE], wanted[PAGE];
    const xcopy_layer layers[] = {{from[1]}, {from[0]}};
    xcopy_buffer *registered;
    assert_ok(xcopy_buffer_register(rig.ctx, from[0], PAGE, &registered));
    for (int mixed = 0; mixed < 2; mixed++) {
        xcopy_buffer *device = start_download(from[0], 1 + mixed);
        const xcopy_dma_params *by_layers = xcopy_dma_params(
                .src = {.layers = layers, .element_size = PAGE, .count = 1, .layer_count = 2},
                .dst = {.ptr = to, .element_size = PAGE, .count = 1, .layer_count = 2}, .count = 1);
        assert_ok(mixed ? xcopy_dma(rig.ctx, by_layers, NULL)
                        : test_copy(rig.ctx, to, from, sizeof from, NULL));
        test_fill_random(wanted, PAGE, 1 + mixed);
        assert_memory_equal(to[mixed], wanted, PAGE);
        assert_ok(xcopy_buffer_release(device, NULL));
    }
    assert_ok(xcopy_buffer_release(registered, NULL));
}

static struct {
    xcopy_queue *other;
    xcopy_pool *pool;
    xcopy_array *arrays[2];
    xcopy_buffer *bytes;
} sparse;

static const xcopy_region tile = {.width = SIDE, .height = SIDE};

static int sparse_open(void **state)
{
    (void)state;
    sparse.other = rig_queue(rig.ctx, 0, "cuda-ce");
    sparse.bytes = rig_buffer(rig.ctx, XCOPY_KIND_PINNED, 0, ROW);
    assert_ok(xcopy_pool_create(
        rig.ctx, xcopy_pool_params(.bytes = XCOPY_TILE_BYTES, .flags = XCOPY_POOL_GROWING),
        &sparse.pool));
    for (int i = 0; i < 2; i++)
        assert_ok(xcopy_array_create(rig.ctx,
                                     xcopy_array_params(.width = SIDE, .height = SIDE,
                                                        .format = XCOPY_FORMAT_F32,
                                                        .flags = XCOPY_ARRAY_SPARSE),
                                     &sparse.arrays[i]));
    return 0;
}

static int sparse_close(void **state)
{
    (void)state;
    xcopy_queue_release(sparse.other);
    return xcopy_array_release(sparse.arrays[0], NULL) ||
           xcopy_array_release(sparse.arrays[1], NULL) || xcopy_pool_release(sparse.pool, NULL) ||
           xcopy_buffer_release(sparse.bytes, NULL);
}

/* Commits the tile and writes a row on `queue`, which finishes first, and reads the row back. */
static void expect_write_to_last(xcopy_array *array, xcopy_queue *queue)
{
    const xcopy_side linear = {.buffer = sparse.bytes}, inside = {.array = array};
    xcopy_memcpy3d_params row = {sizeof row, linear, inside, ROW, 1, 1};
    test_fill_random(xcopy_buffer_ptr(sparse.bytes), ROW, 5);
    assert_ok(xcopy_array_commit(array, &tile, sparse.pool, queue));
    assert_ok(xcopy_memcpy3d(rig.ctx, &row, queue));
    assert_ok(xcopy_queue_wait(sparse.other));
    assert_ok(xcopy_queue_wait(rig.queue));

    row.src = inside;
    row.dst = linear;
    memset(xcopy_buffer_ptr(sparse.bytes), 1, ROW);
    assert_ok(xcopy_memcpy3d(rig.ctx, &row, NULL));
    rig_expect(xcopy_buffer_ptr(sparse.bytes), ROW, 5);
}

static void two_queues_may_commit_one_tile(void **state)
{
    (void)state;
    for (int queued = 0; queued < 2; queued++) {
        assert_ok(xcopy_array_commit(sparse.arrays[0], &tile, sparse.pool, rig.queue));
        expect_write_to_last(sparse.arrays[0], queued ? sparse.other : NULL);
        assert_ok(xcopy_array_evict(sparse.arrays[0], &tile, NULL));
    }
}

static void an_eviction_does_not_overtake_its_commit(void **state)
{
    (void)state;
    assert_ok(xcopy_array_commit(sparse.arrays[0], &tile, sparse.pool, rig.queue));
    assert_ok(xcopy_array_evict(sparse.arrays[0], &tile, sparse.other));
    expect_write_to_last(sparse.arrays[1], sparse.other);
}

/* Whichever driver call fails, no tile stays mapped behind the books' back, to be shared later. */
static void a_commit_that_fails_halfway_maps_nothing(void **state)
{
    (void)state;
    const xcopy_region middle = {.x = SIDE, .width = SIDE, .height = SIDE},
                       all = {.width = 3 * SIDE, .height = SIDE};
    static const uint8_t zeros[ROW];
    uint8_t *bytes = xcopy_buffer_ptr(sparse.bytes);
    xcopy_array *array;
    xcopy_pool *pool;
    assert_ok(xcopy_pool_create(rig.ctx, xcopy_pool_params(.flags = XCOPY_POOL_GROWING), &pool));
    assert_ok(xcopy_array_create(rig.ctx,
                                 xcopy_array_params(.width = all.width, .height = SIDE,
                                                    .format = XCOPY_FORMAT_F32,
                                                    .flags = XCOPY_ARRAY_SPARSE),
                                 &array));
    assert_ok(xcopy_array_commit(array, &middle, pool, rig.queue));
    const xcopy_side linear = {.ptr = bytes}, inside = {.array = array};
    const xcopy_memcpy3d_params in = {sizeof in, linear, inside, ROW, 1, 1},
                                out = {sizeof out, inside, linear, ROW, 1, 1};
    for (uint64_t nth = 1;; nth++) {
        (rig.fake->fail)(nth, false);
        const xcopy_status status = xcopy_array_commit(array, &all, pool, rig.queue);
        (rig.fake->fail)(0, false);
        if (status == XCOPY_OK) {
            assert_true(nth > 2);
            break;
        }
        memset(bytes, 1, ROW);
        assert_ok(xcopy_memcpy3d(rig.ctx, &in, rig.queue));
        assert_ok(xcopy_memcpy3d(rig.ctx, &out, rig.queue));
        assert_ok(xcopy_queue_wait(rig.queue));
        assert_memory_equal(bytes, zeros, ROW);
    }
    assert_ok(xcopy_array_release(array, NULL));
    assert_ok(xcopy_pool_release(pool, NULL));
}

static void a_capture_refuses_to_follow_an_event_and_goes_on(void **state)
{
    (void)state;
    xcopy_event *event;
    CUgraph graph = NULL;
    assert_ok(xcopy_event_record(sparse.other, &event));
    CU(StreamBeginCapture, rig.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    const xcopy_status status = xcopy_queue_follow(rig.queue, event);
    CU(StreamEndCapture, rig.stream, &graph);
    CU(GraphDestroy, graph);
    xcopy_event_release(event);
    assert_int_equal(status, XCOPY_ERR_CAPTURE);
}

#define SPARSE_TEST(name) cmocka_unit_test_setup_teardown(name, sparse_open, sparse_close)

int main(void)
{
    test_require_gpu();
    if (!fake_driver())
        cmocka_set_skip_filter("*_fails_*");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(partly_pinned_memory_follows_the_legacy_stream),
        SPARSE_TEST(two_queues_may_commit_one_tile),
        SPARSE_TEST(an_eviction_does_not_overtake_its_commit),
        SPARSE_TEST(a_commit_that_fails_halfway_maps_nothing),
        SPARSE_TEST(a_capture_refuses_to_follow_an_event_and_goes_on),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
