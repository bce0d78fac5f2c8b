/* Arrays of every shape: what the backend says of them, and that their bytes can be reached. */
#include "rig.h"

static xcopy_array_info info_of(const xcopy_array *array)
{
    xcopy_array_info info = {sizeof info};
    assert_ok(xcopy_array_query(array, &info));
    return info;
}

static uint64_t halved(uint32_t extent, uint32_t level)
{
    return extent >> level ? extent >> level : 1;
}

/* Writes each level by the copy engines and reads it by whatever is routed, and the reverse. */
static void round_trip(const xcopy_array *array)
{
    const xcopy_array_info info = info_of(array);
    xcopy_buffer *in = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, MIB),
                 *out = rig_buffer(rig.ctx, XCOPY_KIND_DEVICE, 0, MIB);
    for (uint32_t i = 0; i < 2 * info.levels; i++) {
        const uint32_t level = i / 2;
        xcopy_memcpy3d_params box = {sizeof box,
                                     {.buffer = in},
                                     {.array = array, .level = level},
                                     halved(info.width, level) * info.element_size,
                                     halved(info.height, level),
                                     info.layers ? info.layers : halved(info.depth, level)};
        const size_t bytes = box.width * box.height * box.depth;
        rig_fill(xcopy_buffer_ptr(in), bytes, i);
        assert_ok(xcopy_memcpy3d(rig.ctx, &box, i % 2 ? rig.queue : NULL));
        assert_ok(xcopy_queue_wait(rig.queue));
        box.src = box.dst;
        box.dst = (xcopy_side){.buffer = out};
        assert_ok(xcopy_memcpy3d(rig.ctx, &box, i % 2 ? NULL : rig.queue));
        assert_ok(xcopy_queue_wait(rig.queue));
        rig_expect(xcopy_buffer_ptr(out), bytes, i);
    }
    assert_ok(xcopy_buffer_release(in, NULL));
    assert_ok(xcopy_buffer_release(out, NULL));
}

static xcopy_array *wrap(const xcopy_array *array)
{
    const xcopy_array_info made = info_of(array);
    xcopy_array *wrapper;
    assert_ok(xcopy_array_wrap(
        rig.ctx,
        xcopy_array_wrap_params(.native = made.native, .flags = made.flags & XCOPY_ARRAY_MIPMAPPED),
        &wrapper));
    const xcopy_array_info found = info_of(wrapper);
    assert_memory_equal(&found, &made, sizeof found);
    return wrapper;
}

static void dense_arrays_of_every_shape(void **state)
{
    (void)state;
    static const struct {
        xcopy_array_params params;
        uint32_t dimensions, element_size;
    } shapes[] = {
        {{.width = 100}, 1, 1},
        {{.width = 100000, .format = XCOPY_FORMAT_S16}, 1, 2}, /* too wide for a surface */
        {{.width = 100, .layers = 3, .channels = 2}, 1, 2},
        {{.width = 64, .levels = 7, .format = XCOPY_FORMAT_F16, .channels = 4}, 1, 8},
        {{.width = 33, .height = 1, .format = XCOPY_FORMAT_U32}, 2, 4},
        {{.width = 33, .height = 17, .layers = 1, .format = XCOPY_FORMAT_S8}, 2, 1},
        {{.width = 33, .height = 17, .layers = 4, .levels = 6, .format = XCOPY_FORMAT_F32}, 2, 4},
        {{.width = 9, .height = 7, .depth = 1, .format = XCOPY_FORMAT_U16}, 3, 2},
        {{.width = 9,
          .height = 7,
          .depth = 20,
          .levels = 5,
          .format = XCOPY_FORMAT_S32,
          .channels = 4},
         3,
         16},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        xcopy_array_params params = shapes[i].params;
        params.size = sizeof params;
        xcopy_array *array;
        assert_ok(xcopy_array_create(rig.ctx, &params, &array));
        const xcopy_array_info info = info_of(array);
        assert_int_equal(info.dimensions, shapes[i].dimensions);
        assert_int_equal(info.element_size, shapes[i].element_size);
        assert_int_equal(info.layers, params.layers);
        assert_int_equal(info.levels, halved(params.levels, 0));
        assert_int_equal(info.depth, halved(params.depth, 0));
        xcopy_array *wrapper = wrap(array);
        round_trip(array);
        round_trip(wrapper);
        assert_ok(xcopy_array_release(wrapper, NULL));
        assert_ok(xcopy_array_release(array, NULL));
    }
}

