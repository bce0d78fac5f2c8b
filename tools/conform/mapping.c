/*
 * array_map cases: random steps of write, map or unmap, and read, against a model in which each
 * piece of the array points to the store that backs it.
 */
#include "trial.h"

#include <string.h>

/* The bytes of one pool tile, or of one piece. A byte is unknown until it is written or read. */
typedef struct store {
    uint8_t *bytes, *known;
    uint64_t row_pitch, slice_pitch;
} store;

typedef struct mapping {
    cf_trial *t;
    cf_block *block;
    store **backing; /* of each piece; NULL if it is unmapped */
    store *own;      /* for each piece, where pool tiles are not the case's to choose */
    store *tiles;
    uint64_t tile_count;
    xcopy_pool *pool;
    uint64_t tiles_offset, tails_offset, tail_bytes;
    xcopy_map_params *entries;
    size_t entry_count;
} mapping;

static uint64_t pick(const mapping *m, uint64_t bound)
{
    return cf_random(&m->t->random, bound);
}

static store make_store(cf_trial *t, uint64_t row, uint64_t height, uint64_t depth)
{
    return (store){cf_notes(t, row * height, depth), cf_notes(t, row * height, depth), row,
                   row * height};
}

/* Backs a piece with its own store, which holds zeros or else nothing known. */
static void back_afresh(mapping *m, size_t i, bool zeros)
{
    const uint64_t bytes = m->own[i].slice_pitch * m->block->pieces[i].region.depth;
    memset(m->own[i].bytes, 0, bytes);
    memset(m->own[i].known, zeros, bytes);
    m->backing[i] = &m->own[i];
}

static void set_tail(mapping *m, int32_t tail, bool mapped, bool zeros)
{
    for (size_t i = 0; i < m->block->piece_count; i++) {
        if (m->block->pieces[i].tail != tail)
            continue;
        if (!mapped)
            m->backing[i] = NULL;
        else if (!m->backing[i])
            back_afresh(m, i, zeros);
    }
}

static bool spans_meet(uint32_t a, uint32_t a_size, uint32_t b, uint32_t b_size, bool within)
{
    return within ? a >= b && a + a_size <= b + b_size : a < b + b_size && b < a + a_size;
}

/* Whether `a` touches `b`, or lies `within` it. */
static bool meets(const xcopy_region *a, const xcopy_region *b, bool within)
{
    return a->level == b->level && a->layer == b->layer &&
           spans_meet(a->x, a->width, b->x, b->width, within) &&
           spans_meet(a->y, a->height, b->y, b->height, within) &&
           spans_meet(a->z, a->depth, b->z, b->depth, within);
}

static void join_span(uint32_t *start, uint32_t *size, uint32_t other, uint32_t other_size)
{
    const uint32_t end = (uint32_t)xc_max(*start + *size, other + other_size);
    *start = (uint32_t)xc_min(*start, other);
    *size = end - *start;
}

/* The box from a piece to another of its level and layer. */
static xcopy_region pick_box(const mapping *m, const cf_piece *piece)
{
    xcopy_region box = piece->region;
    const xcopy_region *other = &m->block->pieces[pick(m, m->block->piece_count)].region;
    if (other->level == box.level && other->layer == box.layer) {
        join_span(&box.x, &box.width, other->x, other->width);
        join_span(&box.y, &box.height, other->y, other->height);
        join_span(&box.z, &box.depth, other->z, other->depth);
    }
    return box;
}

static void trim_span(const mapping *m, uint32_t *start, uint32_t *size)
{
    const uint32_t before = (uint32_t)pick(m, *size);
    *start += before;
    *size = 1 + (uint32_t)pick(m, *size - before);
}

/* All of a box or, as often, some part of it. */
static xcopy_region pick_part(const mapping *m, xcopy_region box)
{
    if (pick(m, 2)) {
        trim_span(m, &box.x, &box.width);
        trim_span(m, &box.y, &box.height);
        trim_span(m, &box.z, &box.depth);
    }
    return box;
}

