/* What the files of the cuda-ce backend share. */
#ifndef XCOPY_CUDA_CE_H
#define XCOPY_CUDA_CE_H

#include <xcopy/backend.h>

#include "common/driver.h"
#include "common/split.h"

/* One call of `run`. */
typedef struct xc_job {
    const xcopy_host *host;
    xcopy_lane *lane;
    uint64_t scratch_bytes, detour_bytes;
    xcopy_scratch scratch;
} xc_job;

/*
 * Takes the job's one piece of scratch on first use. It has `scratch_bytes` for the operation, then
 * XC_JOB_SPARE for an element that a seam cuts, then `detour_bytes`.
 */
xcopy_status xc_job_scratch(xc_job *job);
#define XC_JOB_SPARE 256

/* What a copier needs to know of the memory on one side. */
typedef struct xc_end {
    CUmemorytype type;
    CUcontext context; /* the lane's, unless the memory belongs to another */
    bool seams;        /* it may be several allocations or registrations */
} xc_end;

xc_end xc_end_of(const xc_job *job, const xcopy_place *place);

/* Turns boxes of any shape between two ends into calls that the driver takes. */
typedef struct xc_copier {
    xc_job *job;
    xc_end src, dst;
    struct xc_batch *batch; /* copies that wait to be submitted together; NULL if none may */
} xc_copier;

/* With `expected` boxes to come, decides whether to batch them. Batched boxes are unordered. */
xcopy_status xc_copier_open(xc_job *job, const xcopy_request *request, uint64_t expected,
                            xc_copier *copier);
xcopy_status xc_copier_add(xc_copier *copier, const xcopy_box *box);
/* Submits what is left, unless `status` is a failure. Returns the first failure. */
xcopy_status xc_copier_close(xc_copier *copier, xcopy_status status);

/* Submits or batches a box that lies in one allocation and has pitches that the driver takes. */
xcopy_status xc_copier_submit(xc_copier *copier, const xcopy_box *box);

/* Whether the driver would get the box wrong, and the way round that. */
bool xc_detour_needed(const xc_copier *copier, const xcopy_box *box);
xcopy_status xc_detour_add(xc_copier *copier, const xcopy_box *box);

/* How many bytes from `ptr` on are one allocation or registration; no bound if pageable. */
uint64_t xc_room_at(const void *ptr);

/* Up to three lists of a request, made readable by the CPU. Waits for the lane if it must. */
typedef struct xc_list_need {
    xcopy_list_view *list;
    uint64_t values;
} xc_list_need;
xcopy_status xc_lists_fetch(xc_job *job, const xc_list_need needs[3], void **memory);

xcopy_status xc_ce_dma(xc_job *job, const xcopy_request *request);
xcopy_status xc_ce_tiles(xc_job *job, const xcopy_request *request);
xcopy_status xc_ce_map(xc_job *job, const xcopy_request *request);

#endif
