/* How cuda-ce cuts work for the driver. Only the fake driver can count the calls. */
#include <sys/mman.h>

#include "rig.h"

static fake_stats before;

static void count_calls(void)
{
    if (rig.fake)
        before = rig.fake->stats();
}

static void expect_calls(uint64_t copies, uint64_t batches)
{
    if (!rig.fake)
        return;
    assert_int_equal(rig.fake->stats().copy_calls - before.copy_calls, copies);
    assert_int_equal(rig.fake->stats().batch_calls - before.batch_calls, batches);
}

static xcopy_buffer *pinned, *device;
static uint8_t *host, wanted[MIB], seen[MIB];

static int prepare(void **state)
{
    (void)state;
    pinned = rig_buffer(rig.ctx, XCOPY_KIND_PINNED, 0, MIB);
    device = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, MIB);
    host = xcopy_buffer_ptr(pinned);
    test_fill_random(host, MIB, 1);
    memset(wanted, 0xee, MIB);
    rig_move(xcopy_buffer_ptr(device), wanted, MIB);
    count_calls();
    return 0;
}

static void expect_wanted(xcopy_queue *queue)
{
    assert_ok(xcopy_queue_wait(queue));
    rig_move(seen, xcopy_buffer_ptr(device), MIB);
    assert_memory_equal(seen, wanted, MIB);
    count_calls();
}

static int clean_up(void **state)
{
    (void)state;
    return xcopy_buffer_release(pinned, NULL) || xcopy_buffer_release(device, NULL);
}

/* Reverses 600 blocks in pairs, which makes 300 runs. */
static void copy_pairs(xcopy_queue *queue)
{
    int32_t index[600];
    for (size_t i = 0; i < 600; i++) {
        index[i] = (int32_t)(598 - i / 2 * 2 + i % 2);
        memcpy(wanted + i * 256, host + (size_t)index[i] * 256, 256);
    }
    assert_ok(
        xcopy_dma(rig.ctx,
                  xcopy_dma_params(.src = {.buffer = pinned, .element_size = 256, .count = 600},
                                   .dst = {.buffer = device, .element_size = 256, .count = 600},
                                   .count = 600, .src_index.ptr = index),
                  queue));
}

static void runs_go_in_a_batch_if_the_driver_has_one(void **state)
{
    (void)state;
    copy_pairs(rig.queue);
    expect_calls(xc_driver_has_batch() ? 0 : 300, xc_driver_has_batch());
    assert_int_equal(xc_driver_has_batch(), xc_cu.version >= 12080);
    expect_wanted(rig.queue);
}

static void the_legacy_stream_takes_no_batch(void **state)
{
    (void)state;
    xcopy_queue *legacy;
    assert_ok(xcopy_queue_create(
        rig.ctx, xcopy_queue_params(.flags = XCOPY_QUEUE_WRAP, .force = "cuda-ce"), &legacy));
    copy_pairs(legacy);
    expect_calls(300, 0);
    expect_wanted(legacy);
    xcopy_queue_release(legacy);
}

