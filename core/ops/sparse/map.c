/* Map lists: validates the entries, merges their tiles, and keeps residency in step. */
#include "core/ops/sparse/map.h"

#include "core/ops/sketch.h"
#include "core/ops/sparse/pool.h"
#include "core/ops/sparse/residency.h"
#include "core/runtime/error.h"

static xcopy_status read_region(const xcopy_map_params *p, xc_piece *piece)
{
    const xcopy_array_info *info = &p->array->view.info;
    const xcopy_region *given = &p->region;
    XC_TRY(xc_piece_touching(p->array, given, piece));
    if (piece->part == XCOPY_MAP_TAIL)
        return xc_fail(XCOPY_ERR_INVALID, "level %u is in the mip tail, which starts at level %u",
                       given->level, info->tail_level);
    const xcopy_region whole = xc_piece_region(piece);
    if (xc_piece_tiles(piece) && (whole.width != given->width || whole.height != given->height ||
                                  whole.depth != xc_or(given->depth, 1)))
        return xc_fail(XCOPY_ERR_INVALID,
                       "the region of %u x %u x %u at (%u, %u, %u) is not aligned to the tiles of "
                       "%u x %u x %u",
                       given->width, given->height, given->depth, given->x, given->y, given->z,
                       info->tile_width, info->tile_height, info->tile_depth);
    return XCOPY_OK;
}

static xcopy_status read_tail(const xcopy_map_params *p, xc_piece *piece)
{
    const xcopy_array_info *info = &p->array->view.info;
    if (p->region.layer >= info->tail_count)
        return xc_fail(XCOPY_ERR_RANGE, "layer is %u, but the array has %u mip tails",
                       p->region.layer, info->tail_count);
    if ((p->tail_offset | p->tail_bytes) % XCOPY_TILE_BYTES)
        return xc_fail(XCOPY_ERR_INVALID,
                       "tail_offset %" PRIu64 " or tail_bytes %" PRIu64 " is not aligned to tiles",
                       p->tail_offset, p->tail_bytes);
    XC_TRY(xc_array_check_axis("tail_offset", p->tail_offset, "tail_bytes", p->tail_bytes,
                               info->tail_bytes));
    *piece = (xc_piece){.array = p->array,
                        .part = XCOPY_MAP_TAIL,
                        .layer = p->region.layer,
                        .at = {(uint32_t)(p->tail_offset / XCOPY_TILE_BYTES)},
                        .size = {(uint32_t)(p->tail_bytes / XCOPY_TILE_BYTES), 1, 1}};
    return XCOPY_OK;
}

static xcopy_status read_part(const xcopy_map_params *p, xc_piece *piece)
{
    switch (p->part) {
    case XCOPY_MAP_REGION:
        return read_region(p, piece);
    case XCOPY_MAP_TAIL:
        return read_tail(p, piece);
    case XCOPY_MAP_WHOLE:
        if (!(p->array->view.info.flags & XCOPY_ARRAY_DEFERRED))
            return xc_fail(XCOPY_ERR_INVALID, "part is XCOPY_MAP_WHOLE, but array is not deferred");
        *piece = (xc_piece){.array = p->array, .part = XCOPY_MAP_WHOLE, .size = {1, 1, 1}};
        return XCOPY_OK;
    }
    return xc_fail(XCOPY_ERR_INVALID, "part is %u, which is no xcopy_map_part", (unsigned)p->part);
}

static uint64_t piece_bytes(const xc_piece *piece)
{
    return piece->part == XCOPY_MAP_WHOLE ? piece->array->view.info.backing_bytes
                                          : xc_piece_tiles(piece) * XCOPY_TILE_BYTES;
}

xcopy_status xc_map_check_pool(const xcopy_array *array, const xcopy_pool *pool)
{
    if (pool->object.ctx != array->object.ctx)
        return xc_fail(XCOPY_ERR_INVALID, "pool belongs to another xcopy context");
    if (pool->place.device != array->view.place.device)
        return xc_fail(XCOPY_ERR_INVALID, "pool is on device %d, but array is on device %d",
                       pool->place.device, array->view.place.device);
    return XCOPY_OK;
}

