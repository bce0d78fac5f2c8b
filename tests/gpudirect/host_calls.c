/* What the conformance cases leave out: host calls too large for one launch, and who served them.
 */
#include <string.h>

#include "rig.h"

#define LITTLE_SCRATCH "[core]\nscratch = 1 MiB"

static void an_index_list_larger_than_scratch(void **state)
{
    enum {
        COUNT = 50000,
        ELEMENT = 24,
        LAYERS = 2
    };
    test_rig *rig = *state;
    const size_t layer = (size_t)COUNT * ELEMENT;
    test_memory *src = rig_memory(rig, XCOPY_KIND_PINNED, LAYERS * layer);
    test_memory *dst = rig_memory(rig, XCOPY_KIND_DEVICE, LAYERS * layer);
    static int64_t index[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        index[i] = i % 101 ? (int64_t)test_flood_source(i, COUNT) : -1;
        for (size_t l = 0; l < LAYERS && index[i] >= 0; l++)
            memcpy(dst->model + l * layer + i * ELEMENT,
                   src->model + l * layer + index[i] * ELEMENT, ELEMENT);
    }
    xcopy_dma_params params = {sizeof params, .count = COUNT,
                               .src_index = {index, XCOPY_LIST_INT64}};
    params.src = (xcopy_buffer_array){src->ptr, .element_size = ELEMENT, .count = COUNT,
                                      .layer_count = LAYERS};
    params.dst = params.src;
    params.dst.ptr = dst->ptr;
    assert_ok(xcopy_dma(rig->ctx, &params, rig->queue));
    memset(index, 0, sizeof index);
    assert_ok(xcopy_queue_wait(rig->queue));
    rig_expect_models(rig);
}

/* Each tile is one image of 2 x 1 pixels, with the first repeated. */
static void more_images_than_fit_in_scratch(void **state)
{
    enum {
        IMAGES = 1500,
        COUNT = 9000
    };
    test_rig *rig = *state;
    test_memory *pixels = rig_memory(rig, XCOPY_KIND_PINNED, (size_t)2 * IMAGES);
    test_memory *tiles = rig_memory(rig, XCOPY_KIND_DEVICE, (size_t)3 * COUNT);
    static xcopy_image images[IMAGES];
    static int32_t origins[COUNT][2], index[COUNT];
    for (size_t i = 0; i < IMAGES; i++)
        images[i].planes[0] =
            (xcopy_plane){pixels->ptr + 2 * i, .width = 2, .height = 1, .pixel_size = 1};
    for (size_t i = 0; i < COUNT; i++) {
        origins[i][0] = -1;
        index[i] = (int32_t)(i * 77 % IMAGES);
        const uint8_t *from = pixels->model + (size_t)2 * index[i];
        memcpy(tiles->model + 3 * i, (uint8_t[]){from[0], from[0], from[1]}, 3);
    }
    assert_ok(xcopy_gather(
        rig->ctx,
        xcopy_tiles_params(.images = images, .image_count = IMAGES, .tiles = {{tiles->ptr}},
                           .tile_width = 3, .tile_height = 1, .count = COUNT, .origins = {origins},
                           .image_index = {index}, .padding = XCOPY_PAD_EDGE),
        rig->queue));
    assert_ok(xcopy_queue_wait(rig->queue));
    rig_expect_models(rig);
}

static void only_the_proxy_refuses_a_capture(void **state)
{
    test_rig *rig = *state;
    xcopy_dma_params params = {sizeof params, .count = 1};
    params.src = (xcopy_buffer_array){rig_memory(rig, XCOPY_KIND_PINNED, 64)->ptr,
                                      .element_size = 64, .count = 1};
    params.dst = params.src;
    params.dst.ptr = rig_memory(rig, XCOPY_KIND_DEVICE, 64)->ptr;
    CUgraph graph;
    assert_cu(StreamBeginCapture, rig->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    if (rig->proxy)
        assert_refused(xcopy_dma(rig->ctx, &params, rig->queue), XCOPY_ERR_CAPTURE, "the proxy");
    else
        assert_ok(xcopy_dma(rig->ctx, &params, rig->queue));
    assert_cu(StreamEndCapture, rig->stream, &graph);
    assert_cu(GraphDestroy, graph);
    rig_expect_models(rig);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(an_index_list_larger_than_scratch, LITTLE_SCRATCH),
        ON_BOTH_ENGINES(more_images_than_fit_in_scratch, LITTLE_SCRATCH),
        ON_BOTH_ENGINES(only_the_proxy_refuses_a_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
