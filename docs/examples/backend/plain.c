/*
 * A complete backend: memcpy3D, DMA and gather/scatter in host memory, by plain memcpy.
 * docs/backends.md walks through it.
 */
#include <stdlib.h>
#include <string.h>

#include <xcopy/backend.h>

typedef struct plain {
    const xcopy_host *host;
    uint64_t max_bytes;
} plain;

static const xcopy_option options[] = {
    {.name = "max_bytes", .type = XCOPY_OPTION_BYTES, .fallback = "1 GiB"},
};

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    plain *self = malloc(sizeof *self);
    if (!self)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no memory for the backend %s", host->name);
    *self = (plain){host, values[0].number};
    *state = self;
    return XCOPY_OK;
}

static void stop(void *state)
{
    free(state);
}

static bool in_host_memory(const xcopy_place *place)
{
    return place->kind == XCOPY_KIND_HOST || place->kind == XCOPY_KIND_PINNED;
}

/* Host lists have been checked by the core. Taking no others saves checking and reporting. */
static bool is_host_list(const xcopy_list_view *list)
{
    return !list->ptr || list->place.kind == XCOPY_KIND_HOST;
}

static bool has_only_host_lists(const xcopy_request *request)
{
    const xcopy_dma_work *dma = &request->dma;
    const xcopy_tile_work *tiles = &request->gather_scatter;
    switch (request->op) {
    case XCOPY_OP_DMA:
        return is_host_list(&dma->src.index) && is_host_list(&dma->dst.index) &&
               !dma->live_count.ptr;
    case XCOPY_OP_GATHER_SCATTER:
        return is_host_list(&tiles->origins) && is_host_list(&tiles->image_index) &&
               !tiles->live_count.ptr;
    default:
        return true;
    }
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    const plain *self = state;
    if (!in_host_memory(&request->src) || !in_host_memory(&request->dst))
        return "it reaches only linear host memory";
    if (lane->capturing)
        return "a copy by the CPU cannot be part of a graph";
    if (!has_only_host_lists(request))
        return "it takes no device lists";
    if (request->bytes > self->max_bytes)
        return "the request is larger than max_bytes";
    return NULL;
}

static void copy_boxes(const xcopy_memcpy3d_work *work)
{
    for (const xcopy_box *box = work->boxes; box < work->boxes + work->count; box++)
        for (uint64_t z = 0; z < box->depth; z++)
            for (uint64_t y = 0; y < box->height; y++)
                memcpy(box->dst.ptr + z * box->dst.slice_pitch + y * box->dst.row_pitch,
                       box->src.ptr + z * box->src.slice_pitch + y * box->src.row_pitch,
                       box->width);
}

static int64_t value_at(const xcopy_list_view *list, uint64_t i)
{
    return xcopy_list_at(list->ptr, list->width, i);
}

static void copy_elements(const xcopy_dma_work *work)
{
    for (uint64_t i = 0; i < work->count; i++) {
        const int64_t from = value_at(&work->src.index, i), to = value_at(&work->dst.index, i);
        if (from == -1 || to == -1)
            continue;
        for (uint32_t layer = 0; layer < work->layers; layer++)
            memcpy(work->dst.bases[layer] + (uint64_t)to * work->dst.stride,
                   work->src.bases[layer] + (uint64_t)from * work->src.stride, work->length);
    }
}

static void move_tile(const xcopy_tile_work *work, uint64_t i, const xcopy_plane_view *image)
{
    const int64_t left =
        xcopy_border_origin(value_at(&work->origins, 2 * i + work->yx) >> work->shift_x,
                            work->tile_width, image->width, work->padding);
    const int64_t top =
        xcopy_border_origin(value_at(&work->origins, 2 * i + !work->yx) >> work->shift_y,
                            work->tile_height, image->height, work->padding);
    const size_t size = work->pixel_size;
    for (uint32_t y = 0; y < work->tile_height; y++) {
        const int64_t row = xcopy_border_pixel(top + y, image->height, work->padding);
        uint8_t *in_tile = work->tiles + i * work->tile_stride + y * work->row_pitch;
        for (uint32_t x = 0; x < work->tile_width; x++, in_tile += size) {
            const int64_t column = xcopy_border_pixel(left + x, image->width, work->padding);
            uint8_t *in_image = NULL;
            if (row >= 0 && column >= 0)
                in_image = image->ptr + (uint64_t)row * image->row_pitch + (uint64_t)column * size;
            if (!work->scatter)
                memcpy(in_tile, in_image ? in_image : work->value, size);
            else if (in_image)
                memcpy(in_image, in_tile, size);
        }
    }
}

static void move_tiles(const xcopy_tile_work *work)
{
    for (uint64_t i = 0; i < work->count; i++) {
        const int64_t image = work->image_index.ptr ? value_at(&work->image_index, i) : 0;
        if (image != -1)
            move_tile(work, i, &work->images[image]);
    }
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    /* Work that is ahead in the queue may still be writing the source. */
    const plain *self = state;
    const xcopy_status status = self->host->wait(lane);
    if (status != XCOPY_OK)
        return status;

    if (request->op == XCOPY_OP_MEMCPY3D)
        copy_boxes(&request->memcpy3d);
    else if (request->op == XCOPY_OP_DMA)
        copy_elements(&request->dma);
    else
        move_tiles(&request->gather_scatter);
    return XCOPY_OK;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table table = {.size = sizeof table, .supports = supports, .run = run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("plain"),
        .options = options,
        .option_count = sizeof options / sizeof *options,
        .start = start,
        .stop = stop,
        .memcpy3d = &table,
        .dma = &table,
        .gather_scatter = &table,
    };
    return &backend;
}
