/* Planes, borders and sparse arrays. */
#include "fixture.h"

#include <string.h>

static void nv12_chroma_rounds_up(void **state)
{
    (void)state;
    enum {
        LUMA = 5 * 3,
        BYTES = LUMA + 2 * 6
    };
    const uint8_t *bytes = allocate_random(BYTES, 1), *y = bytes, *uv = bytes + LUMA;
    const xcopy_image image =
        xcopy_image_nv12(allocate_from(under_test->src, bytes, BYTES), 5, 3, 0);
    assert_int_equal(image.planes[1].height, 2);
    assert_int_equal(image.planes[1].width * image.planes[1].pixel_size, 6);

    uint8_t *tile = allocate_guarded(under_test->dst, 8);
    int32_t origin[] = {1, 0};
    const xcopy_tiles_params *crop =
        xcopy_tiles_params(.images = &image, .tiles = {{tile}}, .tile_width = 3, .tile_height = 1,
                           .count = 1, .origins = {origin});
    assert_int_not_equal(xcopy_gather(rig.ctx, crop, queue), XCOPY_OK);
    assert_holds(tile, allocate_guarded(XCOPY_KIND_HOST, 8), 8);

    origin[0] = origin[1] = 2;
    assert_ok(xcopy_gather(rig.ctx, crop, queue));
    const uint8_t want[] = {y[12], y[13], y[14], uv[8], uv[9], uv[10], uv[11], GUARD};
    assert_holds(tile, want, sizeof want);
}

static void planes_have_their_own_offsets_and_pitches(void **state)
{
    (void)state;
    const size_t width = 640, height = 360, uv_offset = 262144, uv_pitch = 768;
    const size_t bytes = uv_offset + height / 2 * uv_pitch, packed = width * height * 3 / 2;
    const uint8_t *frame = allocate_random(bytes, 2),
                  *src = allocate_from(under_test->src, frame, bytes);
    xcopy_image image = xcopy_image_nv12(src, 640, 360, width);
    image.planes[1].ptr = src;
    image.planes[1].offset = uv_offset;
    image.planes[1].row_pitch = uv_pitch;
    uint8_t *tile = allocate_guarded(under_test->dst, packed + 1);
    assert_ok(xcopy_gather(rig.ctx,
                           xcopy_tiles_params(.images = &image, .tiles = {{tile}},
                                              .tile_width = 640, .tile_height = 360, .count = 1,
                                              .origins = {(const int32_t[]){0, 0}}),
                           queue));

    uint8_t *want = memcpy(allocate_guarded(XCOPY_KIND_HOST, packed + 1), frame, width * height);
    for (size_t y = 0; y < height / 2; y++)
        memcpy(want + (height + y) * width, frame + uv_offset + y * uv_pitch, width);
    assert_holds(tile, want, packed + 1);
}

/* Moves a tile of 3 x 3 at (-1, -1) out of or into an image of 3 x 3. The source holds 1 to 9. */
static void check_corner(bool scatter, xcopy_padding padding, const uint8_t want[10])
{
    const uint8_t *src = allocate_from(under_test->src, "\1\2\3\4\5\6\7\10\11", 9);
    uint8_t *dst = allocate_guarded(under_test->dst, 10);
    const xcopy_image image = {{{scatter ? dst : src, .width = 3, .height = 3, .pixel_size = 1}}};
    const xcopy_tiles_params *params =
        xcopy_tiles_params(.images = &image, .tiles = {{scatter ? src : dst}}, .tile_width = 3,
                           .tile_height = 3, .count = 1, .origins = {(const int32_t[]){-1, -1}},
                           .padding = padding);
    assert_ok((scatter ? xcopy_scatter : xcopy_gather)(rig.ctx, params, queue));
    assert_holds(dst, want, 10);
}

static void gather_pads_a_corner(void **state)
{
    (void)state;
    check_corner(false, XCOPY_PAD_CONSTANT, (const uint8_t[]){0, 0, 0, 0, 1, 2, 0, 4, 5, GUARD});
    check_corner(false, XCOPY_PAD_EDGE, (const uint8_t[]){1, 1, 2, 1, 1, 2, 4, 4, 5, GUARD});
}

static void gather_mirrors_and_wraps_a_corner(void **state)
{
    (void)state;
    check_corner(false, XCOPY_PAD_REFLECT, (const uint8_t[]){5, 4, 5, 2, 1, 2, 5, 4, 5, GUARD});
    check_corner(false, XCOPY_PAD_SYMMETRIC, (const uint8_t[]){1, 1, 2, 1, 1, 2, 4, 4, 5, GUARD});
    check_corner(false, XCOPY_PAD_WRAP, (const uint8_t[]){9, 7, 8, 3, 1, 2, 6, 4, 5, GUARD});
}

