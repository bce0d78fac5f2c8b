/* Blocks that are arrays. */
#include "trial.h"

#include <string.h>

/* Within what every GPU allows for every shape. */
enum {
    MAX_EXTENT = 16384,
    MAX_LAYERS = 2048,
    POOL_GRAIN = 2 << 20,
};

uint64_t cf_element_size(uint64_t bytes)
{
    uint64_t size = 1;
    while (size * 2 <= bytes)
        size *= 2;
    return size;
}

static uint32_t halved(uint32_t extent, uint32_t times)
{
    return (uint32_t)xc_max(extent >> times, 1);
}

xcopy_region cf_array_level(const cf_block *block, uint32_t level)
{
    const xcopy_array_info *info = &block->info;
    return (xcopy_region){
        .level = level,
        .width = halved(info->width, level),
        .height = halved(info->height, level),
        .depth = info->layers ? info->layers : halved(info->depth, level),
    };
}

cf_grid cf_array_grid(cf_block *block, uint32_t level)
{
    cf_grid grid = {.block = block};
    for (uint32_t l = 0;; l++) {
        const xcopy_region all = cf_array_level(block, l);
        grid.row_pitch = (uint64_t)all.width * block->info.element_size;
        grid.slice_pitch = grid.row_pitch * all.height;
        if (l == level)
            return grid;
        grid.offset += grid.slice_pitch * all.depth;
    }
}

static uint32_t tail_of(const xcopy_array_info *info, uint32_t layer)
{
    return info->tail_count > 1 ? layer : 0;
}

/* Lists the pieces of one level and layer, x first, and returns their number. */
static size_t cut(const cf_block *block, uint32_t level, uint32_t layer, cf_piece *pieces)
{
    const xcopy_array_info *info = &block->info;
    xcopy_region all = cf_array_level(block, level);
    all.layer = layer;
    all.depth = info->layers ? 1 : all.depth;
    const bool tiled = info->flags & XCOPY_ARRAY_SPARSE && level < info->tail_level;
    const uint32_t w = tiled ? info->tile_width : all.width;
    const uint32_t h = tiled ? info->tile_height : all.height;
    const uint32_t d = tiled ? info->tile_depth : all.depth;
    size_t count = 0;
    for (uint32_t z = 0; z < all.depth; z += d)
        for (uint32_t y = 0; y < all.height; y += h)
            for (uint32_t x = 0; x < all.width; x += w, count++)
                if (pieces)
                    pieces[count] = (cf_piece){
                        {level, layer, x, y, z, (uint32_t)xc_min(w, all.width - x),
                         (uint32_t)xc_min(h, all.height - y), (uint32_t)xc_min(d, all.depth - z)},
                        tiled ? -1 : (int32_t)tail_of(info, layer),
                    };
    return count;
}

static size_t cut_all(const cf_block *block, cf_piece *pieces)
{
    size_t count = 0;
    for (uint32_t level = 0; level < block->info.levels; level++)
        for (uint32_t layer = 0; layer < xc_max(block->info.layers, 1); layer++)
            count += cut(block, level, layer, pieces ? pieces + count : NULL);
    return count;
}

static uint32_t backing_flags(cf_trial *t, const cf_side *side, enum cf_memory memory)
{
    if (side->backing == CF_DENSE || memory == CF_OTHER_GPU)
        return 0;
    const bool sparse = side->backing == CF_SPARSE;
    if (memory != CF_HOST &&
        !(t->rig->features & (sparse ? XCOPY_DEVICE_SPARSE : XCOPY_DEVICE_DEFERRED)))
        cf_end(t, CF_SKIPPED, "this GPU has no such arrays");
    return sparse ? XCOPY_ARRAY_SPARSE : XCOPY_ARRAY_DEFERRED;
}

