/*
 * Merging rests on one fact: a box takes its tiles from the pool in x, y, z order, and a tile
 * clipped at the edge still takes a whole one. Here the box is mapped at once and filled; then
 * each pool tile is mapped alone, and must show the same bytes.
 */
#include <string.h>

#include "support/support.h"

static xcopy_context *ctx;

static void transfer(xcopy_array *array, const xcopy_array_info *info, void *bytes, bool write)
{
    const xcopy_side host = {.ptr = bytes}, side = {.array = array};
    assert_ok(
        xcopy_memcpy3d(ctx,
                       xcopy_memcpy3d_params(.src = write ? host : side, .dst = write ? side : host,
                                             .width = (uint64_t)info->width * info->element_size,
                                             .height = info->height, .depth = info->depth),
                       NULL));
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static void map_singly(xcopy_array *array, const xcopy_array_info *info, xcopy_pool *pool)
{
    xcopy_map_params entry = {.size = sizeof entry, .array = array, .pool = pool};
    xcopy_region *r = &entry.region;
    for (r->z = 0; r->z < info->depth; r->z += info->tile_depth) {
        for (r->y = 0; r->y < info->height; r->y += info->tile_height) {
            for (r->x = 0; r->x < info->width; r->x += info->tile_width) {
                r->width = smaller(info->tile_width, info->width - r->x);
                r->height = smaller(info->tile_height, info->height - r->y);
                r->depth = smaller(info->tile_depth, info->depth - r->z);
                assert_ok(xcopy_array_map(ctx, &entry, 1, NULL));
                entry.pool_offset += XCOPY_TILE_BYTES;
            }
        }
    }
}

static void check_order(int device, uint32_t width, uint32_t height, uint32_t depth)
{
    const xcopy_array_params *params =
        xcopy_array_params(.width = width, .height = height, .depth = depth, .device = device,
                           .format = XCOPY_FORMAT_U32, .flags = XCOPY_ARRAY_SPARSE);
    xcopy_array *boxed, *tiled;
    xcopy_pool *pool;
    xcopy_array_info info = {.size = sizeof info};
    assert_ok(xcopy_array_create(ctx, params, &boxed));
    assert_ok(xcopy_array_create(ctx, params, &tiled));
    assert_ok(xcopy_array_query(boxed, &info));
    assert_ok(xcopy_pool_create(ctx, xcopy_pool_params(.bytes = 8 << 20, .device = device), &pool));
    assert_ok(xcopy_array_map(
        ctx,
        xcopy_map_params(.array = boxed, .pool = pool,
                         .region = {.width = width, .height = height, .depth = depth}),
        1, NULL));
    map_singly(tiled, &info, pool);

    const size_t bytes = (size_t)width * height * info.depth * info.element_size;
    require(bytes > 0);
    uint8_t *written = malloc(2 * bytes), *read = written + bytes;
    require(written);
    test_fill_random(written, 2 * bytes, width);
    transfer(boxed, &info, written, true);
    transfer(tiled, &info, read, false);
    const bool same = memcmp(written, read, bytes) == 0;
    free(written);
    require(same);

    assert_ok(xcopy_pool_release(pool, NULL));
    assert_ok(xcopy_array_release(tiled, NULL));
    assert_ok(xcopy_array_release(boxed, NULL));
}

static void a_2d_box_is_row_major(void **device)
{
    check_order(*(int *)*device, 512, 384, 0);
}

static void a_clipped_2d_box_takes_whole_tiles(void **device)
{
    check_order(*(int *)*device, 300, 200, 0);
}

static void a_3d_box_is_in_x_y_z_order(void **device)
{
    check_order(*(int *)*device, 128, 96, 80);
}

static void a_clipped_3d_box_takes_whole_tiles(void **device)
{
    check_order(*(int *)*device, 70, 100, 40);
}

int main(void)
{
    int device = TEST_DEVICE;
    if (device != XCOPY_HOST)
        test_require_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_2d_box_is_row_major, &device),
        cmocka_unit_test_prestate(a_clipped_2d_box_takes_whole_tiles, &device),
        cmocka_unit_test_prestate(a_3d_box_is_in_x_y_z_order, &device),
        cmocka_unit_test_prestate(a_clipped_3d_box_takes_whole_tiles, &device),
    };
    assert_ok(xcopy_open(NULL, &ctx));
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    xcopy_close(ctx);
    return failed;
}
