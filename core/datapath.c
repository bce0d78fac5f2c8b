/* GPU datapaths: validates their memory into a handle's tables, and words what kernels report. */
#include <unistd.h>

#include <xcopy/engine.h>

#include "elements.h"
#include "error.h"
#include "image.h"
#include "lane.h"

#define DEFAULT_TIMEOUT_MS 2000

struct xcopy_datapath {
    xc_object object;
    pid_t pid;
    xcopy_place home; /* its GPU and CUDA context */
    const xcopy_datapath_table *table;
    void *engine;
    xc_holding *holdings;
    xcopy_handle handle;
};

/* The tables, on their way to the backend. Regions are the layers, then four for each image. */
typedef struct tables {
    const xcopy_datapath_params *params;
    xcopy_handle_array *arrays;
    xcopy_handle_layer *layers;
    xcopy_handle_image *images;
    xcopy_place *places; /* of each region */
    uint64_t layer_count;
    const xcopy_place *near; /* a GPU's own memory if there is any, else pinned memory */
    xc_locator locator;
    xc_arena arena;
} tables;

static uint64_t plane_region(const tables *t, uint32_t image, uint32_t plane)
{
    return t->layer_count + (uint64_t)image * XCOPY_MAX_PLANES + plane;
}

static xcopy_status note_place(tables *t, uint64_t region, const xcopy_place *place)
{
    if (place->kind == XCOPY_KIND_HOST || place->device == XCOPY_HOST)
        return xc_fail(XCOPY_ERR_INVALID, "a GPU cannot reach pageable memory or a host array; "
                                          "use pinned memory, or xcopy_buffer_register()");
    t->places[region] = *place;
    if (!t->near || (xc_on_gpu(place) && !xc_on_gpu(t->near)))
        t->near = &t->places[region];
    return XCOPY_OK;
}

static xcopy_status measure_array(tables *t, uint32_t i)
{
    xcopy_buffer_array array = t->params->arrays[i];
    XC_TRY(xc_elements_complete(&array));
    t->arrays[i] = (xcopy_handle_array){.element_size = array.element_size,
                                        .stride = array.stride,
                                        .count = array.count,
                                        .first_layer = (unsigned)t->layer_count,
                                        .layer_count = (unsigned)array.layer_count};
    t->layer_count += array.layer_count;
    return XCOPY_OK;
}

static xcopy_status locate_array(tables *t, uint32_t i)
{
    xcopy_buffer_array array = t->params->arrays[i];
    XC_TRY(xc_elements_complete(&array));
    for (uint32_t layer = 0; layer < array.layer_count; layer++) {
        const uint64_t region = t->arrays[i].first_layer + layer;
        xc_located located;
        xcopy_status status =
            xc_elements_locate(&t->locator, &array, layer, 0, array.element_size, &located);
        if (status == XCOPY_OK)
            status = note_place(t, region, &located.place);
        if (status != XCOPY_OK)
            return array.layer_count > 1 ? xc_prefix(status, "layer %u: ", layer) : status;
        t->layers[region].base = located.ptr;
    }
    return XCOPY_OK;
}

static xcopy_status locate_plane(tables *t, uint32_t i, uint32_t p)
{
    xcopy_plane_view view;
    xc_plane_format format;
    xc_located located;
    XC_TRY(
        xc_plane_resolve(&t->locator, &t->params->images[i].planes[p], &view, &format, &located));
    XC_TRY(note_place(t, plane_region(t, i, p), &located.place));
    xcopy_handle_plane *plane = &t->images[i].planes[p];
    *plane = xcopy_engine_plane(&view, format.pixel_size, t->params->value[p]);
    plane->shift_x = format.shift_x;
    plane->shift_y = format.shift_y;
    if (plane->form == XCOPY_PLANE_NONE)
        return xc_fail(XCOPY_ERR_INVALID,
                       "kernels cannot use an array that is 1D or has no surface");
    return XCOPY_OK;
}