cf_block *cf_array_create(cf_trial *t, const char *name, const cf_side *side, uint64_t element,
                          const uint64_t size[3], uint64_t levels)
{
    const bool layered = side->array == CF_LAYERED;
    if (xc_max(size[0], size[1]) > MAX_EXTENT || size[2] > (layered ? MAX_LAYERS : MAX_EXTENT))
        cf_end(t, CF_TOO_BIG, "the case is too large for an array");
    const enum cf_memory memory = side->memory < CF_DEVICE       ? CF_HOST
                                  : side->memory == CF_OTHER_GPU ? CF_OTHER_GPU
                                                                 : CF_DEVICE;
    const uint64_t longest = xc_max(xc_max(size[0], size[1]), layered ? 1 : size[2]);
    const xcopy_array_params params = {
        .size = sizeof params,
        .width = (uint32_t)size[0],
        .height = (uint32_t)size[1],
        .depth = layered ? 0 : (uint32_t)size[2],
        .layers = layered ? (uint32_t)size[2] : 0,
        .levels = (uint32_t)xc_min(levels, 64 - (uint64_t)__builtin_clzll(longest)),
        .format = element == 1   ? XCOPY_FORMAT_U8
                  : element == 2 ? XCOPY_FORMAT_F16
                                 : XCOPY_FORMAT_F32,
        .channels = (uint32_t)xc_max(element / 4, 1),
        .device = memory == CF_HOST ? XCOPY_HOST : memory == CF_OTHER_GPU,
        .flags = backing_flags(t, side, memory),
    };

    /* The model's size is worked out first, so that no array is made for a case that is too big. */
    cf_block shape = {.info = {.width = params.width,
                               .height = params.height,
                               .depth = params.depth,
                               .layers = params.layers,
                               .element_size = (uint32_t)element}};
    const uint64_t bytes = cf_array_grid(&shape, (uint32_t)xc_max(params.levels, 1)).offset;
    cf_block *block = cf_block_add(t, name, memory, 0, bytes);
    cf_must(t, xcopy_array_create(t->rig->ctx, &params, &block->array));
    block->info.size = sizeof block->info;
    cf_must(t, xcopy_array_query(block->array, &block->info));
    if (params.flags) {
        block->pieces = cf_notes(t, cut_all(block, NULL), sizeof *block->pieces);
        block->piece_count = cut_all(block, block->pieces);
    }
    cf_describe(t, "[%s: %u x %u x %u, %u layers, %u levels, %" PRIu64 "-byte elements] ", name,
                params.width, params.height, params.depth, params.layers, params.levels, element);
    return block;
}

uint64_t cf_pool_take(cf_trial *t, const cf_block *block, uint64_t bytes, xcopy_pool **pool)
{
    const size_t which = block->memory != CF_HOST;
    const uint64_t grain = xc_max(block->info.backing_alignment, XCOPY_TILE_BYTES);
    const uint64_t start = xc_round_up(t->pool_used[which], grain);
    t->pool_used[which] = cf_times(t, start + bytes, 1);
    if (!t->rig->pools[which]) {
        const uint64_t size = xc_round_up(t->rig->bytes, POOL_GRAIN);
        cf_must(t, xcopy_pool_create(t->rig->ctx,
                                     xcopy_pool_params(.bytes = size, .device = block->info.device),
                                     &t->rig->pools[which]));
    }
    *pool = t->rig->pools[which];
    return start;
}

/* Maps a deferred array, or about three in four of a sparse one's tiles and all its tails. */
static void back(cf_trial *t, cf_block *block)
{
    const xcopy_array_info *info = &block->info;
    xcopy_map_params *entries = cf_notes(t, block->piece_count, sizeof *entries);
    size_t count = 0;
    int32_t tails = 0;
    for (cf_piece *piece = block->pieces; piece < block->pieces + block->piece_count; piece++) {
        piece->mapped = piece->tail >= 0 || cf_random(&t->random, 4) != 0;
        if (!piece->mapped || (piece->tail >= 0 && piece->tail < tails))
            continue;
        xcopy_map_params *entry = &entries[count++];
        *entry = (xcopy_map_params){.size = sizeof *entry, .array = block->array};
        uint64_t bytes = XCOPY_TILE_BYTES;
        if (piece->tail < 0) {
            entry->region = piece->region;
        } else if (info->flags & XCOPY_ARRAY_DEFERRED) {
            entry->part = XCOPY_MAP_WHOLE;
            bytes = info->backing_bytes;
        } else {
            entry->part = XCOPY_MAP_TAIL;
            entry->region.layer = (uint32_t)piece->tail;
            entry->tail_bytes = bytes = info->tail_bytes;
        }
        tails += piece->tail >= 0;
        entry->pool_offset = cf_pool_take(t, block, bytes, &entry->pool);
    }
    cf_must(t, xcopy_array_map(t->rig->ctx, entries, count,
                               block->memory == CF_HOST ? t->rig->cpu : NULL));
}