static xcopy_map_params *add_entry(mapping *m, bool mapped, uint64_t offset)
{
    xcopy_map_params *entry = &m->entries[m->entry_count++];
    *entry = *xcopy_map_params(.array = m->block->array, .pool = mapped ? m->pool : NULL,
                               .pool_offset = mapped ? offset : 0);
    return entry;
}

/* A tail goes in tile by tile, last first, and always to the same part of the pool. */
static void list_tail(mapping *m, int32_t tail, bool mapped)
{
    const uint64_t offset = m->tails_offset + (uint64_t)tail * m->tail_bytes;
    set_tail(m, tail, mapped, false);
    if (m->block->info.flags & XCOPY_ARRAY_DEFERRED) {
        add_entry(m, mapped, offset)->part = XCOPY_MAP_WHOLE;
        return;
    }
    const uint64_t step = pick(m, 2) ? m->tail_bytes : XCOPY_TILE_BYTES;
    for (uint64_t end = m->tail_bytes; end > 0; end -= step) {
        xcopy_map_params *entry = add_entry(m, mapped, offset + end - step);
        entry->part = XCOPY_MAP_TAIL;
        entry->region.layer = (uint32_t)tail;
        entry->tail_offset = end - step;
        entry->tail_bytes = step;
    }
}

/* A box goes in as one entry, or as its tiles in any order, for the library to merge. */
static void list_box(mapping *m, const xcopy_region *box, bool mapped)
{
    const cf_piece *pieces = m->block->pieces;
    uint64_t count = 0;
    for (size_t i = 0; i < m->block->piece_count; i++)
        count += meets(&pieces[i].region, box, true);
    uint64_t tile = pick(m, m->tile_count - count + 1);
    const size_t first = m->entry_count;
    const bool whole = pick(m, 2);
    if (whole)
        add_entry(m, mapped, m->tiles_offset + tile * XCOPY_TILE_BYTES)->region = *box;
    for (size_t i = 0; i < m->block->piece_count; i++) {
        if (!meets(&pieces[i].region, box, true))
            continue;
        m->backing[i] = mapped ? &m->tiles[tile] : NULL;
        if (!whole) {
            xcopy_map_params *entry =
                add_entry(m, mapped, m->tiles_offset + tile * XCOPY_TILE_BYTES);
            entry->region = pieces[i].region;
            xcopy_map_params *other = &m->entries[first + pick(m, m->entry_count - first)],
                             was = *other;
            *other = *entry;
            *entry = was;
        }
        tile++;
    }
}

enum {
    MOST_PARTS = 4 /* boxes and tails in one list */
};

static bool map_some(mapping *m)
{
    cf_trial *t = m->t;
    m->entry_count = 0;
    for (uint64_t parts = 1 + pick(m, MOST_PARTS); parts > 0; parts--) {
        const cf_piece *piece = &m->block->pieces[pick(m, m->block->piece_count)];
        const xcopy_region box = pick_box(m, piece);
        const bool mapped = pick(m, 4) != 0;
        if (piece->tail >= 0)
            list_tail(m, piece->tail, mapped);
        else
            list_box(m, &box, mapped);
    }
    if (t->c.mode == CF_DIRECT)
        return cf_accepted(t, xcopy_array_map(t->rig->ctx, m->entries, m->entry_count, t->queue));
    cf_must(t, xcopy_plan_release(t->plan, t->queue));
    t->plan = NULL;
    if (!cf_accepted(
            t, xcopy_plan_array_map(t->rig->ctx, m->entries, m->entry_count, t->queue, &t->plan)))
        return false;
    memset(m->entries, 0xff, m->entry_count * sizeof *m->entries);
    return cf_accepted(t, xcopy_plan_run(t->plan, t->queue));
}