static xcopy_status locate_image(tables *t, uint32_t i)
{
    uint32_t planes;
    XC_TRY(xc_image_planes(&t->params->images[i], &planes));
    t->images[i] = (xcopy_handle_image){0};
    for (uint32_t p = 0; p < planes; p++) {
        const xcopy_status status = locate_plane(t, i, p);
        if (status != XCOPY_OK)
            return xc_prefix(status, "plane %u: ", p);
    }
    return XCOPY_OK;
}

static xcopy_status for_each(tables *t, const char *name, uint32_t count,
                             xcopy_status (*step)(tables *t, uint32_t i))
{
    for (uint32_t i = 0; i < count; i++) {
        const xcopy_status status = step(t, i);
        if (status != XCOPY_OK)
            return xc_prefix(status, "%s[%u]: ", name, i);
    }
    return XCOPY_OK;
}

static xcopy_status check_count(const char *name, const void *items, uint32_t count, uint32_t limit)
{
    if (count > limit)
        return xc_fail(XCOPY_ERR_RANGE, "%s_count is %u, above the limit of %u", name, count,
                       limit);
    if (!items != !count)
        return xc_fail(XCOPY_ERR_INVALID, "%s_count is %u, but %ss is %s", name, count, name,
                       items ? "set" : "NULL");
    return XCOPY_OK;
}

static xcopy_status tables_build(tables *t)
{
    const xcopy_datapath_params *p = t->params;
    XC_TRY(xc_flags_check(p->flags, 0, "flags"));
    XC_TRY(check_count("array", p->arrays, p->array_count, XCOPY_MAX_DATAPATH_ARRAYS));
    XC_TRY(check_count("image", p->images, p->image_count, XCOPY_MAX_IMAGES));
    if (!p->array_count)
        return xc_fail(XCOPY_ERR_INVALID, "there is no array, which every request needs");

    t->arrays = xc_arena_take(&t->arena, p->array_count, sizeof *t->arrays);
    t->images = xc_arena_take(&t->arena, p->image_count, sizeof *t->images);
    if (!t->arrays || !t->images)
        return xc_no_memory();
    XC_TRY(for_each(t, "arrays", p->array_count, measure_array));

    t->layers = xc_arena_take(&t->arena, t->layer_count, sizeof *t->layers);
    t->places = xc_arena_take(&t->arena, plane_region(t, p->image_count, 0), sizeof *t->places);
    if (!t->layers || !t->places)
        return xc_no_memory();
    XC_TRY(for_each(t, "arrays", p->array_count, locate_array));
    return for_each(t, "images", p->image_count, locate_image);
}

static xcopy_status region_on(const tables *t, const xc_lane *lane, uint64_t number,
                              unsigned *region)
{
    xcopy_request probe = {.src = t->places[number], .dst = t->places[number]};
    xc_lane_reach(lane, &probe);
    *region = xcopy_engine_region(&probe.src, &lane->visit.lane, number);
    if (probe.src.reach == XCOPY_REACH_MAPPED)
        return XCOPY_OK;
    return xc_fail(XCOPY_ERR_UNAVAILABLE,
                   "kernels in this CUDA context of GPU %d cannot reach its memory, on GPU %d",
                   lane->visit.lane.device, probe.src.device);
}

/* Completes the tables for the GPU that will use them. */
static xcopy_status tables_bind(tables *t, const xc_lane *lane)
{
    for (uint32_t i = 0; i < t->params->array_count; i++) {
        xcopy_handle_array *array = &t->arrays[i];
        for (uint64_t n = array->first_layer; n < array->first_layer + array->layer_count; n++) {
            const xcopy_status status = region_on(t, lane, n, &t->layers[n].region);
            if (status != XCOPY_OK)
                return xc_prefix(status, "arrays[%u]: ", i);
        }
        array->front = t->layers[array->first_layer];
    }
    for (uint32_t i = 0; i < t->params->image_count; i++) {
        xcopy_handle_plane *planes = t->images[i].planes;
        for (uint32_t p = 0; p < XCOPY_MAX_PLANES && planes[p].form != XCOPY_PLANE_NONE; p++) {
            const xcopy_status status =
                region_on(t, lane, plane_region(t, i, p), &planes[p].region);
            if (status != XCOPY_OK)
                return xc_prefix(status, "images[%u]: ", i);
        }
    }
    return XCOPY_OK;
}

