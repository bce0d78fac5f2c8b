/* cuMemMapArrayAsync. Each entry is walked twice: to check it, and when the stream gets to it. */
#include "fake.h"

typedef struct walk {
    uint8_t *next; /* the pool's next tile; NULL unmaps */
    size_t tiles;
    bool apply;
} walk;

static void visit(walk *w, uint8_t **tile)
{
    if (w->apply)
        *tile = w->next ? w->next + w->tiles * FAKE_TILE : NULL;
    w->tiles++;
}

static CUresult walk_region(const CUarrayMapInfo *entry, CUmipmappedArray whole, walk *w)
{
    const __typeof__(entry->subresource.sparseLevel) *region = &entry->subresource.sparseLevel;
    NEED(region->level < whole->tail_level && (!region->layer || region->layer < whole->layers));
    CUarray a = &whole->level[region->level];
    const size_t start[] = {region->offsetX, region->offsetY, region->offsetZ};
    const size_t extent[] = {region->extentWidth, region->extentHeight, region->extentDepth};
    const size_t limit[] = {a->width, a->height, whole->layers ? 1 : a->depth}, *tile = whole->tile;
    for (int i = 0; i < 3; i++) {
        const size_t end = start[i] + extent[i];
        NEED(extent[i] && start[i] % tile[i] == 0 && end <= limit[i] &&
             (end % tile[i] == 0 || end == limit[i]));
    }
    /* The real driver maps the wrong tiles, silently, in an entry that spans more than 4 GiB. */
    uint8_t **first = fake_tile_at(a, 0, start[1] / tile[1], start[2] / tile[2]);
    uint8_t **last = fake_tile_at(a, 0, (start[1] + extent[1] - 1) / tile[1],
                                  (start[2] + extent[2] - 1) / tile[2]);
    NEED(last - first < 65536);
    for (size_t z = start[2]; z < start[2] + extent[2]; z += tile[2])
        for (size_t y = start[1]; y < start[1] + extent[1]; y += tile[1])
            for (size_t x = start[0]; x < start[0] + extent[0]; x += tile[0])
                visit(w, fake_tile_at(a, x / tile[0], y / tile[1], z / tile[2] + region->layer));
    return CUDA_SUCCESS;
}

static CUresult walk_tail(const CUarrayMapInfo *entry, CUmipmappedArray whole, walk *w)
{
    const __typeof__(entry->subresource.miptail) *tail = &entry->subresource.miptail;
    NEED(tail->size && (tail->offset | tail->size) % FAKE_TILE == 0 &&
         tail->offset + tail->size <= whole->tail_tiles * FAKE_TILE &&
         (!tail->layer || tail->layer < whole->layers));
    for (size_t at = tail->offset; at < tail->offset + tail->size; at += FAKE_TILE)
        visit(w, &whole->tail[tail->layer * whole->tail_tiles + at / FAKE_TILE]);
    return CUDA_SUCCESS;
}

static void keep(CUmipmappedArray whole, fake_physical *pool)
{
    for (const fake_hold *hold = whole->pools; hold; hold = hold->next)
        if (hold->pool == pool)
            return;
    fake_hold *hold = fake_alloc(sizeof *hold);
    *hold = (fake_hold){whole->pools, pool};
    whole->pools = hold;
    pool->references++;
}

static CUresult walk_entry(const CUarrayMapInfo *entry, bool apply)
{
    const bool mipmapped = entry->resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    CUmipmappedArray whole = mipmapped ? entry->resource.mipmap : entry->resource.array->whole;
    fake_physical *pool = (fake_physical *)entry->memHandle.memHandle;
    const int device = fake_array_context(whole->level)->device;
    NEED(whole->mipmapped == mipmapped && entry->deviceBitMask == 1U << device && !entry->flags);
    NEED(entry->memOperationType ==
         (pool ? CU_MEM_OPERATION_TYPE_MAP : CU_MEM_OPERATION_TYPE_UNMAP));
    NEED(!pool || (pool->tile_pool && pool->device == device && entry->offset % FAKE_TILE == 0));

    walk w = {pool ? pool->data + entry->offset : NULL, 0, apply};
    if (whole->flags & CUDA_ARRAY3D_DEFERRED_MAPPING) {
        visit(&w, &whole->data);
        w.tiles = (whole->bytes + FAKE_TILE - 1) / FAKE_TILE;
    } else {
        NEED(whole->flags & CUDA_ARRAY3D_SPARSE);
        TRY((entry->subresourceType == CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL
                 ? walk_tail
                 : walk_region)(entry, whole, &w));
    }
    NEED(!pool || entry->offset + w.tiles * FAKE_TILE <= pool->bytes);
    if (pool)
        keep(whole, pool);
    return CUDA_SUCCESS;
}

static void run_map(const fake_op *op)
{
    walk_entry(&op->map, true);
}

CUresult fake_map_arrays(CUarrayMapInfo *entries, unsigned count, CUstream stream)
{
    ENTER(FALLIBLE | IN_CONTEXT);
    TRY(fake_stream(&stream));
    if (stream->capture)
        return fake_graph_ruin(stream->capture);
    for (unsigned i = 0; i < count; i++) {
        NEED(entries[i].deviceBitMask == 1U << stream->context->device);
        /* The real driver gets a mip tail wrong in a longer list. */
        NEED(count == 1 || entries[i].subresourceType != CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL);
        TRY(walk_entry(&entries[i], false));
    }
    for (unsigned i = 0; i < count; i++)
        TRY(fake_submit(stream, &(fake_op){.run = run_map, .map = entries[i]}));
    return CUDA_SUCCESS;
}