static bool commit_or_evict(mapping *m)
{
    cf_trial *t = m->t;
    const xcopy_array_info *info = &m->block->info;
    const cf_piece *piece = &m->block->pieces[pick(m, m->block->piece_count)];
    const xcopy_region box = pick_part(m, pick_box(m, piece));
    const bool shared_tail = piece->tail >= 0 && info->layers > info->tail_count;
    const bool commit = pick(m, 3) != 0 || shared_tail;
    for (size_t i = 0; i < m->block->piece_count; i++) {
        const cf_piece *p = &m->block->pieces[i];
        if (!meets(&p->region, &box, !commit))
            continue;
        if (p->tail >= 0 && (commit || box.level == info->tail_level))
            set_tail(m, p->tail, commit, true);
        else if (p->tail < 0 && !commit)
            m->backing[i] = NULL;
        else if (p->tail < 0 && !m->backing[i])
            back_afresh(m, i, true);
    }
    return cf_accepted(t, commit ? xcopy_array_commit(m->block->array, &box, t->pool, t->queue)
                                 : xcopy_array_evict(m->block->array, &box, t->queue));
}

/* Finds a row of `box`, which lies in piece `i`: in the block's model, and in the piece's store. */
static uint64_t find_row(const mapping *m, size_t i, const xcopy_region *box, uint64_t row,
                         uint64_t *in_store)
{
    const xcopy_region *piece = &m->block->pieces[i].region;
    const cf_grid grid = cf_array_grid(m->block, box->level);
    const uint64_t y = box->y + row % box->height, z = box->z + row / box->height;
    const uint64_t element = m->block->info.element_size;
    const store *s = m->backing[i];
    *in_store = !s ? 0
                   : (box->x - piece->x) * element + (y - piece->y) * s->row_pitch +
                         (z - piece->z) * s->slice_pitch;
    return (uint64_t)(cf_grid_row(&grid, y, box->layer + z) - m->block->model) + box->x * element;
}

static void write_some(mapping *m, cf_stream lane)
{
    cf_noise(m->t, m->block->model, m->block->bytes);
    for (size_t i = 0; i < m->block->piece_count; i++) {
        /* What an unmapped deferred array does with a copy is undefined. */
        if (pick(m, 3) == 0 || (!m->backing[i] && m->block->info.flags & XCOPY_ARRAY_DEFERRED))
            continue;
        const xcopy_region box = pick_part(m, m->block->pieces[i].region);
        const uint64_t width = (uint64_t)box.width * m->block->info.element_size;
        cf_array_transfer(m->t, m->block, &box, m->block->model, lane);
        for (uint64_t row = 0, to; m->backing[i] && row < (uint64_t)box.height * box.depth; row++) {
            const uint64_t from = find_row(m, i, &box, row, &to);
            memcpy(m->backing[i]->bytes + to, m->block->model + from, width);
            memset(m->backing[i]->known + to, 1, width);
        }
    }
}

static void verify_piece(const mapping *m, size_t i, uint64_t step)
{
    const xcopy_region *box = &m->block->pieces[i].region;
    const uint64_t width = (uint64_t)box->width * m->block->info.element_size;
    store *s = m->backing[i];
    for (uint64_t row = 0, at; row < (uint64_t)box->height * box->depth; row++) {
        const uint8_t *seen = m->block->seen + find_row(m, i, box, row, &at);
        const bool same = s ? memcmp(seen, s->bytes + at, width) == 0
                            : seen[0] == 0 && memcmp(seen, seen + 1, width - 1) == 0;
        for (uint64_t x = 0; !same && x < width; x++)
            if (s ? s->known[at + x] && s->bytes[at + x] != seen[x] : seen[x] != 0)
                cf_end(m->t, CF_FAILED,
                       "after step %" PRIu64
                       ", the %smapped %s at (%u, %u, %u) of level %u, layer %u"
                       " has 0x%02x for 0x%02x in row %" PRIu64 ", byte %" PRIu64,
                       step, s ? "" : "un", m->block->pieces[i].tail < 0 ? "tile" : "part", box->x,
                       box->y, box->z, box->level, box->layer, seen[x], s ? s->bytes[at + x] : 0,
                       row, x);
        if (s) {
            memcpy(s->bytes + at, seen, width);
            memset(s->known + at, 1, width);
        }
    }
    uint64_t mapped, total;
    if (m->block->pieces[i].tail >= 0)
        return;
    cf_must(m->t, xcopy_array_residency(m->block->array, box, &mapped, &total));
    if (mapped != (s != NULL) || total != 1)
        cf_end(m->t, CF_FAILED,
               "after step %" PRIu64 ", the residency of the tile at (%u, %u, %u) is wrong", step,
               box->x, box->y, box->z);
}

