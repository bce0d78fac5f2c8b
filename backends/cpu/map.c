/* Host tile pools, and mapping them into arrays. */
#include <stdlib.h>

#include "common/host/array.h"
#include "cpu/cpu.h"

xcopy_status xc_cpu_pool_create(void *state, xcopy_pool_view *view)
{
    void *ptr = NULL;
    const xcopy_status status =
        xc_cpu_allocate(((const xc_host_engine *)state)->host, view->bytes, &ptr);
    view->native = (uintptr_t)ptr;
    return status;
}

void xc_cpu_pool_destroy(void *state, const xcopy_pool_view *view)
{
    (void)state;
    free((void *)(uintptr_t)view->native);
}

/* Points an entry at `*memory`, or at nothing, and moves on to the pool's next tile. */
static void set_tile(uint8_t **entry, uint8_t **memory)
{
    /* Unmapping what was never mapped must not make the table's pages resident. */
    if (*entry != *memory)
        *entry = *memory;
    if (*memory)
        *memory += XCOPY_TILE_BYTES;
}

static void map_region(const xcopy_array_view *view, const xcopy_region *region, uint8_t *memory)
{
    const xcopy_array_info *info = &view->info;
    const uint64_t end_x = (uint64_t)region->x + region->width;
    const uint64_t end_y = (uint64_t)region->y + region->height;
    const uint64_t end_z = (uint64_t)region->z + region->depth;
    for (uint64_t z = region->z; z < end_z; z += info->tile_depth)
        for (uint64_t y = region->y; y < end_y; y += info->tile_height)
            for (uint64_t x = region->x; x < end_x; x += info->tile_width)
                set_tile(xc_host_array_tile(view->state, region->level, x * info->element_size, y,
                                            z + region->layer),
                         &memory);
}

static void map_tail(const xcopy_mapping *mapping, uint8_t *memory)
{
    uint8_t **entry =
        xc_host_array_tail(mapping->array, mapping->region.layer, mapping->tail_offset);
    for (uint64_t done = 0; done < mapping->tail_bytes; done += XCOPY_TILE_BYTES)
        set_tile(entry++, &memory);
}

void xc_cpu_map(const xcopy_mapping *mapping)
{
    uint8_t *memory =
        mapping->pool ? (uint8_t *)(uintptr_t)mapping->pool->native + mapping->pool_offset : NULL;
    switch (mapping->part) {
    case XCOPY_MAP_REGION:
        map_region(mapping->array, &mapping->region, memory);
        break;
    case XCOPY_MAP_TAIL:
        map_tail(mapping, memory);
        break;
    case XCOPY_MAP_WHOLE:
        ((xc_host_array *)mapping->array->state)->base = memory;
        break;
    }
}
