/*
 * Takes copies round a fault of the driver's (seen in 580). In copies from and to GPU memory, and
 * small pageable ones, it addresses a sparse array as if it were dense, which hits the wrong tiles
 * wherever the two layouts differ. With pinned memory it is right, so they go by pinned scratch.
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

/* The layouts agree on whole tiles, up to the first padding: that after a level, or in a tail. */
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

static bool is_pinned(const xc_end *end)
{
    return end->type == CU_MEMORYTYPE_HOST && !end->pageable;
}

/* The CPU does a leg within host memory, which the other leg must not overtake or trail. */
static xcopy_status add_leg(xc_copier *leg, const xcopy_box *box)
{
    const xc_job *job = leg->job;
    const xcopy_status status =
        leg->src.pageable || leg->dst.pageable ? job->host->wait(job->lane) : XCOPY_OK;
    return status ? status : xc_copier_add(leg, box);
}

bool xc_detour_needed(const xc_copier *copier, const xcopy_box *box)
{
    return !is_pinned(&copier->src) && !is_pinned(&copier->dst) &&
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
        status = add_leg(&down, &first);
        if (!status)
            status = add_leg(&up, &second);
    }
    return status;
}
