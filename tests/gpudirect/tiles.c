/* Tile transfers that kernels enqueue, against a pixel-by-pixel model. */
#include <string.h>

#include "rig.h"

enum {
    WIDTH = 61,
    HEIGHT = 23,
    PITCH = 1031,
    ROOM = 40003, /* bytes for each tile; odd, so that they start at every alignment */
    TILES = 60,
};

static const uint8_t values[2][XCOPY_MAX_PIXEL] = {
    {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, {128, 129}};

/* An image, and where the model of each plane starts. Models have the pitch PITCH. */
typedef struct picture {
    xcopy_image image;
    uint8_t *models[2];
} picture;

/* Folds by steps, as NumPy's description does, and shares nothing with border.h. */
static long long fold(long long at, long long extent, int padding)
{
    while (at < 0 || at >= extent) {
        if (padding == XCOPY_PAD_CONSTANT)
            return -1;
        if (padding == XCOPY_PAD_EDGE)
            at = at < 0 ? 0 : extent - 1;
        else if (padding == XCOPY_PAD_WRAP)
            at += at < 0 ? extent : -extent;
        else if (padding == XCOPY_PAD_REFLECT)
            at = at < 0 ? -at : 2 * extent - 2 - at;
        else
            at = at < 0 ? -at - 1 : 2 * extent - 1 - at;
    }
    return at;
}

static void model_request(const picture *pic, const test_request *r, uint8_t *tile)
{
    const bool scatter = r->action == TEST_SCATTER;
    const int padding = scatter ? XCOPY_PAD_CONSTANT : r->padding;
    for (int p = 0; p < 2 && pic->models[p]; p++) {
        const xcopy_plane *plane = &pic->image.planes[p];
        const long long step = p + 1, size = plane->pixel_size;
        const long long width = (r->width + p) / step, height = (r->height + p) / step;
        for (long long i = 0; i < width * height; i++, tile += size) {
            const long long x = fold(r->x / step + i % width, plane->width, padding);
            const long long y = fold(r->y / step + i / width, plane->height, padding);
            if (x >= 0 && y >= 0 && scatter)
                memcpy(pic->models[p] + y * PITCH + x * size, tile, (size_t)size);
            else if (!scatter)
                memcpy(tile, x < 0 || y < 0 ? values[p] : pic->models[p] + y * PITCH + x * size,
                       (size_t)size);
        }
    }
}

/* Gathers random tiles, some far away; then scatters a grid that overhangs every edge. */
static void exercise(test_rig *rig, const picture *pic, test_memory *tiles, const char *script)
{
    const xcopy_buffer_array array = {
        .buffer = tiles->buffer, .element_size = ROOM, .count = TILES};
    xcopy_datapath_params params = {sizeof params, &array, &pic->image, 1, 1};
    memcpy(params.value, values, sizeof values);
    rig_datapath(rig, &params);

    static uint64_t seed = 9;
    const long long step = pic->models[1] ? 2 : 1;
    test_request requests[TILES];
    for (long long i = 0; i < TILES; i++) {
        const long long reach = i % 6 ? 12 : 500;
        test_request *r = &requests[i];
        *r = (test_request){.dst = {0, i}, .action = TEST_GATHER, .padding = (int)(i % 5)};
        r->x = ((long long)(test_random(&seed) % (WIDTH + 2 * reach)) - reach * 2) / step * step;
        r->y = ((long long)(test_random(&seed) % (HEIGHT + 2 * reach)) - reach * 2) / step * step;
        r->width = test_random(&seed) % 80 + 1;
        r->height = test_random(&seed) % 30 + 1;
        model_request(pic, r, tiles->model + i * ROOM);
    }
    rig_run_ok(rig, script, requests, TILES);

    for (long long i = 0; i < 20; i++) {
        requests[i] = (test_request){.dst = {0, i},
                                     .action = TEST_SCATTER,
                                     .x = i % 4 * 26 - 4,
                                     .y = i / 4 * 10 - 12,
                                     .width = 23,
                                     .height = 7};
        model_request(pic, &requests[i], tiles->model + i * ROOM);
    }
    rig_run_ok(rig, script, requests, 20);
    rig_expect_models(rig);
}

static void linear_planes_of_every_pixel_size(void **state)
{
    test_rig *rig = *state;
    const xcopy_kind kinds[] = {XCOPY_KIND_DEVICE, XCOPY_KIND_PINNED};
    test_memory *images[2], *tiles[2];
    for (int i = 0; i < 2; i++) {
        images[i] = rig_memory(rig, kinds[i], (size_t)PITCH * HEIGHT);
        tiles[i] = rig_memory(rig, kinds[i], (size_t)ROOM * TILES);
    }
    for (uint32_t size = 1; size <= XCOPY_MAX_PIXEL; size++) {
        const picture pic = {{{{images[size % 2]->ptr, .row_pitch = PITCH, .width = WIDTH,
                                .height = HEIGHT, .pixel_size = size}}},
                             {images[size % 2]->model}};
        exercise(rig, &pic, tiles[size / 2 % 2], rig_scripts[size % SCOPES]);
    }
}

static void nv12(void **state)
{
    test_rig *rig = *state;
    test_memory *frame = rig_memory(rig, XCOPY_KIND_PINNED, (size_t)PITCH * HEIGHT * 2);
    test_memory *tiles = rig_memory(rig, XCOPY_KIND_DEVICE, (size_t)ROOM * TILES);
    const picture pic = {xcopy_image_nv12(frame->ptr, WIDTH, HEIGHT, PITCH),
                         {frame->model, frame->model + (size_t)PITCH * HEIGHT}};
    for (int scope = 0; scope < SCOPES; scope++)
        exercise(rig, &pic, tiles, rig_scripts[scope]);
    assert_int_equal(rig_info(rig).descriptors > 0, rig->proxy);
}

static void exchange(test_rig *rig, const xcopy_plane *plane, uint8_t *rows, bool read)
{
    xcopy_array_info info = {sizeof info};
    assert_ok(xcopy_array_query(plane->array, &info));
    CUDA_MEMCPY3D copy = {.srcMemoryType = read ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST,
                          .dstMemoryType = read ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_ARRAY,
                          .WidthInBytes = (size_t)WIDTH * plane->pixel_size,
                          .Height = HEIGHT,
                          .Depth = 1};
    copy.srcArray = copy.dstArray = info.native;
    copy.srcHost = copy.dstHost = rows;
    copy.srcPitch = copy.dstPitch = PITCH;
    copy.srcHeight = copy.dstHeight = HEIGHT;
    *(read ? &copy.srcZ : &copy.dstZ) = plane->layer;
    assert_cu(Memcpy3DAsync, &copy, rig->stream);
    assert_cu(StreamSynchronize, rig->stream);
}

static void planes_in_2d_layered_and_3d_arrays(void **state)
{
    test_rig *rig = *state;
    test_memory *tiles = rig_memory(rig, XCOPY_KIND_DEVICE, (size_t)ROOM * TILES);
    static uint8_t model[PITCH * HEIGHT], got[PITCH * HEIGHT];
    for (uint32_t i = 0; i < 15; i++) {
        const uint32_t size = 1u << i % 5, shape = i % 3, channels = size > 4 ? size / 4 : size;
        xcopy_array *array;
        assert_ok(xcopy_array_create(
            rig->ctx,
            xcopy_array_params(.width = WIDTH, .height = HEIGHT, .layers = shape == 1 ? 3 : 0,
                               .depth = shape == 2 ? 3 : 0, .channels = channels,
                               .format = size > 4 ? XCOPY_FORMAT_U32 : XCOPY_FORMAT_U8),
            &array));
        const picture pic = {{{{.array = array,
                                .width = WIDTH,
                                .height = HEIGHT,
                                .pixel_size = size,
                                .layer = shape}}},
                             {model}};
        test_fill_random(model, sizeof model, i);
        memcpy(got, model, sizeof got);
        exchange(rig, pic.image.planes, model, false);
        exercise(rig, &pic, tiles, rig_scripts[i / 5]);
        exchange(rig, pic.image.planes, got, true);
        assert_memory_equal(got, model, sizeof got);
        assert_ok(xcopy_array_release(array, NULL));
    }
}

/* Origins at both ends of their range. */
static void origins_at_any_distance(void **state)
{
    test_rig *rig = *state;
    test_memory *frame = rig_memory(rig, XCOPY_KIND_PINNED, 9);
    test_memory *tiles = rig_memory(rig, XCOPY_KIND_DEVICE, 12);
    const xcopy_image image = {{{frame->ptr, .width = 3, .height = 3, .pixel_size = 1}}};
    const xcopy_buffer_array array = {tiles->ptr, .element_size = 4, .count = 3};
    rig_datapath(rig, xcopy_datapath_params(&array, &image, 1, 1));
    test_request requests[3];
    for (int i = 0; i < 3; i++)
        requests[i] = (test_request){.dst = {0, i},
                                     .x = INT64_MAX,
                                     .y = INT64_MIN,
                                     2,
                                     2,
                                     i == 0 ? XCOPY_PAD_EDGE : XCOPY_PAD_WRAP,
                                     i == 2 ? TEST_SCATTER : TEST_GATHER};
    rig_run_ok(rig, "script_warp", requests, 3);
    const uint8_t *at = frame->model; /* both ends are 1 modulo 3 */
    memcpy(tiles->model, (uint8_t[]){at[2], at[2], at[2], at[2], at[4], at[5], at[7], at[8]}, 8);
    rig_expect_models(rig);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(linear_planes_of_every_pixel_size),
        ON_BOTH_ENGINES(nv12),
        ON_BOTH_ENGINES(origins_at_any_distance),
        ON_ENGINE(planes_in_2d_layered_and_3d_arrays, "proxy"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