static xcopy_status start_engine(xcopy_datapath *datapath, xc_backend *backend, tables *t,
                                 xc_lane *lane)
{
    xcopy_lane *seen = &lane->visit.lane;
    if (seen->capturing)
        return xc_fail(XCOPY_ERR_CAPTURE, "create the datapath before the capture begins");
    XC_TRY(tables_bind(t, lane));
    datapath->home =
        (xcopy_place){.kind = XCOPY_KIND_DEVICE, .device = seen->device, .context = seen->context};
    datapath->handle = (xcopy_handle){
        .version = XCOPY_HANDLE_VERSION,
        .arrays = t->arrays,
        .layers = t->layers,
        .images = t->images,
        .array_count = t->params->array_count,
        .image_count = t->params->image_count,
        .ring.timeout_ns = xc_or(t->params->timeout_ms, DEFAULT_TIMEOUT_MS) * 1000000,
    };
    lane->plan = &datapath->holdings;
    const xcopy_status status =
        backend->datapath.create(backend->state, seen, &datapath->handle, &datapath->engine);
    if (status != XCOPY_OK)
        return xc_prefix(status, "%s: ", backend->name);
    datapath->table = &backend->datapath;
    return XCOPY_OK;
}

static void datapath_destroy(xc_object *object)
{
    xcopy_datapath *datapath = (xcopy_datapath *)object;
    if (datapath->table && datapath->pid == getpid())
        datapath->table->destroy(datapath->engine);
    xc_holdings_free(&datapath->holdings);
    free(datapath);
}

static xcopy_status datapath_make(xcopy_context *ctx, tables *t, xcopy_queue *queue,
                                  xcopy_datapath **result)
{
    XC_TRY(tables_build(t));
    xc_backend *backend = xc_backend_with_datapath(ctx);
    if (!backend)
        return xc_fail(XCOPY_ERR_UNAVAILABLE, "no loaded backend of %s offers a GPU datapath",
                       *xcopy_config_path(ctx) ? xcopy_config_path(ctx) : "the configuration");
    XC_TRY(xc_backend_start(backend));
    xcopy_datapath *datapath = calloc(1, sizeof *datapath);
    if (!datapath)
        return xc_no_memory();
    datapath->pid = getpid();

    xc_lane lane;
    xcopy_status status = xc_lane_enter(&lane, ctx, queue, t->near);
    if (status == XCOPY_OK)
        status = xc_lane_leave(&lane, start_engine(datapath, backend, t, &lane));
    if (status != XCOPY_OK) {
        datapath_destroy(&datapath->object);
        return status;
    }
    xc_object_init(&datapath->object, ctx, datapath_destroy);
    *result = datapath;
    return XCOPY_OK;
}

xcopy_status xcopy_datapath_create(xcopy_context *ctx, const xcopy_datapath_params *params,
                                   xcopy_queue *queue, xcopy_datapath **datapath)
{
    if (!ctx || !datapath)
        return xc_missing(ctx ? "datapath" : "ctx");
    xcopy_datapath_params ours;
    XC_TRY(xc_sized_read(&ours, sizeof ours, params, "params"));
    tables t = {.params = &ours};
    xc_locator_init(&t.locator, ctx);
    xc_arena_init(&t.arena);
    const xcopy_status status = datapath_make(ctx, &t, queue, datapath);
    xc_arena_free(&t.arena);
    return status;
}

/* A forked child has neither the proxy's thread nor the pinned memory. */
static xcopy_status check_usable(const xcopy_datapath *datapath)
{
    if (!datapath)
        return xc_missing("datapath");
    if (datapath->pid != getpid())
        return xc_fail(XCOPY_ERR_FORKED,
                       "the datapath belongs to the process that forked this one");
    return XCOPY_OK;
}

xcopy_status xcopy_datapath_handle(const xcopy_datapath *datapath, uint32_t version,
                                   xcopy_handle *handle)
{
    XC_TRY(check_usable(datapath));
    if (!handle)
        return xc_missing("handle");
    if (version != XCOPY_HANDLE_VERSION)
        return xc_fail(XCOPY_ERR_UNAVAILABLE, "version is %u, but this library's handles have %d",
                       version, XCOPY_HANDLE_VERSION);
    *handle = datapath->handle;
    return XCOPY_OK;
}

