/* Array mapping. The core has validated and merged, so this only translates. */
#include <stdlib.h>

#include "ce.h"

enum {
    BATCH = 4096
};

static void translate(const xcopy_mapping *mapping, CUarrayMapInfo *entry)
{
    const xcopy_array_info *info = &mapping->array->info;
    const xcopy_region *region = &mapping->region;
    *entry = (CUarrayMapInfo){
        .memOperationType = mapping->pool ? CU_MEM_OPERATION_TYPE_MAP : CU_MEM_OPERATION_TYPE_UNMAP,
        .memHandleType = CU_MEM_HANDLE_TYPE_GENERIC,
        .memHandle.memHandle = mapping->pool ? mapping->pool->native : 0,
        .offset = mapping->pool ? mapping->pool_offset : 0,
        .deviceBitMask = 1U << info->device,
    };
    if (info->flags & XCOPY_ARRAY_MIPMAPPED) {
        entry->resourceType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        entry->resource.mipmap = info->native;
    } else {
        entry->resourceType = CU_RESOURCE_TYPE_ARRAY;
        entry->resource.array = info->native;
    }

    if (mapping->part == XCOPY_MAP_TAIL) {
        entry->subresourceType = CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL;
        entry->subresource.miptail.layer = info->tail_count > 1 ? region->layer : 0;
        entry->subresource.miptail.offset = mapping->tail_offset;
        entry->subresource.miptail.size = mapping->tail_bytes;
    } else if (mapping->part == XCOPY_MAP_REGION) {
        entry->subresourceType = CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL;
        entry->subresource.sparseLevel.level = region->level;
        entry->subresource.sparseLevel.layer = region->layer;
        entry->subresource.sparseLevel.offsetX = region->x;
        entry->subresource.sparseLevel.offsetY = region->y;
        entry->subresource.sparseLevel.offsetZ = region->z;
        entry->subresource.sparseLevel.extentWidth = region->width;
        entry->subresource.sparseLevel.extentHeight = region->height;
        entry->subresource.sparseLevel.extentDepth = region->depth;
    }
}

xcopy_status xc_ce_map(xc_job *job, const xcopy_request *request)
{
    const xcopy_map_work *work = &request->array_map;
    CUarrayMapInfo *entries = malloc(xc_min(work->count, BATCH) * sizeof *entries);
    if (!entries)
        return job->host->fail(XCOPY_ERR_NO_MEMORY, "no memory for the driver's map list");
    xcopy_status status = XCOPY_OK;
    for (size_t first = 0; !status && first < work->count; first += BATCH) {
        const unsigned count = xc_min(work->count - first, BATCH);
        for (unsigned i = 0; i < count; i++)
            translate(&work->mappings[first + i], &entries[i]);
        status = XC_CU_MAY(job->host->fail, MemMapArrayAsync, entries, count, job->lane->stream);
    }
    free(entries);
    return status;
}