static void a_layered_sparse_array_has_a_tail_for_each_layer(void **state)
{
    (void)state;
    xcopy_array *array;
    assert_ok(xcopy_array_create(rig.ctx,
                                 xcopy_array_params(.width = 1024, .height = 1024, .layers = 4,
                                                    .levels = 11, .format = XCOPY_FORMAT_F32,
                                                    .flags = XCOPY_ARRAY_SPARSE),
                                 &array));
    const xcopy_array_info info = info_of(array);
    assert_int_equal(info.tile_width, 128);
    assert_int_equal(info.tile_height, 128);
    assert_int_equal(info.tail_level, 4);
    assert_int_equal(info.tail_count, 4);
    assert_int_equal(info.tail_bytes, XCOPY_TILE_BYTES);
    assert_ok(xcopy_array_release(wrap(array), NULL));
    assert_ok(xcopy_array_release(array, NULL));

    assert_ok(xcopy_array_create(
        rig.ctx, xcopy_array_params(.width = 512, .height = 512, .flags = XCOPY_ARRAY_SPARSE),
        &array));
    assert_int_equal(info_of(array).tail_level, 1);
    assert_int_equal(info_of(array).tail_count, 0);
    assert_ok(xcopy_array_release(array, NULL));
}

/* Its surfaces are made before it has any memory, and must follow it to a new pool. */
static void a_deferred_array_works_once_it_is_mapped(void **state)
{
    (void)state;
    for (uint32_t levels = 0; levels <= 3; levels += 3) {
        xcopy_array *array;
        xcopy_pool *pools[2];
        assert_ok(
            xcopy_array_create(rig.ctx,
                               xcopy_array_params(.width = 300, .height = 200, .levels = levels,
                                                  .channels = 4, .flags = XCOPY_ARRAY_DEFERRED),
                               &array));
        assert_ok(xcopy_array_release(wrap(array), NULL));
        assert_in_range(info_of(array).backing_bytes, 300 * 200 * 4, MIB);
        for (int i = 0; i < 2; i++) {
            assert_ok(xcopy_pool_create(rig.ctx, xcopy_pool_params(.bytes = MIB), &pools[i]));
            assert_ok(xcopy_array_map(
                rig.ctx,
                xcopy_map_params(.array = array, .part = XCOPY_MAP_WHOLE, .pool = pools[i]), 1,
                NULL));
            round_trip(array);
            assert_ok(xcopy_pool_release(pools[i], NULL));
        }
        assert_ok(xcopy_array_release(array, NULL));
    }
}

static void an_array_beyond_the_gpus_limits_is_refused(void **state)
{
    (void)state;
    xcopy_array *array;
    assert_refused(
        xcopy_array_create(rig.ctx, xcopy_array_params(.width = 4, .height = 1 << 20), &array),
        XCOPY_ERR_RANGE, "height 1048576");
    assert_refused(
        xcopy_array_create(rig.ctx, xcopy_array_params(.width = 4, .device = 63), &array),
        XCOPY_ERR_UNAVAILABLE, "device is 63");
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dense_arrays_of_every_shape),
        cmocka_unit_test(a_layered_sparse_array_has_a_tail_for_each_layer),
        cmocka_unit_test(a_deferred_array_works_once_it_is_mapped),
        cmocka_unit_test(an_array_beyond_the_gpus_limits_is_refused),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