#define STALL_HINT "; a CUDA call that blocks on the host while the kernel runs can stall it"

static xcopy_status describe(uint64_t report)
{
    const xcopy_cause cause = XCOPY_REPORT_CAUSE(report);
    const xcopy_status status = xcopy_cause_status(cause);
    const unsigned subject = XCOPY_REPORT_SUBJECT(report);
    const long long value = XCOPY_REPORT_VALUE(report);
    switch (cause) {
    case XCOPY_CAUSE_VERSION:
        return xc_fail(status, "it was compiled for handles of version %lld", value);
    case XCOPY_CAUSE_ARRAY:
        return xc_fail(status, "there is no array %lld", value);
    case XCOPY_CAUSE_LAYER:
        return xc_fail(status, "array %u has no layer %lld", subject, value);
    case XCOPY_CAUSE_INDEX:
        return xc_fail(status, "array %u has no element %lld", subject, value);
    case XCOPY_CAUSE_SLICE:
        return xc_fail(status, "a slice ends past its element of %lld bytes", value);
    case XCOPY_CAUSE_IMAGE:
        return xc_fail(status, "there is no image %lld", value);
    case XCOPY_CAUSE_TILE_SIZE:
        return xc_fail(status, "a tile does not fit its element of %lld bytes", value);
    case XCOPY_CAUSE_LENGTHS:
        return xc_fail(status, "a source is %lld bytes %s than its destination", llabs(value),
                       value < 0 ? "shorter" : "longer");
    case XCOPY_CAUSE_ORIGIN:
        return xc_fail(status, "origin %lld is off the subsampling grid of image %u", value,
                       subject);
    case XCOPY_CAUSE_PADDING:
        return xc_fail(status, "padding is %lld, which is no mode", value);
    case XCOPY_CAUSE_OVERLAP:
        return xc_fail(status, "a source of %lld bytes overlaps its destination", value);
    case XCOPY_CAUSE_RING_FULL:
        return xc_fail(status,
                       "the proxy's ring stayed full, so a request was not enqueued" STALL_HINT);
    case XCOPY_CAUSE_WAIT:
        return xc_fail(status, "the proxy did not complete a request in time" STALL_HINT);
    }
    return xc_fail(status, "its report is %#" PRIx64, report);
}

xcopy_status xcopy_datapath_check(xcopy_datapath *datapath)
{
    XC_TRY(check_usable(datapath));
    XC_TRY(datapath->table->query(datapath->engine,
                                  &(xcopy_datapath_info){.size = sizeof(xcopy_datapath_info)}));
    const uint64_t report = __atomic_exchange_n(datapath->handle.status, 0, __ATOMIC_ACQUIRE);
    if (!report)
        return XCOPY_OK;
    const xcopy_status status = describe(report);
    return xc_prefix(status, "in a kernel: ");
}

xcopy_status xcopy_datapath_wait(xcopy_datapath *datapath, xcopy_queue *queue)
{
    XC_TRY(check_usable(datapath));
    if (queue) { /* not xcopy_queue_wait(), which would take the queue's own errors */
        xc_lane lane;
        XC_TRY(xc_lane_enter(&lane, datapath->object.ctx, queue, NULL));
        XC_TRY(xc_lane_leave(&lane, xc_lane_wait(&lane)));
    }
    datapath->table->flush(datapath->engine);
    return xcopy_datapath_check(datapath);
}

xcopy_status xcopy_datapath_query(const xcopy_datapath *datapath, xcopy_datapath_info *info)
{
    XC_TRY(check_usable(datapath));
    xcopy_datapath_info ours = {.size = sizeof ours};
    XC_TRY(datapath->table->query(datapath->engine, &ours));
    return xc_sized_write(info, &ours, sizeof ours, "info");
}

xcopy_status xcopy_datapath_release(xcopy_datapath *datapath, xcopy_queue *queue)
{
    return datapath ? xc_object_release(&datapath->object, &datapath->home, queue) : XCOPY_OK;
}