static xcopy_status read_backing(const xcopy_map_params *p, xc_piece *piece)
{
    XC_TRY(xc_map_check_pool(p->array, p->pool));
    if (p->pool->growing)
        return xc_fail(XCOPY_ERR_INVALID, "pool is a growing one, which only commit draws from");
    const uint64_t alignment = xc_max(XCOPY_TILE_BYTES, p->array->view.info.backing_alignment);
    if (p->pool_offset % alignment)
        return xc_fail(XCOPY_ERR_INVALID, "pool_offset %" PRIu64 " is not aligned to %" PRIu64,
                       p->pool_offset, alignment);
    const uint64_t size = xc_or(p->pool->chunks->view.bytes, XC_BYTES_MAX);
    if (xc_add(p->pool_offset, piece_bytes(piece)) > size)
        return xc_fail(XCOPY_ERR_RANGE,
                       "%" PRIu64 " bytes at pool_offset %" PRIu64 " run past the pool's %" PRIu64,
                       piece_bytes(piece), p->pool_offset, size);
    piece->chunk = p->pool->chunks;
    piece->pool_tile = p->pool_offset / XCOPY_TILE_BYTES;
    return XCOPY_OK;
}

static xcopy_status read_entry(const xc_job *job, const void *entries, size_t index,
                               xc_piece *pieces)
{
    xcopy_map_params p;
    XC_TRY(xc_sized_read_entry(&p, sizeof p, entries, index, "entries"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    if (!p.array)
        return xc_missing("array");
    if (p.array->object.ctx != job->ctx)
        return xc_fail(XCOPY_ERR_INVALID, "array belongs to another xcopy context");
    const int device = p.array->view.place.device;
    if (index > 0 && device != pieces->array->view.place.device)
        return xc_fail(XCOPY_ERR_INVALID, "array is on device %d, unlike the first entry's",
                       device);
    if (p.device_mask && ((unsigned)device >= 32 || p.device_mask != 1u << device))
        return xc_fail(XCOPY_ERR_INVALID, "device_mask is 0x%x, but array is on device %d",
                       p.device_mask, device);
    XC_TRY(read_part(&p, &pieces[index]));
    return p.pool ? read_backing(&p, &pieces[index]) : XCOPY_OK;
}

static xcopy_mapping mapping_of(const xc_piece *piece)
{
    xcopy_mapping mapping = {.array = &piece->array->view, .part = piece->part};
    if (piece->chunk) {
        mapping.pool = &piece->chunk->view;
        mapping.pool_offset = piece->pool_tile * XCOPY_TILE_BYTES;
    }
    if (piece->part == XCOPY_MAP_REGION) {
        mapping.region = xc_piece_region(piece);
    } else if (piece->part == XCOPY_MAP_TAIL) {
        mapping.region.layer = piece->layer;
        mapping.tail_offset = (uint64_t)piece->at[0] * XCOPY_TILE_BYTES;
        mapping.tail_bytes = piece_bytes(piece);
    }
    return mapping;
}

xcopy_status xc_map_add_step(xc_job *job, const xc_piece *pieces, size_t count)
{
    if (count == 0)
        return XCOPY_OK;
    xc_step *step = xc_job_add_step(job);
    xcopy_mapping *mappings = xc_arena_take(&job->arena, count, sizeof *mappings);
    if (!step || !mappings)
        return xc_no_memory();
    xcopy_request *r = &step->request;
    for (size_t i = 0; i < count; i++) {
        mappings[i] = mapping_of(&pieces[i]);
        r->bytes += piece_bytes(&pieces[i]);
    }
    step->detail = pieces;
    r->array_map = (xcopy_map_work){mappings, count};
    r->src = r->dst = pieces->array->view.place;
    r->count = count;
    r->run = r->src_run = r->dst_run = r->bytes / count;
    return XCOPY_OK;
}

XC_HOT_PATH static xcopy_status build(xc_job *job, const void *entries, size_t count)
{
    XC_TRY(xc_limit_check("count", count, XCOPY_MAX_BOXES));
    xc_piece *listed = xc_arena_take(&job->arena, count, sizeof *listed);
    if (!listed)
        return xc_no_memory();
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const xcopy_status status = read_entry(job, entries, i, listed);
        if (status != XCOPY_OK)
            return xc_prefix(status, "entry %zu: ", i);
        total = xc_add(total, xc_piece_tiles(&listed[i]));
    }
    XC_TRY(xc_limit_check("the number of tiles", total, XCOPY_MAX_BOXES));
    if (count == 1)
        return xc_map_add_step(job, listed, total > 0);

    xc_piece *tiles = xc_arena_take(&job->arena, 2 * total, sizeof *tiles), *next = tiles;
    if (!tiles)
        return xc_no_memory();
    for (size_t i = 0; i < count; i++) {
        for (uint64_t t = 0; t < xc_piece_tiles(&listed[i]); t++)
            *next++ = xc_piece_tile(&listed[i], t);
    }
    return xc_map_add_step(job, tiles, xc_pieces_merge(tiles, total));
}

/* Maps a step's tiles as residency has them, by its backend. That of a wrapped array is unknown. */
static xcopy_status restore(xc_job *job, const xc_step *failed, xc_lane *lane)
{
    const xc_piece *pieces = failed->detail, *end = pieces + failed->request.array_map.count;
    uint64_t total = 0;
    for (const xc_piece *piece = pieces; piece < end; piece++)
        total += xc_piece_tiles(piece);
    xc_piece *tiles = xc_arena_take(&job->arena, 2 * total, sizeof *tiles), *next = tiles;
    if (!tiles)
        return xc_no_memory();
    for (const xc_piece *piece = pieces; piece < end; piece++) {
        for (uint64_t t = 0; !piece->array->wrapped && t < xc_piece_tiles(piece); t++)
            *next++ = xc_residency_find(xc_piece_tile(piece, t));
    }
    if (next == tiles)
        return XCOPY_OK;
    XC_TRY(xc_map_add_step(job, tiles, xc_pieces_merge(tiles, (size_t)(next - tiles))));
    job->steps->route = failed->route;
    xc_lane_reach(lane, &job->steps->request);
    return xc_step_run(job->steps, lane);
}

/* A backend that fails may have done any part of a step. The message stays that of its failure. */
static xcopy_status roll_back(xcopy_status failure, const xc_step *step, xc_lane *lane)
{
    char message[XC_MESSAGE_MAX];
    memcpy(message, xcopy_error_message(), sizeof message);
    xc_job job;
    xc_job_init(&job, lane->ctx, XCOPY_OP_ARRAY_MAP);
    const bool restored = restore(&job, step, lane) == XCOPY_OK;
    xc_job_free(&job);
    return xc_fail(
        failure, "%s%s", message,
        restored ? "" : "; some tiles may have changed, so repeat the call before you use them");
}

static xcopy_status run_locked(const xc_step *step, xc_lane *lane)
{
    const xc_piece *pieces = step->detail;
    const size_t count = step->request.array_map.count;
    if (pieces->chunk)
        XC_TRY(xc_pool_follow(pieces->chunk->pool, lane));
    for (size_t i = 0; i < count; i++)
        XC_TRY(xc_residency_reserve(&pieces[i]));
    const xcopy_status status = xc_step_run(step, lane);
    if (status != XCOPY_OK)
        return roll_back(status, step, lane);
    xc_residency_record(pieces, count, lane);
    return XCOPY_OK;
}

static xcopy_status run(const xc_step *step, xc_lane *lane)
{
    const int device = step->request.dst.device;
    if (device != XCOPY_HOST && device != lane->visit.lane.device)
        return xc_fail(XCOPY_ERR_INVALID, "the arrays are on device %d, but queue is on device %d",
                       device, lane->visit.lane.device);
    pthread_mutex_lock(&lane->ctx->map_lock);
    const xcopy_status status = run_locked(step, lane);
    pthread_mutex_unlock(&lane->ctx->map_lock);
    return status;
}

static xc_spacing spacing(const xcopy_request *request)
{
    return (xc_spacing){request->count, XCOPY_TILE_BYTES, XCOPY_TILE_BYTES};
}

static xcopy_status sketch(xc_sketch *s)
{
    s->params.flags |= XCOPY_EXPLAIN_SPARSE;
    const xcopy_pool_view pool = {(uintptr_t)XC_NOWHERE(1), s->request.bytes, s->lane.device};
    const xcopy_mapping mapping = {
        .array = xc_sketch_array(s, XC_DST, s->params.run % 4 ? 1 : 4),
        .pool = xc_arena_copy(&s->arena, &pool, 1, sizeof pool),
        .region = {.width = 128, .height = 128, .depth = 1},
    };
    s->request.array_map =
        (xcopy_map_work){xc_arena_copy(&s->arena, &mapping, 1, sizeof mapping), 1};
    return s->request.array_map.mappings ? XCOPY_OK : xc_no_memory();
}

const xc_operation xc_array_map = {
    .name = "array_map",
    .table_offset = offsetof(xcopy_backend, array_map),
    .work_size = sizeof(xcopy_map_work),
    .arrays_only = true,
    .spacing = spacing,
    .sketch = sketch,
    .run = run,
};

xcopy_status xcopy_array_map(xcopy_context *ctx, const xcopy_map_params *entries, size_t count,
                             xcopy_queue *queue)
{
    XC_TRY(xc_call(ctx, XCOPY_OP_ARRAY_MAP, build, entries, count, queue));
    xc_objects_reap(ctx, XC_WAIT_FOR_NOTHING); /* a released pool may have lost its last tile */
    return XCOPY_OK;
}

xcopy_status xcopy_plan_array_map(xcopy_context *ctx, const xcopy_map_params *entries, size_t count,
                                  xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_ARRAY_MAP, build, entries, count, queue, plan);
}
