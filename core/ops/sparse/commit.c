/* Commit, evict and residency: mapping by region, with the library keeping the books. */
#include "core/ops/sparse/clear.h"
#include "core/ops/sparse/map.h"
#include "core/ops/sparse/pool.h"
#include "core/ops/sparse/residency.h"
#include "core/runtime/error.h"
#include "core/runtime/queue.h"

/* What a call asks of a piece. */
typedef struct change {
    xc_piece piece;
    xcopy_pool *pool;      /* to commit from; NULL to evict */
    bool alone, uncleared; /* it evicts the rest of the level; it leaves new tiles as they are */
    xcopy_queue *queue;
} change;

static xcopy_status read_region(xcopy_array *array, const xcopy_region *region, xc_piece *piece)
{
    if (!array || !region)
        return xc_missing(array ? "region" : "array");
    if (array->wrapped)
        return xc_fail(XCOPY_ERR_INVALID, "array is wrapped, so its mapped tiles are not known");
    return xc_piece_touching(array, region, piece);
}

/* The `count` tiles of a piece that are mapped, or that are not, with room to merge them. */
static xcopy_status select_tiles(xc_job *job, const xc_piece *piece, bool mapped, uint64_t count,
                                 xc_piece **tiles)
{
    XC_TRY(xc_limit_check("the number of tiles", count, XCOPY_MAX_BOXES));
    *tiles = xc_arena_take(&job->arena, 2 * count, sizeof **tiles);
    if (!*tiles)
        return xc_no_memory();
    for (uint64_t i = 0, found = 0; found < count; i++) {
        const xc_piece tile = xc_piece_tile(piece, i);
        if (xc_residency_has(&tile) == mapped)
            (*tiles)[found++] = tile;
    }
    return XCOPY_OK;
}

/* Whether a backend got the job, and so may have done some of it even if it failed. */
static bool was_routed(const xc_job *job)
{
    return job->step_count && job->steps->route;
}

/* Unmaps what a commit could not finish. The message stays that of the first failure. */
static xcopy_status undo(xcopy_status failure, xc_piece *pieces, size_t count, xcopy_queue *queue)
{
    char message[XC_MESSAGE_MAX];
    memcpy(message, xcopy_error_message(), sizeof message);
    for (size_t i = 0; i < count; i++)
        pieces[i].chunk = NULL;
    xc_job job;
    xc_job_init(&job, pieces->array->object.ctx, XCOPY_OP_ARRAY_MAP);
    const bool undone =
        xc_job_finish(&job, xc_map_add_step(&job, pieces, count), queue) == XCOPY_OK;
    return xc_fail(failure, "%s%s", message,
                   undone || !xc_residency_has(pieces)
                       ? ""
                       : "; the region is mapped but not cleared, so evict it");
}

static xcopy_status commit(xc_job *job, const change *c)
{
    const xc_piece *piece = &c->piece;
    const uint64_t total = xc_piece_tiles(piece), missing = total - xc_residency_count(piece);
    if (missing == 0)
        return XCOPY_OK;
    if (piece->part == XCOPY_MAP_TAIL && missing < total)
        return xc_fail(XCOPY_ERR_INVALID, "a map list has mapped part of this mip tail");

    xc_piece *tiles;
    XC_TRY(xc_pool_afford(c->pool, missing));
    XC_TRY(select_tiles(job, piece, false, missing, &tiles));
    XC_TRY(xc_pool_pick(c->pool, tiles, missing));
    const size_t count = xc_pieces_merge(tiles, missing);
    XC_TRY(xc_map_add_step(job, tiles, count));
    xcopy_status status = xc_job_submit(job, c->queue);
    if (status == XCOPY_OK && !c->uncleared)
        status = xc_clear_mapped(job, c->pool, c->queue);
    return status != XCOPY_OK && was_routed(job) ? undo(status, tiles, count, c->queue) : status;
}

static xcopy_status evict(xc_job *job, const change *c)
{
    const uint64_t mapped = xc_residency_count(&c->piece);
    xc_piece *tiles;
    XC_TRY(select_tiles(job, &c->piece, true, mapped, &tiles));
    XC_TRY(xc_map_add_step(job, tiles, xc_pieces_merge(tiles, mapped)));
    return xc_job_submit(job, c->queue);
}