static void a_graph_takes_no_batch(void **state)
{
    (void)state;
    CUgraph graph = NULL;
    CUgraphExec instance = NULL;
    CU(StreamBeginCapture, rig.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    copy_pairs(rig.queue);
    CU(StreamEndCapture, rig.stream, &graph);
    expect_calls(300, 0);
    CU(GraphInstantiateWithFlags, &instance, graph, 0);
    CU(GraphLaunch, instance, rig.stream);
    expect_wanted(rig.queue);
    CU(GraphExecDestroy, instance);
    CU(GraphDestroy, graph);
}

static void evenly_spaced_layers_are_one_copy(void **state)
{
    (void)state;
    const xcopy_buffer_array src = {
        .buffer = pinned, .element_size = 512, .count = 16, .layer_count = 80};
    xcopy_buffer_array dst = src;
    dst.buffer = device;
    assert_ok(xcopy_dma(
        rig.ctx,
        xcopy_dma_params(.src = src, .dst = dst, .count = 1, .src_index.ptr = (int32_t[]){5}),
        rig.queue));
    for (size_t layer = 0; layer < 80; layer++)
        memcpy(wanted + layer * 8192, host + layer * 8192 + 2560, 512);
    assert_ok(xcopy_queue_wait(rig.queue));
    if (rig.fake)
        assert_int_equal(rig.fake->stats().copy_calls + rig.fake->stats().batch_calls,
                         before.copy_calls + before.batch_calls + 1);
    expect_wanted(rig.queue);
}

/* 1,000 slices that are no whole number of rows apart go as one copy for each of their 3 rows. */
static void an_odd_slice_pitch_is_cut_along_the_shorter_axis(void **state)
{
    (void)state;
    assert_ok(xcopy_memcpy3d(
        rig.ctx,
        xcopy_memcpy3d_params(.src = {.buffer = pinned, .row_pitch = 16, .slice_pitch = 50},
                              .dst.buffer = device, .width = 8, .height = 3, .depth = 1000),
        rig.queue));
    for (size_t row = 0; row < 3000; row++)
        memcpy(wanted + row * 8, host + row / 3 * 50 + row % 3 * 16, 8);
    expect_calls(3, 0);
    expect_wanted(rig.queue);
}

/* Every page is a registration of its own, or is left pageable, and elements straddle them. */
static void seams_may_cut_the_elements_of_an_array(void **state)
{
    (void)state;
    enum {
        PAGE = 4096,
        PAGES = 8,
        BYTES = PAGE * PAGES
    };
    xcopy_array *array;
    assert_ok(xcopy_array_create(
        rig.ctx,
        xcopy_array_params(.width = 50, .height = 30, .format = XCOPY_FORMAT_F32, .channels = 4),
        &array));
    for (unsigned pattern = 0xff; pattern >= 0x0f; pattern -= 0x31) {
        uint8_t *pages =
            mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(pages != MAP_FAILED);
        xcopy_buffer *parts[PAGES] = {0};
        for (size_t i = 0; i < PAGES; i++)
            if (pattern >> i & 1)
                assert_ok(xcopy_buffer_register(rig.ctx, pages + i * PAGE, PAGE, &parts[i]));

        test_fill_random(pages, BYTES, pattern);
        memset(wanted, 0, BYTES);
        for (size_t y = 0; y < 30; y++)
            memcpy(wanted + 3 + y * 1001, pages + 3 + y * 1001, 800);
        const xcopy_side linear = {.ptr = pages + 3, .row_pitch = 1001}, opaque = {.array = array};
        assert_ok(xcopy_memcpy3d(rig.ctx,
                                 xcopy_memcpy3d_params(.src = linear, .dst = opaque, .width = 800,
                                                       .height = 30, .depth = 1),
                                 rig.queue));
        assert_ok(xcopy_queue_wait(rig.queue));
        memset(pages, 0, BYTES);
        assert_ok(xcopy_memcpy3d(rig.ctx,
                                 xcopy_memcpy3d_params(.src = opaque, .dst = linear, .width = 800,
                                                       .height = 30, .depth = 1),
                                 rig.queue));
        assert_ok(xcopy_queue_wait(rig.queue));
        assert_memory_equal(pages, wanted, BYTES);

        for (size_t i = 0; i < PAGES; i++)
            assert_ok(xcopy_buffer_release(parts[i], NULL));
        munmap(pages, BYTES);
    }
    assert_ok(xcopy_array_release(array, NULL));
}

static void a_corner_costs_its_width_plus_its_height(void **state)
{
    (void)state;
    const xcopy_image image = {{{.buffer = pinned, .width = 100, .height = 100, .pixel_size = 3}}};
    assert_ok(xcopy_gather(rig.ctx,
                           xcopy_tiles_params(.images = &image, .tiles = {{.buffer = device}},
                                              .tile_width = 64, .tile_height = 64, .count = 1,
                                              .origins.ptr = (int32_t[]){-64, -64},
                                              .padding = XCOPY_PAD_SYMMETRIC),
                           rig.queue));
    for (size_t y = 0; y < 64; y++)
        for (size_t x = 0; x < 64; x++)
            memcpy(wanted + (y * 64 + x) * 3, host + ((63 - y) * 100 + 63 - x) * 3, 3);
    expect_calls(128, 0);
    expect_wanted(rig.queue);
}

#define ENGINE_TEST(name) cmocka_unit_test_setup_teardown(name, prepare, clean_up)

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(runs_go_in_a_batch_if_the_driver_has_one),
        ENGINE_TEST(the_legacy_stream_takes_no_batch),
        ENGINE_TEST(a_graph_takes_no_batch),
        ENGINE_TEST(evenly_spaced_layers_are_one_copy),
        ENGINE_TEST(an_odd_slice_pitch_is_cut_along_the_shorter_axis),
        ENGINE_TEST(seams_may_cut_the_elements_of_an_array),
        ENGINE_TEST(a_corner_costs_its_width_plus_its_height),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
