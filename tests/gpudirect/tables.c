/* The core's side of a datapath, against a backend that only keeps what it is given. */
#include "rig.h"

enum {
    BYTES = 4096
};

typedef struct fixture {
    xcopy_context *ctx;
    xcopy_queue *queue;
    xcopy_buffer *device, *pinned;
} fixture;

#define PROVIDERS "[backend cpu]\npath = libxcopy-cpu.so\n[backend cuda]\npath = libxcopy-cuda.so\n"

static int setup(void **state)
{
    static fixture f;
    assert_ok(xcopy_open(
        xcopy_open_params(.config_text = PROVIDERS "[backend keeper]\npath = " KEEPER "\n"),
        &f.ctx));
    assert_ok(xc_driver_load(xcopy_error_set));
    assert_ok(xcopy_queue_create(f.ctx, NULL, &f.queue));
    assert_ok(xcopy_buffer_create(f.ctx, xcopy_buffer_params(BYTES, XCOPY_KIND_DEVICE), &f.device));
    assert_ok(xcopy_buffer_create(f.ctx, xcopy_buffer_params(BYTES, XCOPY_KIND_PINNED), &f.pinned));
    *state = &f;
    return 0;
}

static int teardown(void **state)
{
    fixture *f = *state;
    assert_ok(xcopy_buffer_release(f->device, NULL));
    assert_ok(xcopy_buffer_release(f->pinned, NULL));
    xcopy_queue_release(f->queue);
    xcopy_close(f->ctx);
    return 0;
}

static xcopy_datapath *create(fixture *f, xcopy_handle *handle)
{
    const xcopy_buffer_array arrays[] = {
        {.buffer = f->pinned, .offset = 8, .element_size = 10, .count = 3},
        {.buffer = f->device, .element_size = 16, .stride = 20, .count = 5, .layer_count = 2},
    };
    const xcopy_image image = xcopy_image_nv12(xcopy_buffer_ptr(f->pinned), 5, 3, 16);
    xcopy_datapath *datapath;
    assert_ok(xcopy_datapath_create(
        f->ctx, xcopy_datapath_params(arrays, &image, 2, 1, .value = {{16}, {128, 129}}), NULL,
        &datapath));
    assert_ok(xcopy_datapath_handle(datapath, XCOPY_HANDLE_VERSION, handle));
    return datapath;
}

static void the_tables_describe_the_memory(void **state)
{
    fixture *f = *state;
    xcopy_handle handle;
    xcopy_datapath *datapath = create(f, &handle);
    const uint8_t *pinned = xcopy_buffer_ptr(f->pinned), *device = xcopy_buffer_ptr(f->device);
    assert_true(handle.array_count == 2 && handle.image_count == 1);
    assert_int_equal(handle.ring.timeout_ns, 2000000000);

    const xcopy_handle_array *flat = &handle.arrays[0], *layered = &handle.arrays[1];
    assert_true(flat->front.base == pinned + 8 && flat->stride == 10 && flat->layer_count == 1);
    assert_int_equal(flat->front.region, XCOPY_REGION_HOST);
    assert_true(layered->element_size == 16 && layered->stride == 20 && layered->count == 5);
    const xcopy_handle_layer *second = &handle.layers[layered->first_layer + 1];
    assert_ptr_equal(second->base, device + 100);
    assert_int_equal(second->region, 2 * XCOPY_REGION_STEP | XCOPY_REGION_GPU);

    const xcopy_handle_plane *chroma = &handle.images[0].planes[1];
    assert_true(chroma->address == (uintptr_t)pinned + 48 && chroma->row_pitch == 16);
    assert_true(chroma->width == 3 && chroma->height == 2 && chroma->pixel_size == 2);
    assert_true(chroma->shift_x == 1 && chroma->shift_y == 1 && chroma->value[1] == 129);
    assert_int_equal(chroma->region, 4 * XCOPY_REGION_STEP | XCOPY_REGION_HOST);
    assert_int_equal(chroma[1].form, XCOPY_PLANE_NONE);

    xcopy_datapath_info info = {sizeof info};
    assert_ok(xcopy_datapath_query(datapath, &info));
    assert_string_equal(info.engine, "none");
    assert_refused(xcopy_datapath_handle(datapath, 0, &handle), XCOPY_ERR_UNAVAILABLE, "version");
    assert_ok(xcopy_datapath_release(datapath, f->queue));
}

