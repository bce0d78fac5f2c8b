/*
 * Takes copies round a fault of the driver's (seen in 580). Between GPU memory and a sparse array
 * it hits the wrong tiles wherever the array's layout has padding. With host memory it is right,
 * so those copies go by pinned scratch.
 */
#include "ce.h"

/* One level of a sparse mipmapped array, wrapped alone, does not show what it is part of. */
static bool is_sparse_level(const xcopy_box_side *side)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    return !side->array->level[side->level].surface &&
           (xc_cu.Array3DGetDescriptor(&shape, side->array->level[side->level].native) ||
            shape.Flags & CUDA_ARRAY3D_SPARSE);
}

/* An array of whole tiles has no padding before its second level. */
static bool is_misaddressed(const xcopy_box *box, const xcopy_box_side *side)
{
    if (!side->array)
        return false;
    const xcopy_array_info *info = &side->array->info;
    if (!(info->flags & XCOPY_ARRAY_SPARSE))
        return is_sparse_level(side);
    if (info->width % info->tile_width || info->height % info->tile_height ||
        info->depth % info->tile_depth)
        return true;
    return side->level || (info->levels > 1 && info->layers && side->z + box->depth > 1);
}

bool xc_detour_needed(const xc_copier *copier, const xcopy_box *box)
{
    return copier->src.type != CU_MEMORYTYPE_HOST && copier->dst.type != CU_MEMORYTYPE_HOST &&
           (is_misaddressed(box, &box->src) || is_misaddressed(box, &box->dst));
}

xcopy_status xc_detour_add(xc_copier *copier, const xcopy_box *box)
{
    xc_job *job = copier->job;
    xcopy_status status = xc_job_scratch(job);
    if (status)
        return status;
    const xc_end pinned = {CU_MEMORYTYPE_HOST, job->lane->context};
    xc_copier down = {job, copier->src, pinned}, up = {job, pinned, copier->dst};
    uint8_t *halfway = (uint8_t *)job->scratch.pinned + job->scratch_bytes + XC_JOB_SPARE;

    const xc_split split = xc_split_grid(box->width, box->height, box->depth, job->detour_bytes);
    for (uint64_t i = 0; !status && i < split.count; i++) {
        xcopy_box first = xc_box_part(box, xc_split_part(&split, i)), second = first;
        first.dst = second.src = (xcopy_box_side){halfway, first.width, first.width * first.height};
        status = xc_copier_add(&down, &first);
        if (!status)
            status = xc_copier_add(&up, &second);
    }
    return status;
}