/* Evicts what lies outside the piece, if the piece will then fit the budget. */
static xcopy_status evict_others(xc_job *job, const change *c)
{
    const uint64_t count = xc_residency_outside(&c->piece, NULL);
    uint64_t needed = xc_piece_tiles(&c->piece) - xc_residency_count(&c->piece);
    xc_piece *tiles = xc_arena_take(&job->arena, 2 * count, sizeof *tiles);
    if (!tiles)
        return xc_no_memory();
    xc_residency_outside(&c->piece, tiles);
    for (uint64_t i = 0; i < count && needed; i++)
        needed -= xc_residency_find(tiles[i]).chunk->pool == c->pool;
    XC_TRY(xc_pool_afford(c->pool, needed));
    XC_TRY(xc_map_add_step(job, tiles, xc_pieces_merge(tiles, count)));
    return xc_job_submit(job, c->queue);
}

/* Marks the change just submitted. With no GPU queue it is over, and so are earlier ones. */
static void fence(xcopy_array *array, xcopy_queue *queue)
{
    void *event = NULL;
    if (array->view.place.device != XCOPY_HOST && queue && queue->provider &&
        xc_queue_mark(queue, &event) != XCOPY_OK)
        xc_queue_drain(queue->ctx, queue); /* then no event is needed */
    if (array->fence)
        array->provider->device.event_destroy(array->provider->state, array->fence);
    array->fence = event;
}

/*
 * The books are kept in the order of the calls, so the GPU must take that order too, whatever the
 * queues. Even a commit that finds nothing missing waits, since its tiles may not be cleared yet.
 */
static xcopy_status run_in_turn(const change *c, xcopy_status (*step)(xc_job *, const change *))
{
    xcopy_array *array = c->piece.array;
    if (array->fence)
        XC_TRY(xc_queue_follow(c->queue, array->provider, array->fence));
    xc_job job;
    xc_job_init(&job, array->object.ctx, XCOPY_OP_ARRAY_MAP);
    const xcopy_status status = step(&job, c);
    if (was_routed(&job))
        fence(array, c->queue);
    xc_job_free(&job);
    return status;
}

static xcopy_status change_run(const change *c)
{
    xcopy_context *ctx = c->piece.array->object.ctx;
    pthread_mutex_lock(&ctx->map_lock);
    xcopy_status status = c->alone ? run_in_turn(c, evict_others) : XCOPY_OK;
    if (status == XCOPY_OK)
        status = run_in_turn(c, c->pool ? commit : evict);
    pthread_mutex_unlock(&ctx->map_lock);
    xc_objects_reap(ctx, XC_WAIT_FOR_NOTHING); /* a released pool may have lost its last tile */
    return status;
}

static xcopy_status back_region(xcopy_array *array, const xcopy_region *region, change c)
{
    XC_TRY(read_region(array, region, &c.piece));
    if (!c.pool)
        return xc_missing("pool");
    XC_TRY(xc_map_check_pool(array, c.pool));
    if (!c.pool->growing)
        return xc_fail(XCOPY_ERR_INVALID, "pool lacks XCOPY_POOL_GROWING, which commit needs");
    xcopy_status status;
    XC_ALLOCATE(array->object.ctx, status, change_run(&c));
    return status;
}

xcopy_status xcopy_array_commit(xcopy_array *array, const xcopy_region *region, xcopy_pool *pool,
                                xcopy_queue *queue)
{
    return back_region(array, region, (change){.pool = pool, .queue = queue});
}

xcopy_status xcopy_array_keep(xcopy_array *array, const xcopy_region *region, xcopy_pool *pool,
                              uint32_t flags, xcopy_queue *queue)
{
    XC_TRY(xc_flags_check(flags, XCOPY_KEEP_UNCLEARED, "flags"));
    return back_region(array, region, (change){{0}, pool, true, flags, queue});
}

xcopy_status xcopy_array_evict(xcopy_array *array, const xcopy_region *region, xcopy_queue *queue)
{
    change c = {.queue = queue};
    XC_TRY(read_region(array, region, &c.piece));
    xc_piece_shrink(&c.piece, region);
    return change_run(&c);
}

xcopy_status xcopy_array_residency(xcopy_array *array, const xcopy_region *region, uint64_t *mapped,
                                   uint64_t *total)
{
    xc_piece piece;
    if (!mapped || !total)
        return xc_missing(mapped ? "total" : "mapped");
    XC_TRY(read_region(array, region, &piece));
    pthread_mutex_lock(&array->object.ctx->map_lock);
    *mapped = xc_residency_count(&piece);
    pthread_mutex_unlock(&array->object.ctx->map_lock);
    *total = xc_piece_tiles(&piece);
    return XCOPY_OK;
}