cf_grid cf_array_add(cf_trial *t, const char *name, const cf_side *side, uint64_t element,
                     uint64_t width, uint64_t height, uint64_t slices)
{
    const bool layered = side->array == CF_LAYERED;
    const bool deep = !layered && (side->array == CF_3D || slices > 1);
    const bool tall = side->array != CF_1D || height > 1 || deep || side->backing != CF_DENSE;
    /* An odd margin also makes the levels above odd, so that halving them must round down. */
    const uint64_t margin = side->slice_gap % 4, odd = margin % 2 * ((1u << side->level) - 1);
    const uint64_t size[3] = {
        ((width + side->gap) << side->level) + odd,
        tall ? ((height + margin) << side->level) + odd : 0,
        layered ? slices + margin
        : deep  ? (slices + margin) << side->level
                : 0,
    };
    const uint64_t levels = side->level ? side->level + 1 + margin / 2 : 0;
    cf_block *block = cf_array_create(t, name, side, element, size, levels);
    if (block->pieces)
        back(t, block);
    return cf_array_grid(block, (uint32_t)side->level);
}

void cf_array_transfer(cf_trial *t, cf_block *block, const xcopy_region *region, uint8_t *host,
                       cf_stream lane)
{
    const cf_grid grid = cf_array_grid(block, region->level);
    const uint64_t element = block->info.element_size;
    const cf_transfer box = {
        .host = host + grid.offset,
        .row_pitch = grid.row_pitch,
        .rows = grid.slice_pitch / grid.row_pitch,
        .x = region->x * element,
        .y = region->y,
        .z = region->z + region->layer,
        .width = region->width * element,
        .height = region->height,
        .depth = region->depth,
        .level = region->level,
        .upload = host == block->model,
    };
    if (block->memory != CF_HOST) {
        cf_must(t, cf_gpu_transfer(lane, &block->info, &box));
        return;
    }
    const xcopy_side array = {
        .array = block->array, .x = box.x, .y = box.y, .z = box.z, .level = box.level};
    const xcopy_side linear = {.ptr = box.host,
                               .x = box.x,
                               .y = box.y,
                               .z = box.z,
                               .row_pitch = grid.row_pitch,
                               .slice_pitch = grid.slice_pitch};
    cf_must(t, xcopy_memcpy3d(t->rig->ctx,
                              xcopy_memcpy3d_params(.src = box.upload ? linear : array,
                                                    .dst = box.upload ? array : linear,
                                                    .width = box.width, .height = box.height,
                                                    .depth = box.depth),
                              t->rig->cpu));
}

void cf_array_transfer_all(cf_trial *t, cf_block *block, uint8_t *host, cf_stream lane)
{
    for (uint32_t level = 0; level < block->info.levels; level++) {
        const xcopy_region all = cf_array_level(block, level);
        cf_array_transfer(t, block, &all, host, lane);
    }
}

void cf_array_clear_unmapped(cf_block *block)
{
    const uint64_t element = block->info.element_size;
    for (size_t i = 0; i < block->piece_count; i++) {
        const xcopy_region *r = &block->pieces[i].region;
        const cf_grid grid = cf_array_grid(block, r->level);
        for (uint64_t z = 0; z < r->depth && !block->pieces[i].mapped; z++)
            for (uint64_t y = 0; y < r->height; y++)
                memset(cf_grid_row(&grid, r->y + y, r->layer + r->z + z) + r->x * element, 0,
                       r->width * element);
    }
}
