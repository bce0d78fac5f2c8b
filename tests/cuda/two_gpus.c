/* Two GPUs, with and without peer access. Only the fake driver has run these. */
#include "rig.h"

static const char peers_off[] = "[backend cpu]\npath = libxcopy-cpu.so\n"
                                "[backend cuda]\npath = libxcopy-cuda.so\npeer_access = off\n"
                                "[backend cuda-ce]\npath = libxcopy-cuda-ce.so\n"
                                "[backend staged]\npath = libxcopy-staged.so\n"
                                "[memcpy3d]\nbackends = cpu, cuda-ce, staged\n";

/* This comes first, while the process has not touched CUDA. */
static void only_the_gpu_in_use_is_woken(void **state)
{
    (void)state;
    static uint8_t from[MIB], to[MIB];
    xcopy_context *ctx = rig_context();
    assert_ok(test_copy(ctx, to, from, MIB, NULL));
    assert_false(rig.fake->stats().initialised);

    test_fill_random(from, MIB, 1);
    xcopy_buffer *device = rig_buffer(ctx, XCOPY_KIND_DEVICE, 1, MIB), *registered;
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(device), from, MIB, NULL));
    assert_ok(xcopy_buffer_register(ctx, to, MIB, &registered));
    assert_ok(test_copy(ctx, to, xcopy_buffer_ptr(device), MIB, NULL));
    assert_memory_equal(to, from, MIB);
    assert_ok(xcopy_buffer_release(registered, NULL));
    assert_ok(xcopy_buffer_release(device, NULL));
    xcopy_close(ctx);
    assert_int_equal(rig.fake->stats().awake, 1 << 1);
    assert_null(rig_current());
}

/* Host, GPU 0, an array on GPU 1, an array on GPU 0, GPU 1, GPU 0, host. Counts direct copies. */
static uint64_t pass_around(xcopy_context *ctx, xcopy_queue *queue)
{
    static uint8_t from[MIB], to[MIB];
    static uint64_t seed;
    xcopy_buffer *buffers[2];
    xcopy_array *arrays[2];
    for (int gpu = 0; gpu < 2; gpu++) {
        buffers[gpu] = rig_buffer(ctx, XCOPY_KIND_DEVICE, gpu, 4 * MIB);
        assert_ok(xcopy_array_create(
            ctx, xcopy_array_params(.width = 1024, .height = 1024, .device = gpu), &arrays[gpu]));
    }
    const xcopy_side stops[] = {
        {.ptr = from},
        {.buffer = buffers[0]},
        {.array = arrays[1]},
        {.array = arrays[0]},
        {.buffer = buffers[1], .row_pitch = 1031},
        {.buffer = buffers[0], .offset = MIB},
        {.ptr = to},
    };
    test_fill_random(from, MIB, ++seed);
    const uint64_t before = rig.fake->stats().peer_copies;
    for (size_t i = 1; i < sizeof stops / sizeof *stops; i++)
        assert_ok(xcopy_memcpy3d(ctx,
                                 xcopy_memcpy3d_params(.src = stops[i - 1], .dst = stops[i],
                                                       .width = 1024, .height = 1024, .depth = 1),
                                 queue));
    assert_memory_equal(to, from, MIB);
    for (int gpu = 0; gpu < 2; gpu++) {
        assert_ok(xcopy_buffer_release(buffers[gpu], NULL));
        assert_ok(xcopy_array_release(arrays[gpu], NULL));
    }
    assert_null(rig_current());
    return rig.fake->stats().peer_copies - before;
}

static void expect_passes(xcopy_context *ctx, bool direct)
{
    for (int gpu = -1; gpu < 2; gpu++) {
        xcopy_queue *queue = gpu < 0 ? NULL : rig_queue(ctx, gpu, NULL);
        assert_int_equal(pass_around(ctx, queue) >= 4, direct);
        if (!direct)
            assert_int_equal(pass_around(ctx, queue), 0);
        xcopy_queue_release(queue);
    }
    xcopy_close(ctx);
}

static void copies_are_direct_where_peer_access_works(void **state)
{
    (void)state;
    int linked = 0;
    CU(DeviceCanAccessPeer, &linked, 0, 1);
    expect_passes(rig_context(), linked);
}

static void the_ini_can_force_staging(void **state)
{
    (void)state;
    xcopy_context *ctx;
    assert_ok(xcopy_open(xcopy_open_params(.config_text = peers_off), &ctx));
    expect_passes(ctx, false);
}

/* Otherwise the copy and the wait for it would go to the default streams of two GPUs. */
static void a_default_stream_is_the_same_whatever_memory_it_copies(void **state)
{
    (void)state;
    xcopy_context *ctx = rig_context();
    xcopy_queue *queue;
    assert_ok(xcopy_queue_create(ctx, xcopy_queue_params(.flags = XCOPY_QUEUE_WRAP), &queue));
    xcopy_buffer *device = rig_buffer(ctx, XCOPY_KIND_DEVICE, 1, 8),
                 *pinned = rig_buffer(ctx, XCOPY_KIND_PINNED, 1, 8);
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(device), "arrived", 8, NULL));
    memset(xcopy_buffer_ptr(pinned), 0, 8);
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(pinned), xcopy_buffer_ptr(device), 8, queue));
    assert_ok(xcopy_queue_wait(queue));
    assert_string_equal(xcopy_buffer_ptr(pinned), "arrived");
    assert_ok(xcopy_buffer_release(device, NULL));
    assert_ok(xcopy_buffer_release(pinned, NULL));
    xcopy_queue_release(queue);
    xcopy_close(ctx);
}

static void both_gpus_share_one_scratch_budget_and_leave_nothing(void **state)
{
    (void)state;
    const fake_stats before = rig.fake->stats();
    xcopy_context *ctx;
    assert_ok(xcopy_open(xcopy_open_params(.config_text = peers_off, .scratch_bytes = MIB), &ctx));
    pass_around(ctx, NULL);
    const fake_stats during = rig.fake->stats();
    assert_in_range(during.pinned_bytes + during.device_bytes - before.pinned_bytes -
                        before.device_bytes,
                    1, MIB);
    xcopy_close(ctx);
    assert_int_equal(rig.fake->stats().live, before.live);
}

int main(void)
{
    rig.fake = fake_driver();
    require(rig.fake);
    assert_ok(xc_driver_load(xcopy_error_set));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_gpu_in_use_is_woken),
        cmocka_unit_test(copies_are_direct_where_peer_access_works),
        cmocka_unit_test(the_ini_can_force_staging),
        cmocka_unit_test(a_default_stream_is_the_same_whatever_memory_it_copies),
        cmocka_unit_test(both_gpus_share_one_scratch_budget_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