static void verify(const mapping *m, cf_stream lane, uint64_t step)
{
    if (m->block->info.flags & XCOPY_ARRAY_DEFERRED && !m->backing[0]) {
        cf_must(m->t, lane.context ? cf_gpu_wait(lane) : XCOPY_OK);
        return;
    }
    cf_array_transfer_all(m->t, m->block, m->block->seen, lane);
    cf_must(m->t, lane.context ? cf_gpu_wait(lane) : XCOPY_OK);
    for (size_t i = 0; i < m->block->piece_count; i++) {
        verify_piece(m, i, step);
        m->t->exercised |= m->backing[i] != NULL;
    }
}

static mapping build(cf_trial *t)
{
    const cf_case *c = &t->c;
    cf_side side = c->src;
    side.backing = xc_max(side.backing, CF_SPARSE);
    side.memory = xc_min(side.memory, CF_DEVICE);
    const uint64_t element = cf_element_size(c->pixel);
    const uint64_t size[3] = {c->width, c->height, side.array >= CF_3D ? c->depth : 0};
    mapping m = {
        t, cf_array_create(t, "the array", &side, element, size, side.level ? side.level + 1 : 0)};
    const xcopy_array_info *info = &m.block->info;
    m.backing = cf_notes(t, m.block->piece_count, sizeof *m.backing);
    m.own = cf_notes(t, m.block->piece_count, sizeof *m.own);
    for (size_t i = 0; i < m.block->piece_count; i++) {
        const xcopy_region *r = &m.block->pieces[i].region;
        m.own[i] = make_store(t, r->width * element, r->height, r->depth);
        m.tile_count += m.block->pieces[i].tail < 0;
    }
    if (side.layout && side.backing == CF_SPARSE) {
        cf_must(t, xcopy_pool_create(
                       t->rig->ctx,
                       xcopy_pool_params(.device = info->device, .flags = XCOPY_POOL_GROWING),
                       &t->pool));
        return m;
    }
    m.tail_bytes = side.backing == CF_SPARSE ? info->tail_bytes : info->backing_bytes;
    m.tails_offset = cf_pool_take(t, m.block, m.tail_bytes * xc_max(info->tail_count, 1), &m.pool);
    m.tile_count += m.tile_count > 0;
    m.tiles_offset = cf_pool_take(t, m.block, m.tile_count * XCOPY_TILE_BYTES, &m.pool);
    m.tiles = cf_notes(t, m.tile_count, sizeof *m.tiles);
    for (size_t i = 0; i < m.tile_count; i++)
        m.tiles[i] = make_store(t, info->tile_width * element, info->tile_height, info->tile_depth);
    m.entries = cf_notes(t, MOST_PARTS * (m.tile_count + m.tail_bytes / XCOPY_TILE_BYTES + 1),
                         sizeof *m.entries);
    return m;
}

void cf_mapping_run(cf_trial *t)
{
    mapping m = build(t);
    const cf_stream lane = cf_block_lane(t, m.block, true);
    const bool in_lane = lane.context && lane.context == t->lane.context;
    for (uint64_t step = 1; step <= t->c.count; step++) {
        if (t->c.stalled)
            cf_stall(t);
        if (step > 1)
            write_some(&m, lane);
        if (lane.context && !in_lane)
            cf_must(t, cf_gpu_wait(lane));
        if (!(t->pool ? commit_or_evict(&m) : map_some(&m)))
            return;
        if (!in_lane)
            cf_must(t, xcopy_queue_wait(t->queue));
        verify(&m, lane, step);
    }
}
