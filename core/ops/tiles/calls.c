/* Tile gather and scatter: one step for each plane. A step's last address is its tile buffer. */
#include "core/ops/image.h"
#include "core/ops/list.h"
#include "core/ops/tiles/work.h"
#include "core/runtime/error.h"

/* The first image gives a plane its format and place, and the others must agree. */
static xcopy_status add_plane(xc_job *job, xc_step *step, const xcopy_plane *plane, uint64_t image)
{
    xcopy_tile_work *w = &step->request.gather_scatter;
    xc_plane_format format;
    xc_located located;
    XC_TRY(xc_plane_resolve(&job->locator, plane, (xcopy_plane_view *)&w->images[image], &format,
                            &located));
    step->bases[image] = located.base;
    if (image == 0) {
        w->pixel_size = format.pixel_size;
        w->shift_x = format.shift_x;
        w->shift_y = format.shift_y;
        *xc_image_place(&step->request) = located.place;
        return XCOPY_OK;
    }
    if (format.pixel_size != w->pixel_size || format.shift_x != w->shift_x ||
        format.shift_y != w->shift_y)
        return xc_fail(XCOPY_ERR_INVALID, "its pixel_size or subsampling is not the first image's");
    return xc_place_join(xc_image_place(&step->request), &located.place);
}

static xcopy_status add_step(xc_job *job, const xcopy_tile_work *common)
{
    xc_step *step = xc_job_add_step(job);
    if (!step)
        return xc_no_memory();
    xcopy_tile_work *w = &step->request.gather_scatter;
    *w = *common;
    w->images = xc_arena_take(&job->arena, w->image_count, sizeof *w->images);
    step->address_count = w->image_count + 1;
    step->bases = xc_arena_take(&job->arena, step->address_count, sizeof *step->bases);
    return w->images && step->bases ? XCOPY_OK : xc_no_memory();
}

static xcopy_status add_image(xc_job *job, const xcopy_image *images, uint64_t index,
                              const xcopy_tile_work *common)
{
    uint32_t planes;
    XC_TRY(xc_image_planes(&images[index], &planes));
    if (index > 0 && planes != job->step_count)
        return xc_fail(XCOPY_ERR_INVALID, "it has %u planes, and the first image %zu", planes,
                       job->step_count);
    for (uint32_t p = 0; p < planes; p++) {
        if (index == 0)
            XC_TRY(add_step(job, common));
        const xcopy_status status = add_plane(job, &job->steps[p], &images[index].planes[p], index);
        if (status != XCOPY_OK)
            return xc_prefix(status, "plane %u: ", p);
    }
    return XCOPY_OK;
}

/* Sizes one plane of a tile. */
static xcopy_status size_tile(xcopy_tile_work *w, const xcopy_tile_buffer *tiles)
{
    w->tile_width = (uint32_t)xc_divide_up(w->tile_width, 1u << w->shift_x);
    w->tile_height = (uint32_t)xc_divide_up(w->tile_height, 1u << w->shift_y);
    const uint64_t row = xc_tile_row(w);
    if (row > INT32_MAX || w->tile_height > INT32_MAX)
        return xc_fail(XCOPY_ERR_RANGE, "%u rows of %" PRIu64 " bytes are above the limit of %d",
                       w->tile_height, row, INT32_MAX);
    w->row_pitch = xc_or(tiles->row_pitch, row);
    if (w->row_pitch < row)
        return xc_fail(XCOPY_ERR_INVALID,
                       "row_pitch %" PRIu64 " is below a row's %" PRIu64 " bytes", w->row_pitch,
                       row);
    return XCOPY_OK;
}

static bool follows(const xcopy_tile_buffer *tiles, size_t plane)
{
    return plane > 0 && !tiles[plane].ptr && !tiles[plane].buffer;
}

/* How far a plane, which may follow others, reaches into each tile from the first of them. */
static uint64_t plane_end(const xc_job *job, const xcopy_tile_buffer *tiles, size_t plane)
{
    const xcopy_tile_work *w = &job->steps[plane].request.gather_scatter;
    const uint64_t start =
        follows(tiles, plane) ? xc_add(plane_end(job, tiles, plane - 1), tiles[plane].offset) : 0;
    return xc_add(start, xc_mul(w->row_pitch, w->tile_height));
}

static xcopy_status locate_tiles(xc_job *job, const xcopy_tile_buffer *tiles, size_t plane)
{
    size_t first = plane, last = plane;
    while (follows(tiles, first))
        first--;
    while (last + 1 < job->step_count && follows(tiles, last + 1))
        last++;
    xc_step *step = &job->steps[plane];
    xcopy_request *r = &step->request;
    xcopy_tile_work *w = &r->gather_scatter;
    w->tile_stride = xc_or(tiles[first].tile_stride, plane_end(job, tiles, last));
    if (tiles[plane].tile_stride && tiles[plane].tile_stride != w->tile_stride)
        return xc_fail(XCOPY_ERR_INVALID, "it follows plane %zu, so it has that one's tile_stride",
                       first);

    uint64_t offset = tiles[plane].offset;
    if (plane != first)
        offset = xc_add(xc_add(tiles[first].offset, plane_end(job, tiles, plane - 1)), offset);
    xc_shape shape;
    xc_located located;
    XC_TRY(xc_locate(&job->locator, tiles[first].ptr, tiles[first].buffer, offset,
                     xc_tile_shape(w, &shape)->span, &located));
    if (!w->scatter && xc_shape_overlaps_itself(&shape))
        return xc_fail(XCOPY_ERR_OVERLAP, "the tiles overlap at tile_stride %" PRIu64,
                       w->tile_stride);
    xc_tiles_measure(r);
    if (r->bytes > XC_BYTES_MAX)
        return xc_fail(XCOPY_ERR_RANGE, "count and the tile's size overflow a size");

    w->tiles = located.ptr;
    step->bases[w->image_count] = located.base;
    *xc_tile_place(r) = located.place;
    return XCOPY_OK;
}

