/* One launch of a kernel for a host call, with its tables and its part of the host's lists. */
#ifndef XCOPY_GPUDIRECT_JOB_H
#define XCOPY_GPUDIRECT_JOB_H

#include "common/lists.h"
#include "gpudirect.h"
#include "kernels.h"

typedef struct xc_job {
    xc_gpudirect *self;
    xcopy_lane *lane;
    xc_job_share *share;
    CUkernel kernel;
    uint64_t count;       /* entries in the call */
    uint64_t entry_bytes; /* that each has in host lists */

    xcopy_scratch scratch;
    uint64_t used;
} xc_job;

/* Finds the kernel, and fills in the share's status word and team for pieces of that size. */
xcopy_status xc_job_open(xc_job *job, const xcopy_request *request, const char *kernel,
                         uint64_t piece_bytes);

/*
 * Moves the share on to as many entries as fit in scratch beside `table_bytes`, which is at most
 * half of the host's `table_limit`.
 */
xcopy_status xc_job_next(xc_job *job, uint64_t table_bytes);

/* Takes room in the scratch. Returns where to write, and sets `*on_gpu` to where that will be. */
void *xc_job_table(xc_job *job, uint64_t bytes, const void **on_gpu);

/* A list for the kernel. A host list has its share copied, and keeps its numbering. */
const void *xc_job_list(xc_job *job, const xcopy_list_view *list, uint64_t values_per_entry);

/* Uploads the scratch and launches. `argument` starts with the share. */
xcopy_status xc_job_launch(xc_job *job, void *argument);

#endif