static void each_report_is_put_into_words_once(void **state)
{
    static const struct {
        xcopy_status status;
        const char *words;
    } reports[] = {
        [XCOPY_CAUSE_VERSION] = {XCOPY_ERR_INVALID, "version -7"},
        [XCOPY_CAUSE_ARRAY] = {XCOPY_ERR_RANGE, "no array -7"},
        [XCOPY_CAUSE_LAYER] = {XCOPY_ERR_RANGE, "array 65535 has no layer -7"},
        [XCOPY_CAUSE_INDEX] = {XCOPY_ERR_RANGE, "array 65535 has no element -7"},
        [XCOPY_CAUSE_SLICE] = {XCOPY_ERR_RANGE, "a slice"},
        [XCOPY_CAUSE_IMAGE] = {XCOPY_ERR_RANGE, "no image -7"},
        [XCOPY_CAUSE_TILE_SIZE] = {XCOPY_ERR_RANGE, "does not fit"},
        [XCOPY_CAUSE_LENGTHS] = {XCOPY_ERR_INVALID, "7 bytes shorter"},
        [XCOPY_CAUSE_ORIGIN] = {XCOPY_ERR_INVALID, "origin -7"},
        [XCOPY_CAUSE_PADDING] = {XCOPY_ERR_INVALID, "padding is -7"},
        [XCOPY_CAUSE_OVERLAP] = {XCOPY_ERR_OVERLAP, "overlaps"},
        [XCOPY_CAUSE_RING_FULL] = {XCOPY_ERR_TIMEOUT, "stayed full"},
        [XCOPY_CAUSE_WAIT] = {XCOPY_ERR_TIMEOUT, "did not complete"},
        [0] = {XCOPY_ERR_INVALID, "its report is"},
    };
    fixture *f = *state;
    xcopy_handle handle;
    xcopy_datapath *datapath = create(f, &handle);
    for (size_t cause = 0; cause < sizeof reports / sizeof *reports; cause++) {
        *handle.status = XCOPY_REPORT(cause, 65535, -7);
        assert_refused(xcopy_datapath_wait(datapath, f->queue), reports[cause].status,
                       reports[cause].words);
        assert_ok(xcopy_datapath_check(datapath));
    }
    assert_ok(xcopy_datapath_release(datapath, NULL));
}

static void bad_parameters_are_refused_by_name(void **state)
{
    fixture *f = *state;
    xcopy_datapath *datapath = NULL;
    static uint8_t pageable[64];
    const xcopy_buffer *buffer = f->device;
    const xcopy_buffer_array arrays[] = {{.buffer = buffer, .element_size = 8, .count = 8},
                                         {pageable, .element_size = 8, .count = 8},
                                         {.buffer = buffer, .element_size = 8, .count = BYTES}};
    const xcopy_image image = {{{.buffer = buffer, .width = 4, .height = 4, .pixel_size = 17}}};
    const struct {
        const xcopy_datapath_params *params;
        xcopy_status status;
        const char *words;
    } cases[] = {
        {NULL, XCOPY_ERR_INVALID, "params"},
        {xcopy_datapath_params(), XCOPY_ERR_INVALID, "no array"},
        {xcopy_datapath_params(.array_count = 1), XCOPY_ERR_INVALID, "arrays is NULL"},
        {xcopy_datapath_params(arrays, .array_count = 4097), XCOPY_ERR_RANGE, "limit of 4096"},
        {xcopy_datapath_params(arrays, .array_count = 2), XCOPY_ERR_INVALID, "arrays[1]: a GPU"},
        {xcopy_datapath_params(arrays + 2, .array_count = 1), XCOPY_ERR_RANGE, "arrays[0]"},
        {xcopy_datapath_params(arrays, .array_count = 1), XCOPY_ERR_UNAVAILABLE,
         "keeper: it keeps"},
        {xcopy_datapath_params(arrays, &image, 1, 0), XCOPY_ERR_INVALID, "image_count is 0"},
        {xcopy_datapath_params(arrays, &image, 1, 1), XCOPY_ERR_INVALID, "images[0]: plane 0"},
        {xcopy_datapath_params(arrays, .array_count = 1, .flags = 1), XCOPY_ERR_INVALID, "flags"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(xcopy_datapath_create(f->ctx, cases[i].params, NULL, &datapath),
                       cases[i].status, cases[i].words);
    assert_null(datapath);

    CUgraph graph;
    assert_cu(StreamBeginCapture, xcopy_queue_stream(f->queue), CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_refused(xcopy_datapath_create(f->ctx, xcopy_datapath_params(arrays, .array_count = 1),
                                         f->queue, &datapath),
                   XCOPY_ERR_CAPTURE, "before the capture");
    assert_cu(StreamEndCapture, xcopy_queue_stream(f->queue), &graph);
    assert_cu(GraphDestroy, graph);
}

static void without_a_backend_for_it_there_is_no_datapath(void **state)
{
    fixture *f = *state;
    xcopy_context *ctx;
    xcopy_datapath *datapath;
    const xcopy_buffer_array array = {xcopy_buffer_ptr(f->device), .element_size = 8, .count = 8};
    assert_ok(xcopy_open(xcopy_open_params(.config_text = PROVIDERS), &ctx));
    assert_refused(xcopy_datapath_create(ctx, xcopy_datapath_params(&array, .array_count = 1), NULL,
                                         &datapath),
                   XCOPY_ERR_UNAVAILABLE, "offers a GPU datapath");
    assert_refused(xcopy_datapath_check(NULL), XCOPY_ERR_INVALID, "datapath is NULL");
    assert_ok(xcopy_datapath_release(NULL, NULL));
    xcopy_close(ctx);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tables_describe_the_memory),
        cmocka_unit_test(each_report_is_put_into_words_once),
        cmocka_unit_test(bad_parameters_are_refused_by_name),
        cmocka_unit_test(without_a_backend_for_it_there_is_no_datapath),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