static xcopy_status add_tiles(xc_job *job, const xcopy_tiles_params *p)
{
    xcopy_status status = XCOPY_OK;
    size_t plane;
    for (plane = 0; plane < job->step_count && status == XCOPY_OK; plane++) {
        xcopy_tile_work *w = &job->steps[plane].request.gather_scatter;
        memcpy(w->value, p->value[plane], w->pixel_size);
        status = size_tile(w, &p->tiles[plane]);
    }
    if (status == XCOPY_OK) {
        for (plane = 0; plane < job->step_count && status == XCOPY_OK; plane++)
            status = locate_tiles(job, p->tiles, plane);
    }
    return status == XCOPY_OK ? status : xc_prefix(status, "tiles[%zu]: ", plane - 1);
}

/* Gives every plane the grid of the coarsest, and checks the origins that the host can see. */
static xcopy_status check_origins(xc_job *job)
{
    unsigned mask_x = 0, mask_y = 0;
    for (size_t p = 0; p < job->step_count; p++) {
        mask_x |= (1u << job->steps[p].request.gather_scatter.shift_x) - 1;
        mask_y |= (1u << job->steps[p].request.gather_scatter.shift_y) - 1;
    }
    for (size_t p = 0; p < job->step_count; p++) {
        job->steps[p].request.gather_scatter.mask_x = (uint8_t)mask_x;
        job->steps[p].request.gather_scatter.mask_y = (uint8_t)mask_y;
    }
    const xcopy_tile_work *w = &job->steps->request.gather_scatter;
    if (!(mask_x | mask_y) || !xc_list_known(&w->origins))
        return XCOPY_OK;
    for (uint64_t i = 0; i < w->count; i++) {
        const int64_t x = xc_list_value(&w->origins, 2 * i + w->yx);
        const int64_t y = xc_list_value(&w->origins, 2 * i + !w->yx);
        if (((x & mask_x) || (y & mask_y)) &&
            !(xc_list_known(&w->image_index) && xc_list_value(&w->image_index, i) == -1))
            return xc_fail(XCOPY_ERR_INVALID,
                           "entry %" PRIu64 ": the origin (%" PRId64 ", %" PRId64
                           ") is off the subsampling grid of %u x %u",
                           i, x, y, mask_x + 1, mask_y + 1);
    }
    return XCOPY_OK;
}

/* Fills in what all planes share. */
static xcopy_status read_common(xc_job *job, const xcopy_tiles_params *p, xcopy_tile_work *w)
{
    if (!p->images || !p->origins.ptr)
        return xc_missing(p->images ? "origins.ptr" : "images");
    XC_TRY(xc_limit_check("image_count", p->image_count, XCOPY_MAX_IMAGES));
    if ((unsigned)p->padding > XCOPY_PAD_WRAP)
        return xc_fail(XCOPY_ERR_INVALID, "padding is %u, which is no xcopy_padding",
                       (unsigned)p->padding);
    w->image_count = xc_or(p->image_count, 1);
    w->tile_width = p->tile_width;
    w->tile_height = p->tile_height;
    w->count = p->count;
    w->yx = p->flags & XCOPY_TILES_YX;
    w->padding = w->scatter ? XCOPY_PAD_CONSTANT : p->padding;
    XC_TRY(xc_list_resolve(job, &p->origins, 2 * p->count, "origins", &w->origins));
    XC_TRY(xc_list_resolve(job, &p->image_index, p->count, "image_index", &w->image_index));
    const xc_bounded_list images = {&w->image_index, w->image_count, "image_index"};
    return xc_lists_check(job->ctx, &images, 1, w->count);
}

XC_HOT_PATH static xcopy_status build(xc_job *job, const void *params, size_t scatter)
{
    xcopy_tiles_params p;
    xcopy_tile_work common = {.scatter = scatter};
    XC_TRY(xc_sized_read(&p, sizeof p, params, "params"));
    XC_TRY(xc_flags_check(p.flags, XCOPY_TILES_YX, "flags"));
    XC_TRY(xc_count_resolve(job, &p.live_count, &p.count, &common.live_count));
    if (!p.count || !p.tile_width || !p.tile_height)
        return XCOPY_OK;

    XC_TRY(read_common(job, &p, &common));
    for (uint64_t i = 0; i < common.image_count; i++) {
        const xcopy_status status = add_image(job, p.images, i, &common);
        if (status != XCOPY_OK)
            return xc_prefix(status, "image %" PRIu64 ": ", i);
    }
    XC_TRY(add_tiles(job, &p));
    XC_TRY(check_origins(job));
    return xc_tiles_check(job);
}

xcopy_status xcopy_gather(xcopy_context *ctx, const xcopy_tiles_params *params, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_GATHER_SCATTER, build, params, false, queue);
}

xcopy_status xcopy_plan_gather(xcopy_context *ctx, const xcopy_tiles_params *params,
                               xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_GATHER_SCATTER, build, params, false, queue, plan);
}

xcopy_status xcopy_scatter(xcopy_context *ctx, const xcopy_tiles_params *params, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_GATHER_SCATTER, build, params, true, queue);
}

xcopy_status xcopy_plan_scatter(xcopy_context *ctx, const xcopy_tiles_params *params,
                                xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_GATHER_SCATTER, build, params, true, queue, plan);
}