static void scatter_clips_a_corner(void **state)
{
    (void)state;
    check_corner(true, XCOPY_PAD_CONSTANT,
                 (const uint8_t[]){5, 6, GUARD, 8, 9, GUARD, GUARD, GUARD, GUARD, GUARD});
}

/* Maps or unmaps all of one level and layer: its tiles, or the tail that it lies in. */
static void map_level(xcopy_array *array, const xcopy_region *all, xcopy_pool *pool)
{
    xcopy_array_info info = {.size = sizeof info};
    assert_ok(xcopy_array_query(array, &info));
    xcopy_map_params *entry = xcopy_map_params(.array = array, .region = *all, .pool = pool);
    if (all->level >= info.tail_level) {
        entry->part = XCOPY_MAP_TAIL;
        entry->region = (xcopy_region){.layer = info.tail_count > 1 ? all->layer : 0};
        entry->tail_bytes = info.tail_bytes;
    }
    assert_ok(xcopy_array_map(rig.ctx, entry, 1, queue));
}

static void check_sparse(uint32_t width, uint32_t height, uint32_t levels, uint32_t layers)
{
    const int device = under_test->abilities & GPU ? 0 : XCOPY_HOST;
    enum {
        SPARE = 64
    };
    const size_t most = (size_t)width * height * sizeof(float);
    const uint8_t *data = allocate_random(most + SPARE, 3),
                  *zeros = memset(allocate(XCOPY_KIND_HOST, most), 0, most);
    const xcopy_side src = {allocate_from(under_test->src, data, most + SPARE)},
                     dst = {allocate_guarded(under_test->dst, most)};
    xcopy_array *array;
    xcopy_pool *pool;
    assert_ok(
        xcopy_array_create(rig.ctx,
                           xcopy_array_params(.width = width, .height = height, .levels = levels,
                                              .layers = layers, .format = XCOPY_FORMAT_F32,
                                              .device = device, .flags = XCOPY_ARRAY_SPARSE),
                           &array));
    assert_ok(
        xcopy_pool_create(rig.ctx, xcopy_pool_params(.bytes = 2 << 20, .device = device), &pool));

    for (uint32_t n = 0; n < xc_max(levels, 1) * xc_max(layers, 1); n++) {
        const uint32_t layer = n % (uint32_t)xc_max(layers, 1),
                       level = n / (uint32_t)xc_max(layers, 1);
        const xcopy_region all = {level, layer, .width = (uint32_t)xc_max(width >> level, 1),
                                  .height = (uint32_t)xc_max(height >> level, 1)};
        const xcopy_side inside = {.array = array, .level = level, .layer = layer};
        xcopy_memcpy3d_params in = *xcopy_memcpy3d_params(.src = src, .dst = inside,
                                                          .width = all.width * sizeof(float),
                                                          .height = all.height, .depth = 1),
                              out = in;
        in.src.offset = n; /* so that no two hold the same bytes */
        out.src = inside;
        out.dst = dst;

        map_level(array, &all, pool);
        assert_ok(xcopy_memcpy3d(rig.ctx, &in, queue));
        assert_ok(xcopy_memcpy3d(rig.ctx, &out, queue));
        assert_holds(dst.ptr, data + in.src.offset, in.width * in.height);
        map_level(array, &all, NULL);
        assert_ok(xcopy_memcpy3d(rig.ctx, &out, queue));
        assert_holds(dst.ptr, zeros, in.width * in.height);
    }
    assert_ok(xcopy_pool_release(pool, queue));
    assert_ok(xcopy_array_release(array, queue));
}

static void every_level_and_layer_of_a_sparse_array_maps(void **state)
{
    (void)state;
    check_sparse(512, 512, 10, 2);
}

static void a_sparse_array_can_be_all_tail(void **state)
{
    (void)state;
    check_sparse(64, 64, 0, 0);
    check_sparse(64, 64, 7, 0);
}

static void sparse_tiles_are_clipped_at_the_edge(void **state)
{
    (void)state;
    check_sparse(300, 200, 0, 0);
    check_sparse(300, 200, 9, 0);
}

const known_case image_cases[] = {
    KNOWN_CASE(nv12_chroma_rounds_up, LISTS),
    KNOWN_CASE(planes_have_their_own_offsets_and_pitches, LISTS),
    KNOWN_CASE(gather_pads_a_corner, LISTS),
    KNOWN_CASE(gather_mirrors_and_wraps_a_corner, LISTS),
    KNOWN_CASE(scatter_clips_a_corner, LISTS),
    KNOWN_CASE(every_level_and_layer_of_a_sparse_array_maps, MAPS),
    KNOWN_CASE(a_sparse_array_can_be_all_tail, MAPS),
    KNOWN_CASE(sparse_tiles_are_clipped_at_the_edge, MAPS),
    {0},
};
